"""Exact columns for nodes that draw few of the features. CPU only.

Keeping every column sorted costs the same however few are scanned. Here a node sorts what it
draws. The cuts are the same as those of `SortedColumns`.
"""

from gputree.arrays import Array
from gputree.columns.sorted import SortedColumns
from gputree.kernels import Kernels
from gputree.kernels.cpu import CpuKernels, ranks
from gputree.kernels.interface import Cuts, Neighbours, Search, Segments, Summary

MAX_DRAWN_SHARE = 0.6
"""Past this share of the features, sorting them takes longer than keeping them all in order."""


def prefers_ranks(kernels: Kernels, share_drawn: float, nominal: tuple[int, ...]) -> bool:
    return isinstance(kernels, CpuKernels) and not nominal and share_drawn <= MAX_DRAWN_SHARE


class SharedRanks:
    """The ranks of all cells. Growth does not change them, so they serve any number of trees."""

    bytes_per_row = 0

    def __init__(self, whole: SortedColumns, rows: Array) -> None:
        assert isinstance(whole.kernels, CpuKernels)
        self.X, self.may_miss = whole.X, whole.may_miss
        self.ranks = ranks.rank_items(whole.kernels, whole.items, rows, len(whole.X))

    def for_roots(self, kernels: Kernels, rows: Array, roots: Segments) -> "RankedColumns":
        return RankedColumns(kernels, self)


class RankedColumns:
    def __init__(self, kernels: Kernels, shared: SharedRanks) -> None:
        assert isinstance(kernels, CpuKernels)
        self.kernels: Kernels = kernels
        self._threads, self._shared, self.may_miss = kernels, shared, shared.may_miss

    def draw_features(self, rows: Array, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        return ranks.draw_features(self._threads, self._shared.ranks, rows, nodes, keys, n_drawn)

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        return ranks.best_cuts(
            self._threads, self._shared.ranks, stats, rows, nodes, summary, search
        )

    def split(
        self, rows: Array, parents: Segments, chosen: Array, cuts: Cuts, is_last: bool
    ) -> tuple[Neighbours, Array]:
        return ranks.split(self._threads, self._shared.X, self._shared.ranks, rows, parents, cuts)
