"""Features, prepared once per fit for the search for cuts."""

from typing import Protocol

from gputree.arrays import Array
from gputree.kernels import Kernels
from gputree.kernels.structures import Cuts, Neighbours, Search, Segments, Summary


class Columns(Protocol):
    """What the level loop asks of the features. An instance serves one call of `grow`."""

    kernels: Kernels
    may_miss: bool

    def draw_features(self, rows: Array, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        """`Search.features` for nodes that draw `n_drawn`, as `Kernels.draw_features` does."""

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        """Each open node's best cut."""

    def split(
        self, rows: Array, parents: Segments, chosen: Array, cuts: Cuts, is_last: bool
    ) -> tuple[Neighbours, Array]:
        """Make the `cuts` of `parents`, which were the nodes `chosen`, by partitioning `rows`.

        Also returns how many rows went left. If `is_last`, the children will not be searched.
        """
