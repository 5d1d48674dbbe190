"""Send each row to a child, and reorder rows and items so that children are contiguous.

A partition takes two kernels. The first copies a column aside and counts, per warp, what goes
left. After a scan of those counts, the second knows every destination and writes the column back.
"""

from typing import Any

import numpy as np

from gputree.arrays import Array, Space
from gputree.kernels.cuda.compiler import compiled, count_groups, launch, padded
from gputree.kernels.cuda.values import value_at, with_bits
from gputree.kernels.cuda.warps import (
    WARP,
    WARP_BITS,
    find_row,
    group,
    layout,
    n_groups,
    search_row,
    sum_before,
    thread_index,
)
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import MISSING_ITEM, POSITION_MASK, Bins, Cuts, Neighbours, Segments

WORDS_PER_TILE_CELL = 4
"""Fused kernels keep one word per cell and channel, where array code has many temporaries."""


def scratch_batches(space: Space, n_columns: int, words_per_column: int) -> list[range]:
    """Batches of one column or more, within the cap on scratch memory. The first is the widest."""
    size = max(1, WORDS_PER_TILE_CELL * space.tile_cells // words_per_column)
    return [range(first, min(first + size, n_columns)) for first in range(0, n_columns, size)]


def route(
    kernels: Kernels,
    X: Array,
    items: Array,
    rows: Array,
    nodes: Segments,
    cuts: Cuts,
    go_left: Array,
) -> Neighbours:
    space = kernels.space
    found = Neighbours._make(space.empty(nodes.n_nodes, t) for t in (np.float64, np.float64, bool))
    args = *with_bits(X), items, rows, cuts.feature, cuts.n_below, cuts.n_left, go_left, *found
    launch(space, compiled(_route), nodes.n_rows, *layout(nodes), *args)
    return found


def partition_rows(
    kernels: Kernels, rows: Array, nodes: Segments, n_left: Array, go_left: Array, moved: Array
) -> None:
    space, width = kernels.space, padded(nodes.n_rows)
    aside, in_warp = space.empty(nodes.n_rows, np.int32), space.empty((1, width), np.uint8)
    counts = space.empty((1, width // WARP), np.int64)
    args = *layout(nodes), rows, go_left, aside, in_warp
    launch(space, compiled(_lift_rows), nodes.n_rows, *args, counts)
    sums = space.running_sum(counts), space.running_sum(n_left)
    launch(space, compiled(_place_rows), nodes.n_rows, *args, *sums, moved)


def partition_items(
    kernels: Kernels, items: Array, nodes: Segments, n_left: Array, moved: Array
) -> None:
    space, n_rows, width = kernels.space, nodes.n_rows, padded(nodes.n_rows)
    batches = scratch_batches(space, len(items), width)
    shape, groups = (len(batches[0]), width), count_groups(n_rows, len(batches[0]))
    aside, in_warp = space.empty(shape, np.int64), space.empty(shape, np.uint8)
    before_node = space.running_sum(n_left)
    for batch in batches:
        counts = space.empty((len(batch), width // WARP), np.int64)
        args = *layout(nodes), items[batch.start : batch.stop], before_node, aside, in_warp
        launch(space, compiled(_lift_items), n_rows, *args, moved, counts, n_groups=groups)
        before_warp = space.running_sum(counts)
        launch(space, compiled(_place_items), n_rows, *args, before_warp, n_groups=groups)


def partition_bins(
    kernels: Kernels, bins: Bins, rows: Array, nodes: Segments, feature: Array, goes_left: Array
) -> Array:
    space, width = kernels.space, padded(nodes.n_rows)
    aside, in_warp = space.empty(nodes.n_rows, np.int32), space.empty((1, width), np.uint8)
    counts, n_left = space.empty((1, width // WARP), np.int64), space.empty(len(feature), np.int64)
    args, cuts = (nodes.start, nodes.offset, rows, aside, in_warp), (feature, goes_left)
    launch(space, compiled(_lift_by_bin), nodes.n_rows, *args, bins.by_feature, *cuts, counts)
    launch(space, compiled(_place_by_bin), nodes.n_rows, *args, space.running_sum(counts), n_left)
    return n_left


def _route(
    node_of: Array, start: Array, offset: Array,
    X: Array, X_bits: Array, items: Array, rows: Array,
    cut_feature: Array, n_below: Array, n_left: Array, go_left: Array,
    below: Array, above: Array, has_missing: Array,
) -> None:  # fmt: skip
    node, position, reach, _leads = find_row(node_of, start, offset)
    if reach < 0:
        return
    feature, first_above = cut_feature[node], start[node] + n_below[node]
    item = items[feature, position]
    is_missing = item >= MISSING_ITEM
    joins = is_missing & (n_left[node] > n_below[node])
    go_left[item & POSITION_MASK] = (position < first_above) | joins
    if position == first_above - 1:
        below[node] = value_at(X, X_bits, rows[item & POSITION_MASK] % len(X), feature)
    if position == first_above:
        above[node] = value_at(X, X_bits, rows[item & POSITION_MASK] % len(X), feature)
    if thread_index() + 1 == offset[node + 1]:
        has_missing[node] = is_missing


def _first_right(start: Array, before_node: Array, node: Any) -> Any:
    return start[node] + before_node[node + 1] - before_node[node]


def _left_before(in_warp: Array, before_warp: Array, column: Any, index: Any) -> Any:
    return before_warp[column, index >> WARP_BITS] + in_warp[column, index]


def _destination(
    start: Array, before_node: Array, in_warp: Array, before_warp: Array,
    node: Any, position: Any, column: Any, is_left: Any,
) -> Any:  # fmt: skip
    """The three tables count what goes left: in earlier nodes, lanes and warps."""
    n_earlier = _left_before(in_warp, before_warp, column, thread_index()) - before_node[node]
    if is_left:
        return start[node] + n_earlier
    return _first_right(start, before_node, node) + position - start[node] - n_earlier


def _lift_rows(
    node_of: Array, start: Array, offset: Array,
    rows: Array, go_left: Array, aside: Array, in_warp: Array, counts: Array,
) -> None:  # fmt: skip
    _node, position, reach, _leads = find_row(node_of, start, offset)
    index = thread_index()
    in_warp[0, index] = sum_before(np.uint32(go_left[position] & (reach >= 0)), counts, 0)
    if reach >= 0:
        aside[index] = rows[position]


def _place_rows(
    node_of: Array, start: Array, offset: Array,
    rows: Array, go_left: Array, aside: Array, in_warp: Array,
    before_warp: Array, before_node: Array, moved: Array,
) -> None:  # fmt: skip
    node, position, reach, _leads = find_row(node_of, start, offset)
    if reach >= 0:
        is_left = go_left[position]
        to = _destination(start, before_node, in_warp, before_warp, node, position, 0, is_left)
        rows[to] = aside[thread_index()]
        moved[position] = to


def _lift_items(
    node_of: Array, start: Array, offset: Array,
    items: Array, before_node: Array, aside: Array, in_warp: Array, moved: Array, counts: Array,
) -> None:  # fmt: skip
    node, position, reach, _leads = find_row(node_of, start, offset)
    index, first_right = thread_index(), _first_right(start, before_node, node)
    for column in range(group(), len(items), n_groups()):
        item = items[column, position]
        new_position = moved[item & POSITION_MASK]
        aside[column, index] = (item & ~POSITION_MASK) | new_position
        is_left = (new_position < first_right) & (reach >= 0)
        in_warp[column, index] = sum_before(np.uint32(is_left), counts, column)


def _place_items(
    node_of: Array, start: Array, offset: Array,
    items: Array, before_node: Array, aside: Array, in_warp: Array, before_warp: Array,
) -> None:  # fmt: skip
    node, position, reach, _leads = find_row(node_of, start, offset)
    if reach < 0:
        return
    first_right = _first_right(start, before_node, node)
    for column in range(group(), len(items), n_groups()):
        item = aside[column, thread_index()]
        is_left = (item & POSITION_MASK) < first_right
        to = _destination(start, before_node, in_warp, before_warp, node, position, column, is_left)
        items[column, to] = item


def _lift_by_bin(
    start: Array, offset: Array, rows: Array, aside: Array, in_warp: Array,
    codes: Array, feature: Array, goes_left: Array, counts: Array,
) -> None:  # fmt: skip
    node, position = search_row(start, offset)
    index, row = thread_index(), rows[position]
    is_left = goes_left[node, codes[feature[node], row]] & (index < len(aside))
    in_warp[0, index] = sum_before(np.uint32(is_left), counts, 0)
    if index < len(aside):
        aside[index] = row


def _place_by_bin(
    start: Array, offset: Array, rows: Array, aside: Array, in_warp: Array,
    before_warp: Array, n_left: Array,
) -> None:  # fmt: skip
    """The counts alone tell each row's side, and each node's share."""
    node, position = search_row(start, offset)
    index = thread_index()
    if index >= len(aside):
        return
    before_node = _left_before(in_warp, before_warp, 0, offset[node])
    in_node = _left_before(in_warp, before_warp, 0, offset[node + 1]) - before_node
    before = _left_before(in_warp, before_warp, 0, index)
    if _left_before(in_warp, before_warp, 0, index + 1) > before:
        rows[start[node] + before - before_node] = aside[index]
    else:
        rows[position + in_node - (before - before_node)] = aside[index]
    if index == offset[node]:
        n_left[node] = in_node
