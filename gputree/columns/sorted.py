"""Exact columns: sorted once, and kept sorted within each node as the tree grows."""

from gputree.arrays import Array
from gputree.kernels import Kernels
from gputree.kernels.structures import MISSING_ITEM, Cuts, Neighbours, Search, Segments, Summary


class SortedColumns:
    """`items` come from `Kernels.sort_columns` of `X`, and are used up."""

    def __init__(self, kernels: Kernels, X: Array, items: Array, may_miss: bool) -> None:
        self.kernels, self.X, self.items, self.may_miss = kernels, X, items, may_miss
        space = kernels.space
        self._go_left = space.empty(items.shape[1], space.xp.bool)
        self._moved = space.empty(items.shape[1], space.xp.int32)

    def draw_features(self, rows: Array, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        return self.kernels.draw_features(self.items, nodes, keys, n_drawn)

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        return self.kernels.best_cuts(self.items, stats, nodes, summary, search)

    def split(
        self, rows: Array, parents: Segments, chosen: Array, cuts: Cuts, is_last: bool
    ) -> tuple[Neighbours, Array]:
        neighbours = self.kernels.route(self.X, self.items, rows, parents, cuts, self._go_left)
        self.kernels.partition_rows(rows, parents, cuts.n_left, self._go_left, self._moved)
        if not is_last:
            self.kernels.partition_items(self.items, parents, cuts.n_left, self._moved)
        return neighbours, cuts.n_left


def sort_columns(kernels: Kernels, X: Array, rows: Array) -> SortedColumns:
    space, items = kernels.space, kernels.sort_columns(X, rows)
    may_miss = bool(space.to_host(space.xp.any(items[:, -1] >= MISSING_ITEM)))
    return SortedColumns(kernels, X, items, may_miss)
