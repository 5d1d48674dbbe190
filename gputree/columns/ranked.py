"""Exact columns for nodes that draw few of the features. CPU only.

Keeping every column sorted costs the same however few are scanned. Here a node sorts what it
draws. The cuts are the same as those of `SortedColumns`.

A deep node's rows lie far apart, so each look-up would miss the cache. Now and then the rows are
therefore *renumbered* by their positions, and all that is stored by row is copied in that order.
"""

from collections.abc import Callable

import numpy as np

from gputree.arrays import Array
from gputree.columns.sorted import SortedColumns
from gputree.kernels import Kernels
from gputree.kernels.cpu import CpuKernels, ranks
from gputree.kernels.structures import Cuts, Neighbours, Search, Segments, Summary

MAX_DRAWN_SHARE = 0.6
"""Past this share of the features, sorting them takes longer than keeping them all in order."""
MIN_RENUMBERED_SHARE = 0.1
"""Under this share, most of the cells that were copied would never be read."""
CACHED_CELLS = 1 << 17
"""Rows are renumbered when a typical node is spread over more cells than this,"""
SPARSEST = 16
"""and holds fewer than one in this many of the rows there."""


def prefers_ranks(kernels: Kernels, share_drawn: float, nominal: tuple[int, ...]) -> bool:
    return isinstance(kernels, CpuKernels) and not nominal and share_drawn <= MAX_DRAWN_SHARE


class SharedRanks:
    """The ranks of all cells. Growth does not change them, so they serve any number of trees."""

    def __init__(self, whole: SortedColumns, rows: Array, share_drawn: float) -> None:
        assert isinstance(whole.kernels, CpuKernels)
        self.X, self.may_miss = whole.X, whole.may_miss
        self.ranks = ranks.rank_items(whole.kernels, whole.items, rows, len(whole.X))
        self.renumbers = share_drawn >= MIN_RENUMBERED_SHARE and self.ranks.size > 8 * CACHED_CELLS
        self.bytes_per_row = 4 * len(self.ranks) * self.renumbers

    def for_roots(self, kernels: Kernels, rows: Array, roots: Segments) -> "RankedColumns":
        return RankedColumns(kernels, self)


class RankedColumns:
    """Rows keep their numbers unless `on_renumber` is set. It is told each new row's old number."""

    def __init__(self, kernels: Kernels, shared: SharedRanks) -> None:
        assert isinstance(kernels, CpuKernels)
        self.kernels: Kernels = kernels
        self.may_miss = shared.may_miss
        self.on_renumber: Callable[[Array], None] | None = None
        self._threads, self._shared, self._ranks = kernels, shared, shared.ranks
        self._rows_of_X = np.empty(0, np.int32)  # by new number
        self._span = float(len(shared.X))

    def draw_features(self, rows: Array, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        return ranks.draw_features(self._threads, self._ranks, rows, nodes, keys, n_drawn)

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        return ranks.best_cuts(self._threads, self._ranks, stats, rows, nodes, summary, search)

    def split(
        self, rows: Array, parents: Segments, chosen: Array, cuts: Cuts, is_last: bool
    ) -> tuple[Neighbours, Array]:
        data = self._shared.X, self._rows_of_X, self._ranks
        found = ranks.split(self._threads, *data, rows, parents, cuts)
        may_help = self._shared.renumbers and self._span * len(self._ranks) > CACHED_CELLS
        if self.on_renumber and may_help and not is_last and 4 * parents.n_rows > len(rows):
            size = int(parents.count.dot(parents.count)) / parents.n_rows / 2
            if size * SPARSEST < self._span:
                self.on_renumber(rows)
                self._renumber(rows)
                self._span = size
        return found

    def _renumber(self, rows: Array) -> None:
        old = rows % self._ranks.shape[1]
        self._ranks = self._ranks.take(old, axis=1)
        self._rows_of_X = self._rows_of_X.take(old) if len(self._rows_of_X) else old
        rows[:] = np.arange(len(rows), dtype=np.int32)
