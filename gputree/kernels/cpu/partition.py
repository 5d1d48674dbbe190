"""Send each row to a child, and reorder rows and items so that children are contiguous.

The partition is stable, in place and free of branches. Each entry is written to both sides, and
only its own side's cursor moves on. Left entries stay in the array, behind the one being read;
right entries wait in a spare buffer::

    array   a B c D e      ->      a c e . .      ->      a c e B D
    spare                          B D
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at, prefetch, select
from gputree.kernels.cpu.lanes import HAS_COMPRESS, LANES, partition_lanes
from gputree.kernels.cpu.threads import Threaded
from gputree.kernels.interface import MISSING_ITEM, POSITION_MASK, Cuts, Neighbours, Segments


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
    around = np.empty((2, n_nodes), np.int32)
    neighbours = Neighbours(np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes, bool))

    def task(first: int, last: int) -> None:
        inputs = items, rows, nodes.start, nodes.count, *cuts[1:]
        compiled(_route)(first, last, *inputs, go_left, around, neighbours.has_missing)
        compiled(_look_up)(first, last, X, cuts.feature, around, *neighbours[:2])

    kernels.run(task, kernels.node_ranges(nodes, 1))
    return neighbours


def _route(
    first: int,
    last: int,
    items: Array,
    rows: Array,
    starts: Array,
    counts: Array,
    features: Array,
    n_belows: Array,
    n_lefts: Array,
    go_left: Array,
    around: Array,
    has_missing: Array,
) -> None:
    for node in range(at(first), at(last)):
        ahead = min(node + at(8), at(last - 1))
        prefetch(items, features[ahead] * items.shape[1] + starts[ahead])
        column = items[at(features[node]), at(starts[node]) : at(starts[node] + counts[node])]
        n_below = n_belows[node]
        missing_left = n_lefts[node] > n_below
        for i in range(len(column)):
            item = column[i]
            go_left[item & POSITION_MASK] = (i < n_below) | (missing_left & (item >= MISSING_ITEM))
        around[0, node] = rows[column[at(n_below - 1)] & POSITION_MASK]
        around[1, node] = rows[column[at(n_below)] & POSITION_MASK]
        has_missing[node] = column[-1] >= MISSING_ITEM


def _look_up(
    first: int, last: int, X: Array, features: Array, around: Array, below: Array, above: Array
) -> None:
    """A loop of its own, so that its cache misses overlap."""
    for node in range(at(first), at(last)):
        below[node] = X[at(around[0, node]), at(features[node])]
        above[node] = X[at(around[1, node]), at(features[node])]


def partition_rows(
    kernels: Threaded, rows: Array, nodes: Segments, n_left: Array, go_left: Array, moved: Array
) -> None:
    def task(first: int, last: int) -> None:
        spare = np.empty(nodes.count[first:last].max(), rows.dtype)
        inputs = nodes.start, nodes.count, n_left, go_left
        compiled(_partition_rows)(first, last, *inputs, rows, moved, spare)

    kernels.run(task, kernels.node_ranges(nodes, 1))


def _partition_rows(
    first: int,
    last: int,
    starts: Array,
    counts: Array,
    n_lefts: Array,
    go_left: Array,
    rows: Array,
    moved: Array,
    spare: Array,
) -> None:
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
    node_ranges, column_ranges = kernels.tiles(nodes, len(items))

    def task(first: int, last: int, first_column: int, last_column: int) -> None:
        spare = np.empty(nodes.count[first:last].max(), np.int64)
        inputs = nodes.start, nodes.count, n_left, moved
        compiled(_partition_items)(first, last, *inputs, items[first_column:last_column], spare)

    kernels.run(task, [(*r, *columns) for r in node_ranges for columns in column_ranges])


def _partition_items(
    first: int,
    last: int,
    starts: Array,
    counts: Array,
    n_lefts: Array,
    moved: Array,
    items: Array,
    spare: Array,
) -> None:
    for node in range(at(first), at(last)):
        start, count, n_left = starts[node], counts[node], n_lefts[node]
        if count == 2:  # single rows are never scanned
            continue
        first_right = start + n_left
        for feature in range(len(items)):
            prefetch(items, feature * items.shape[1] + start + count + 16)
            column = items[feature, at(start) : at(start + count)]
            n_right = 0
            n_whole = count & -LANES if HAS_COMPRESS else 0
            for i in range(0, n_whole, LANES):
                n_right += partition_lanes(column, i, n_right, spare, moved, first_right)
            for i in range(n_whole, count):
                item = column[at(i)]
                position = moved[item & POSITION_MASK]
                column[at(i - n_right)] = spare[at(n_right)] = item & ~POSITION_MASK | position
                n_right += position >= first_right
            for i in range(count - n_left):
                column[at(n_left + i)] = spare[i]
