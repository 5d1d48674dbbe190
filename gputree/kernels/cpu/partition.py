"""Send each row to a child, and reorder rows and items so that children are contiguous.

The partition is stable, in place and free of branches. Each entry is written to both sides, and
only its own side's cursor moves on. Left entries stay in the array, behind the one being read;
right entries wait in a spare buffer::

    array   a B c D e      ->      a c e . .      ->      a c e B D
    spare                          B D
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, prefetch, select
from gputree.kernels.cpu.lanes import HAS_COMPRESS, LANES, partition_lanes
from gputree.kernels.cpu.threads import Task, Threaded, part_of, task_kernel
from gputree.kernels.structures import (
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Cuts,
    Neighbours,
    Segments,
)

CACHED_ROWS, LOOKAHEAD = 1 << 20, 64
"""In a larger node, the new positions of items this far ahead are prefetched."""


def route(
    kernels: Threaded,
    X: Array,
    items: Array,
    rows: Array,
    nodes: Segments,
    cuts: Cuts,
    go_left: Array,
) -> Neighbours:
    n_nodes = nodes.n_nodes
    neighbours = Neighbours(np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes, bool))
    inputs = X, items, rows, nodes.start, nodes.count, *cuts[1:]
    kernels.launch(task_kernel(_route), kernels.tiles(nodes, 1)[0], *inputs, go_left, *neighbours)
    return neighbours


def _route(
    task: Task,
    X: Array,
    items: Array,
    rows: Array,
    starts: Array,
    counts: Array,
    features: Array,
    n_belows: Array,
    n_lefts: Array,
    go_left: Array,
    below: Array,
    above: Array,
    has_missing: Array,
) -> None:
    first, last, _, _ = task
    for node in range(at(first), at(last)):
        ahead = min(node + at(8), at(last - 1))
        prefetch(items, features[ahead] * items.shape[1] + starts[ahead])
        column = items[at(features[node]), at(starts[node]) : at(starts[node] + counts[node])]
        n_below = n_belows[node]
        missing_left = n_lefts[node] > n_below
        for i in range(len(column)):
            item = column[i]
            go_left[item & POSITION_MASK] = (i < n_below) | (missing_left & (item >= MISSING_ITEM))
        below[node] = rows[column[at(n_below - 1)] & POSITION_MASK]
        above[node] = rows[column[at(n_below)] & POSITION_MASK]
        has_missing[node] = column[-1] >= MISSING_ITEM
    # So far those are row numbers. In a loop of their own, the look-ups' cache misses overlap.
    for node in range(at(first), at(last)):
        below[node] = X[at(below[node]) % at(len(X)), at(features[node])]
        above[node] = X[at(above[node]) % at(len(X)), at(features[node])]


def partition_rows(
    kernels: Threaded, rows: Array, nodes: Segments, n_left: Array, go_left: Array, moved: Array
) -> None:
    inputs = nodes.start, nodes.count, n_left, go_left
    bounds, spares = kernels.tiles(nodes, 1)[0], kernels.scratch(len(rows))
    kernels.launch(task_kernel(_partition_rows), bounds, *inputs, rows, moved, spares)


def _partition_rows(
    task: Task,
    starts: Array,
    counts: Array,
    n_lefts: Array,
    go_left: Array,
    rows: Array,
    moved: Array,
    spares: Array,
) -> None:
    first, last, _, thread = task
    spare = spares[thread]
    for node in range(at(first), at(last)):
        start = starts[node]
        first_right = start + n_lefts[node]
        next_left, n_right = start, 0
        for position in range(at(start), at(start + counts[node])):
            is_left = go_left[position]
            rows[at(next_left)] = spare[at(n_right)] = rows[position]
            moved[position] = select(is_left, next_left, first_right + n_right)
            next_left += is_left
            n_right += 1 - is_left
        for i in range(n_right):
            rows[at(first_right + i)] = spare[i]


def partition_items(
    kernels: Threaded, items: Array, nodes: Segments, n_left: Array, moved: Array
) -> None:
    bounds, parts = kernels.tiles(nodes, len(items), len(items))
    inputs = parts, nodes.start, nodes.count, n_left, moved
    spares = kernels.scratch(items.shape[1])
    kernels.launch(task_kernel(_partition_items), bounds, *inputs, items, spares, parts=parts)


def _partition_items(
    task: Task,
    parts: int,
    starts: Array,
    counts: Array,
    n_lefts: Array,
    moved: Array,
    items: Array,
    spares: Array,
) -> None:
    first, last, part, thread = task
    first_feature, last_feature = part_of(len(items), part, parts)
    spare = spares[thread]
    for node in range(at(first), at(last)):
        start, count, n_left = starts[node], counts[node], n_lefts[node]
        if count == 2:  # single rows are never scanned
            continue
        first_right = start + n_left
        for feature in range(at(first_feature), at(last_feature)):
            prefetch(items, feature * items.shape[1] + start + count + 16)
            column = items[feature, at(start) : at(start + count)]
            if (column[0] ^ column[at(count - 1)]) >> POSITION_BITS == 0:  # any order is sorted
                first_item = column[0] & ~POSITION_MASK | start
                for i in range(count):
                    column[at(i)] = first_item + i
                continue
            n_right = 0
            n_whole = count & -LANES if HAS_COMPRESS else 0
            for i in range(0, n_whole, LANES):
                if count > CACHED_ROWS and i + 2 * LOOKAHEAD < count:
                    for lane in range(LANES):
                        prefetch(moved, column[at(i + LOOKAHEAD + lane)] & POSITION_MASK)
                n_right += partition_lanes(column, i, n_right, spare, moved, first_right)
            for i in range(n_whole, count):
                item = column[at(i)]
                position = moved[item & POSITION_MASK]
                column[at(i - n_right)] = spare[at(n_right)] = item & ~POSITION_MASK | position
                n_right += position >= first_right
            for i in range(count - n_left):
                column[at(n_left + i)] = spare[i]
