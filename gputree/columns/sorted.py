"""Exact columns: sorted once, and kept sorted within each node as the tree grows."""

from gputree.arrays import Array
from gputree.kernels import Kernels
from gputree.kernels.interface import MISSING_ITEM, Cuts, Neighbours, Search, Segments, Summary


class SortedColumns:
    def __init__(self, kernels: Kernels, X: Array, rows: Array) -> None:
        self.kernels, self.X = kernels, X
        self.items = kernels.sort_columns(X, rows)
        space = kernels.space
        self.may_miss = bool(space.to_host(space.xp.any(self.items[:, -1] >= MISSING_ITEM)))

    def draw_features(self, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        return self.kernels.draw_features(self.items, nodes, keys, n_drawn)

    def best_cuts(self, stats: Array, nodes: Segments, summary: Summary, search: Search) -> Cuts:
        return self.kernels.best_cuts(self.items, stats, nodes, summary, search)

    def route(self, rows: Array, nodes: Segments, cuts: Cuts, go_left: Array) -> Neighbours:
        return self.kernels.route(self.X, self.items, rows, nodes, cuts, go_left)

    def follow(self, nodes: Segments, n_left: Array, moved: Array) -> None:
        """Catch up with a partition of the rows."""
        self.kernels.partition_items(self.items, nodes, n_left, moved)
