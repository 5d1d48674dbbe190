"""Nominal features: unordered categories, which split into two sets of levels.

Within each node the levels are put in the order of their means, and the ordinary scan then cuts
that order. For squared error, and for two classes, the best set is one of those cuts. With more
outputs or classes the order follows the one in which some single level stands out most.
"""

from dataclasses import replace

import numpy as np

from gputree.arrays import Array, Space
from gputree.columns.sorted import SortedColumns
from gputree.kernels.structures import LEVEL_BITS, Cuts, Search, Segments, Summary
from gputree.model.tree import Tree


class NominalColumns(SortedColumns):
    """Sorted columns, some of which are sorted anew at each level. Follow with `list_levels`."""

    def __init__(self, columns: SortedColumns, nominal: tuple[int, ...]) -> None:
        super().__init__(columns.kernels, columns.X, columns.items, columns.may_miss)
        self.nominal = nominal

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        self.kernels.order_levels(self.items, stats, nodes, summary, search, self.nominal)
        search = search._replace(may_miss=search.may_miss or search.min_level_rows > 1)
        return super().best_cuts(stats, rows, nodes, summary, search)


def with_nominal(columns: SortedColumns, nominal: tuple[int, ...]) -> SortedColumns:
    return NominalColumns(columns, nominal) if nominal else columns


def list_levels(space: Space, tree: Tree, X: Array, rows: Array, nominal: tuple[int, ...]) -> Tree:
    """Complete the nominal splits of a tree, from its `rows` as growth has left them."""
    splits = nominal_splits(tree, nominal)
    if len(splits) == 0:
        return tree
    xp, children = space.xp, 2 * splits + 1 + tree.splits.missing_left[splits]
    count = tree.nodes.n_rows[children].astype(np.int64)
    ranges = space.from_host(tree.first_positions()[children]), space.from_host(count)
    nodes = Segments(space, *ranges, int(count.sum()))
    row = space.take(rows, nodes.position) % X.shape[0]
    level = X[row, nodes.spread(space.from_host(tree.splits.feature[splits]))]
    keys = nodes.spread(space.from_host(splits << LEVEL_BITS)) | space.cast(level, xp.int64)
    keys = xp.sort(keys, stable=False)
    is_new = xp.concat([space.full(1, True, xp.bool), keys[1:] != keys[:-1]])
    chosen = space.flatnonzero(is_new, int(space.to_host(xp.count_nonzero(is_new))))
    return with_levels(tree, space.to_host(space.take(keys, chosen)))


def nominal_splits(tree: Tree, nominal: tuple[int, ...]) -> np.ndarray:
    is_nominal = np.zeros(tree.n_features, bool)
    is_nominal[list(nominal)] = True
    return np.flatnonzero(is_nominal[tree.splits.feature]) if nominal else np.empty(0, np.int64)


def with_levels(tree: Tree, listed: np.ndarray) -> Tree:
    below, above = tree.splits.below.copy(), tree.splits.above.copy()
    below[listed >> LEVEL_BITS] = above[listed >> LEVEL_BITS] = np.nan
    return replace(tree, splits=tree.splits._replace(below=below, above=above), listed=listed)
