"""Choose the quicker kind of exact columns, and prepare them once for all the trees of a fit."""

from gputree.arrays import Array
from gputree.columns import Columns
from gputree.columns.ranked import RankedColumns, SharedRanks, prefers_ranks
from gputree.columns.sorted import SortedColumns, sort_columns
from gputree.kernels import Kernels
from gputree.kernels.structures import Segments


class SharedItems:
    """All rows are sorted once. Each tree keeps the items of its own rows, which stay in order."""

    def __init__(self, whole: SortedColumns) -> None:
        self.X, self.items, self.may_miss = whole.X, whole.items, whole.may_miss
        self.bytes_per_row = 8 * whole.X.shape[1]

    def for_roots(self, kernels: Kernels, rows: Array, roots: Segments) -> Columns:
        space, int32 = kernels.space, kernels.space.xp.int32
        position = space.full(roots.n_nodes * self.X.shape[0], -1, int32)
        space.put(position, rows, space.cast(space.arange(roots.n_rows), int32))
        items = kernels.select_items(self.items, position, roots)
        return SortedColumns(kernels, self.X, items, self.may_miss)


def share_columns(
    kernels: Kernels, X: Array, n_drawn: int, nominal: tuple[int, ...]
) -> SharedItems | SharedRanks:
    rows = kernels.space.cast(kernels.space.arange(X.shape[0]), kernels.space.xp.int32)
    whole = sort_columns(kernels, X, rows)
    share = n_drawn / X.shape[1]
    if prefers_ranks(kernels, share, nominal):
        return SharedRanks(whole, rows, share)
    return SharedItems(whole)


def own_columns(
    kernels: Kernels, X: Array, rows: Array, n_drawn: int, nominal: tuple[int, ...]
) -> Columns:
    """For a single tree."""
    whole, share = sort_columns(kernels, X, rows), n_drawn / X.shape[1]
    if prefers_ranks(kernels, share, nominal):
        return RankedColumns(kernels, SharedRanks(whole, rows, share))
    return whole
