"""Send each row to a child by its bin.

Tasks take equal shares of the rows, so a large node is cut into pieces. Each piece is first sorted
into two spare arrays. When all pieces' counts are known, the rows are copied back in order::

    rows    a B c | D e F
    left    a c . | e . .      ->      a c e B D F
    right   B . . | D F .
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, prefetch
from gputree.kernels.cpu.threads import Task, Threaded, part_of, task_kernel
from gputree.kernels.structures import Bins, Segments

RUN = 64
CACHED_ROWS = 1 << 19
"""A longer column is prefetched, one run of rows ahead."""


def partition_bins(
    kernels: Threaded, bins: Bins, rows: Array, nodes: Segments, feature: Array, goes_left: Array
) -> Array:
    n_tasks = kernels.n_tasks(nodes.n_rows // 2)
    spare = kernels.scratch(len(rows))[0].view(np.int32)[: 2 * len(rows)].reshape(2, -1)
    # The piece of a node in a task is number ``node + task``, as both only rise.
    piece_lefts = np.empty(nodes.n_nodes + n_tasks, np.int64)
    n_left, tasks = np.empty(nodes.n_nodes, np.int64), np.arange(n_tasks + 1)
    shared = n_tasks, rows, nodes.start, nodes.offset, spare, piece_lefts
    kernels.launch(
        task_kernel(_sort_pieces),
        tasks,
        *shared,
        bins.by_feature,
        feature,
        goes_left.view(np.uint8),
    )
    kernels.launch(task_kernel(_join_pieces), tasks, *shared, n_left)
    return n_left


def _sort_pieces(
    task: Task,
    n_tasks: int,
    rows: Array,
    starts: Array,
    offsets: Array,
    spare: Array,
    piece_lefts: Array,
    codes: Array,
    features: Array,
    goes_left: Array,
) -> None:
    for node in range(len(starts)):
        low, high = _piece(starts, offsets, node, task.first, n_tasks)
        if low >= high:
            continue
        column, is_left = codes[features[node]], goes_left[node]
        piece, left, right = rows[low:high], spare[0, low:high], spare[1, low:high]
        n_left = 0
        for first in range(0, len(piece), RUN):
            if len(column) > CACHED_ROWS:
                for i in range(low + first + RUN, min(low + first + 2 * RUN, len(rows))):
                    prefetch(column, rows[at(i)])
            for i in range(at(first), at(min(first + RUN, len(piece)))):
                row = piece[i]
                left[at(n_left)] = right[i - at(n_left)] = row
                n_left += is_left[column[at(row)]]
        piece_lefts[node + task.first] = n_left


def _join_pieces(
    task: Task,
    n_tasks: int,
    rows: Array,
    starts: Array,
    offsets: Array,
    spare: Array,
    piece_lefts: Array,
    n_lefts: Array,
) -> None:
    for node in range(len(starts)):
        low, high = _piece(starts, offsets, node, task.first, n_tasks)
        if offsets[node] == offsets[node + 1]:
            n_lefts[node] = 0
        if low >= high:
            continue
        n_left = earlier_left = 0
        for other in range(n_tasks):
            other_low, other_high = _piece(starts, offsets, node, other, n_tasks)
            if other_low < other_high:
                n_left += piece_lefts[node + other]
                earlier_left += piece_lefts[node + other] * (other < task.first)
        own_left, n_lefts[node] = piece_lefts[node + task.first], n_left
        _copy(spare[0, low : low + own_left], rows[starts[node] + earlier_left :])
        _copy(spare[1, low : high - own_left], rows[low + n_left - earlier_left :])


def _piece(starts: Array, offsets: Array, node: int, task: int, n_tasks: int) -> tuple[int, int]:
    """The positions of a node that fall to a task. There may be none."""
    first, last = part_of(offsets[-1], task, n_tasks)
    shift = starts[node] - offsets[node]
    return max(first, offsets[node]) + shift, min(last, offsets[node + 1]) + shift


def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]
