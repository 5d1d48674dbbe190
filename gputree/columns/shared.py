"""Columns that are prepared once, and then serve every tree of a forest."""

from gputree.arrays import Array
from gputree.columns import Columns
from gputree.columns.sorted import SortedColumns, sort_columns
from gputree.kernels import Kernels
from gputree.kernels.interface import Segments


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


def share_columns(kernels: Kernels, X: Array, n_drawn: int) -> SharedItems:
    space = kernels.space
    return SharedItems(
        sort_columns(kernels, X, space.cast(space.arange(X.shape[0]), space.xp.int32))
    )
