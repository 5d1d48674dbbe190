"""Exact columns without an order to keep: each node sorts the features that it draws.

All that is stored of a cell is its *rank*, the number of smaller distinct values in its column, or
`MISSING_CODE`. In `Cuts`, an item is a rank: those under `n_below` go left.
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.cuts import N_CHANNELS, WEIGHTED, Node, State, scan_items
from gputree.kernels.cpu.intrinsics import at, prefetch, select
from gputree.kernels.cpu.node_sort import merge_majority, sort_node, span_of, sum_by_rank
from gputree.kernels.cpu.sampling import draw_with
from gputree.kernels.cpu.scan import scan_with
from gputree.kernels.cpu.statistics import LOOKAHEAD, NODES_AHEAD, prefetch_rows
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.cpu.vectors import WIDTH
from gputree.kernels.structures import (
    MISSING_CODE,
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Cuts,
    Neighbours,
    Search,
    Segments,
    Summary,
)
from gputree.rules import int64

MAX_SUMMED_RANKS = 1 << 11
MAX_MERGED_CELLS = 1 << 20


def rank_items(kernels: Threaded, items: Array, rows: Array, n_rows: int) -> Array:
    """(features, n_rows) int32 from the sorted `items` of the `rows`. Other rows are left unset."""
    ranks = np.empty((len(items), n_rows), np.int32)
    kernels.launch(
        task_kernel(_rank_items), kernels.ranges(len(items), items.size), items, rows, ranks
    )
    return ranks


def _rank_items(task: Task, items: Array, rows: Array, ranks: Array) -> None:
    for feature in range(at(task[0]), at(task[1])):
        rank, previous = 0, items[feature, 0]
        for item in items[feature]:
            rank += (item ^ previous) >> POSITION_BITS != 0
            row, previous = rows[item & POSITION_MASK], item
            ranks[feature, at(row)] = select(item < MISSING_ITEM, rank, MISSING_CODE)


def draw_features(
    kernels: Threaded, ranks: Array, rows: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    return draw_with(kernels, _varies, (ranks, rows), nodes, keys, n_drawn)


def _varies(columns: tuple[Array, Array], feature: int, start: int, stop: int) -> bool:
    ranks, rows = columns
    base = _first_row(ranks, rows[at(start)])
    column = ranks[at(feature)]
    rank = column[at(rows[at(start)] - base)]
    if column[at(rows[at(stop - 1)] - base)] != rank:
        return True
    position = start + 1
    while position < stop and column[at(rows[at(position)] - base)] == rank:
        position += 1
    return position < stop


def _first_row(ranks: Array, row: int) -> int:
    """Of the copy of the data that `row` is in."""
    return row - int64(np.uint32(row) % np.uint32(ranks.shape[1]))


def best_cuts(
    kernels: Threaded,
    ranks: Array,
    stats: Array,
    rows: Array,
    nodes: Segments,
    summary: Summary,
    search: Search,
) -> Cuts:
    most = int(nodes.count.max()) + 2 * WIDTH
    buffers = np.empty((kernels.n_threads, most), np.int32)
    sums = np.empty((kernels.n_threads, MAX_SUMMED_RANKS * stats.shape[1]), np.int64)
    merged = np.empty((kernels.n_threads, min(most * stats.shape[1], MAX_MERGED_CELLS)), np.int64)
    columns = ranks, rows, buffers, np.empty((kernels.n_threads, 2, most), np.int64), sums, merged
    parts = {"write_keys": _write_keys, "scan_column": _scan_column, "BY_RANK": True}
    return scan_with(kernels, columns, stats, nodes, summary, search, **parts)


def _write_keys(
    columns: tuple[Array, ...], feature: int, start: int, count: int, keys: Array
) -> bool:
    column, rows = columns[0][at(feature)], columns[1]
    base = _first_row(columns[0], rows[at(start)])
    for i in range(count):
        keys[at(i)] = column[at(rows[at(start + i)] - base)]
    return True  # to tell would mean waiting for the cache


def _scan_column(
    state: State,
    node: Node,
    columns: tuple[Array, ...],
    thread: int,
    feature: int,
    start: int,
    count: int,
    stats: Array,
    best: float,
) -> tuple[float, int, int]:
    keys, buffers = columns[2][thread], columns[3][thread]
    _write_keys(columns, feature, start, count, keys)
    # An item may stand for many rows where only their weight matters.
    may_merge, width = state.min_rows == 1, N_CHANNELS or len(state.left)
    if WEIGHTED and may_merge:
        own, merged = stats[at(start * width) :], columns[5][thread]
        n_merged = merge_majority(keys, count, own, node.total[:width], merged)
        if n_merged < count:
            start, count, stats = 0, n_merged, merged
    span = span_of(keys, count)
    n_ranks = span[2] - span[0] + 1
    if n_ranks == 1:
        return best, 0, 0
    if WEIGHTED and may_merge and n_ranks <= min(count // 2, MAX_SUMMED_RANKS):
        own, stats = stats[at(start * width) :], columns[4][thread]
        items = buffers[0, : sum_by_rank(keys[:count], own, width, span, buffers[0], stats)]
    else:
        items = buffers[at(sort_node(keys, start, count, span, buffers)), :count]
    gain, n_below, n_left = scan_items(state, node, feature, items, stats, best)
    if n_left == 0:
        return best, 0, 0
    n_ranks = (items[at(n_below - 1)] >> POSITION_BITS) + 1
    return gain, n_ranks, n_ranks + (n_left > n_below)


def split(
    kernels: Threaded,
    X: Array,
    rows_of_X: Array,
    ranks: Array,
    rows: Array,
    nodes: Segments,
    cuts: Cuts,
) -> tuple[Neighbours, Array]:
    """Stably partition `rows` in place, as `partition` does. Also returns the left counts.

    `rows_of_X` tells where each row of `ranks` is in `X`, unless it is empty.
    """
    n_nodes = nodes.n_nodes
    neighbours = Neighbours(np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes, bool))
    n_left = np.empty(n_nodes, np.int64)
    inputs = X, rows_of_X, ranks, nodes.start, nodes.count, *cuts[1:], kernels.scratch(len(rows))
    kernels.launch(
        task_kernel(_split), kernels.tiles(nodes, 1)[0], *inputs, rows, n_left, *neighbours
    )
    return neighbours, n_left


def _split(
    task: Task,
    X: Array,
    rows_of_X: Array,
    ranks: Array,
    starts: Array,
    counts: Array,
    features: Array,
    n_belows: Array,
    n_lefts: Array,
    spares: Array,
    rows: Array,
    rows_left: Array,
    below: Array,
    above: Array,
    has_missing: Array,
) -> None:
    spare = spares[task[3]]
    for node in range(at(task[0]), at(task[1])):
        ahead = min(node + at(NODES_AHEAD), at(task[1] - 1))
        origin = features[ahead] * ranks.shape[1] - _first_row(ranks, rows[at(starts[ahead])])
        prefetch_rows(ranks, origin, 1, rows, starts[ahead], counts[ahead])
        start, column, n_below = starts[node], ranks[at(features[node])], n_belows[node]
        base, shift = _first_row(ranks, rows[at(start)]), int(n_lefts[node] > n_below)
        origin, cut = features[node] * ranks.shape[1] - base, int64(n_below) << POSITION_BITS
        # As unsigned distances from the cut, its two neighbours are the least and the greatest.
        nearest, farthest, highest = at(-1), at(0), 0
        next_left, n_right, stop = start, 0, start + counts[node]
        for position in range(start, stop):
            prefetch(ranks, origin + rows[at(min(position + LOOKAHEAD, stop - 1))])
            row = rows[at(position)]
            rank = int64(column[at(row - base)])
            distance = at((rank << POSITION_BITS) + row - cut)
            nearest, farthest = min(nearest, distance), max(farthest, distance)
            highest = max(highest, rank)
            is_left = (rank + shift) & MISSING_CODE < n_below + shift  # a shift wraps missing ranks
            rows[at(next_left)] = spare[at(n_right)] = row
            next_left += is_left
            n_right += 1 - is_left
        for i in range(n_right):
            rows[at(next_left + i)] = spare[i]
        rows_left[node], has_missing[node] = next_left - start, highest == MISSING_CODE
        below[node] = (int64(farthest) & POSITION_MASK) - base
        above[node] = (int64(nearest) & POSITION_MASK) - base
    # So far those are row numbers. In a loop of their own, the look-ups' cache misses overlap.
    for node in range(at(task[0]), at(task[1])):
        for side in (below, above):
            row = at(rows_of_X[at(side[node])]) if len(rows_of_X) else at(side[node])
            side[node] = X[row, at(features[node])]
