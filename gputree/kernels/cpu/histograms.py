"""Sum each node's statistics by feature and bin.

Tasks take equal shares of the rows, so a large node is cut into pieces. Its first piece is summed
in place. Each later one starts a task, which sums it apart; those sums are added in afterwards.
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, prefetch
from gputree.kernels.cpu.lanes import add_lanes, load_lanes
from gputree.kernels.cpu.threads import MAX_TASK_CELLS, Task, Threaded, part_of, task_kernel
from gputree.kernels.structures import Bins, Segments

CLEARING_ROWS = 64
"""Clearing a histogram takes about as long as adding this many rows."""
GROUP_CHANNELS = 128
"""Features times channels in one pass over a node's rows: their bins then fit the second cache."""
LOOKAHEAD = 64
"""Rows. With few features, fewer would not cover a wait for main memory."""
Row = tuple[Array, tuple[int, ...]]  # its bins, and its statistics

N_CHANNELS = 0  # specialised by `task_kernel`


def accumulate(
    kernels: Threaded,
    bins: Bins,
    stats: Array,
    rows: Array,
    nodes: Segments,
    first: int,
    is_built: Array,
    histograms: Array,
) -> None:
    n_nodes, n_features, _, n_channels = histograms.shape
    batch = slice(first, first + n_nodes)
    cells = (nodes.n_rows // nodes.n_nodes + CLEARING_ROWS) * n_nodes * n_features
    n_tasks = max(
        min(kernels.n_tasks(cells // 16), 2 * kernels.n_threads), cells // (8 * MAX_TASK_CELLS)
    )
    flat = histograms.reshape(n_nodes, n_features, -1)
    pieces, owners = np.empty((n_tasks - 1, *flat.shape[1:]), np.int64), np.empty(n_tasks, np.int64)
    inputs = bins.by_row, bins.n_bins, stats.reshape(-1), rows
    work = nodes.start[batch], nodes.count[batch], is_built[batch]
    kernel = task_kernel(_accumulate, N_CHANNELS=n_channels)
    kernels.launch(kernel, np.arange(n_tasks + 1), *inputs, *work, flat, pieces, owners)
    if n_tasks > 1:
        bounds = kernels.ranges(n_features, pieces.size // 16)
        kernel = task_kernel(_add_pieces, N_CHANNELS=n_channels)
        kernels.launch(kernel, bounds, bins.n_bins, flat, pieces, owners)


def _accumulate(
    task: Task,
    codes: Array,
    n_bins: Array,
    stats: Array,
    rows: Array,
    starts: Array,
    counts: Array,
    is_built: Array,
    histograms: Array,
    pieces: Array,
    owners: Array,
) -> None:
    total = 0
    for node in range(len(counts)):
        total += is_built[node] * (counts[node] + CLEARING_ROWS)
    first, last = part_of(total, task.first, len(owners))
    owners[task.first] = -1
    offset = 0
    for node in range(len(counts)):
        if is_built[node] and offset < last:
            low, high = max(first - offset, 0), min(last - offset, counts[node])
            if offset >= first or low < high:
                if offset < first:
                    owners[task.first] = node
                target = histograms[node] if offset >= first else pieces[task.first - 1]
                _sum_rows(
                    codes, n_bins, stats, rows[starts[node] + low : starts[node] + high], target
                )
            offset += counts[node] + CLEARING_ROWS


def _sum_rows(codes: Array, n_bins: Array, stats: Array, rows: Array, histogram: Array) -> None:
    n_features = len(histogram)
    n_groups = -(-n_features * N_CHANNELS // GROUP_CHANNELS)
    for group in range(n_groups):
        first, last = part_of(n_features, group, n_groups)
        for feature in range(first, last):
            histogram[feature, : (n_bins[feature] + 1) * N_CHANNELS] = 0
        n_whole = len(rows) & -4
        for i in range(0, n_whole, 4):  # four rows share the cost of the loop over features
            for k in range(4):
                ahead = np.int64(rows[at(min(i + k + LOOKAHEAD, len(rows) - 1))])
                prefetch(codes, ahead * n_features + first)
                prefetch(codes, ahead * n_features + last - 1)
                prefetch(stats, ahead * N_CHANNELS)
            a, b = _fetch(codes, stats, rows, i), _fetch(codes, stats, rows, i + 1)
            c, d = _fetch(codes, stats, rows, i + 2), _fetch(codes, stats, rows, i + 3)
            for feature in range(at(first), at(last)):
                _add(histogram, feature, a)
                _add(histogram, feature, b)
                _add(histogram, feature, c)
                _add(histogram, feature, d)
        for i in range(n_whole, len(rows)):
            for feature in range(at(first), at(last)):
                _add(histogram, feature, _fetch(codes, stats, rows, i))


def _fetch(codes: Array, stats: Array, rows: Array, i: int) -> Row:
    row = rows[at(i)]
    return codes[at(row)], load_lanes(stats, row * N_CHANNELS, N_CHANNELS)


def _add(histogram: Array, feature: int, row: Row) -> None:
    add_lanes(histogram[feature], np.int64(row[0][feature]) * N_CHANNELS, row[1])


def _add_pieces(task: Task, n_bins: Array, histograms: Array, pieces: Array, owners: Array) -> None:
    for feature in range(task.first, task.last):
        for piece in range(len(pieces)):
            if owners[piece + 1] >= 0:
                target, source = histograms[owners[piece + 1], feature], pieces[piece, feature]
                for i in range((n_bins[feature] + 1) * N_CHANNELS):
                    target[i] += source[i]
