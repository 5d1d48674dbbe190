"""What every kernel set does. `gputree.kernels.structures` draws the data that it works on."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from gputree.arrays import Array, Space
from gputree.kernels.structures import (
    BinCuts,
    Bins,
    Cuts,
    Forest,
    Neighbours,
    Routes,
    Samples,
    Search,
    Segments,
    Siblings,
    Summary,
)
from gputree.team import Team

T = TypeVar("T")


class Kernels(Protocol):
    """One implementation of the operations that a fit or a prediction is made of."""

    name: str
    space: Space
    n_threads: int
    team: Team  # of one, unless `gputree.kernels.shared` made this set

    def sort_columns(self, X: Array, rows: Array) -> Array:
        """Items (features, positions) for the int32 `rows` of the float32 or float64 `X`."""

    def summarise(self, samples: Samples, rows: Array, nodes: Segments, stats: Array) -> Summary:
        """Describe `nodes`, and write their rows' statistics into `stats`."""

    def count_classes(
        self, samples: Samples, rows: Array, nodes: Segments, stats: Array
    ) -> Summary:
        """`summarise` for class labels, as one-hot targets that are not centred."""

    def count_draws(self, keys: Array, n_draws: int, n_rows: int, running: Array | None) -> Array:
        """How often each key's bootstrap draws each row, (keys * n_rows,) float64.

        `running` are the int64 running sums of the rows' weights, unless those are equal.
        """

    def select_items(self, items: Array, position: Array, roots: Segments) -> Array:
        """Items for `roots` that each hold some of the rows, from the `items` of all rows.

        `position` is (roots * rows,) int32, and -1 where a root lacks a row.
        """

    def draw_features(self, items: Array, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        """The first `n_drawn` features of each node's shuffle, (nodes, n_drawn) int32.

        If all are constant in the node, the shuffle's first one that varies replaces the last.
        """

    def best_cuts(
        self, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        """Each open node's best cut among its features, (nodes,)."""

    def route(
        self, X: Array, items: Array, rows: Array, nodes: Segments, cuts: Cuts, go_left: Array
    ) -> Neighbours:
        """Write each position's side of its node's cut into the bool `go_left`.

        Where several trees grow, `rows` may count on through copies of X, as if it were tiled.
        """

    def partition_rows(
        self, rows: Array, nodes: Segments, n_left: Array, go_left: Array, moved: Array
    ) -> None:
        """Stably partition `rows` in place. The int32 `moved` gets each position's new one."""

    def partition_items(self, items: Array, nodes: Segments, n_left: Array, moved: Array) -> None:
        """Follow `partition_rows` in every column, in place, keeping each child sorted."""

    def apply(self, rule: Callable[..., Any], out: Array, *args: Any, **names: Any) -> Array:
        """Fill and return `out` with a scalar rule's results, a tuple per row if it is 2D.

        `args` are contiguous vectors or scalars. `names` replace the rule's globals.
        """

    def fold(self, rule: Callable[..., Any], *args: Any, **names: Any) -> tuple[int, int]:
        """The sum and the greatest of what `apply` would give, as int64, for one row or more."""

    def map(self, function: Callable[[int], T], items: Sequence[int], cells: int) -> list[T]:
        """Run array code of about `cells` cells for each item, in threads where that helps."""

    def encode(self, X: Array, rows: Array, high: np.ndarray, n_bins: np.ndarray) -> Bins:
        """Put each value of the `rows` in the first bin whose `high` (host) it does not pass."""

    def accumulate(
        self,
        bins: Bins,
        stats: Array,
        rows: Array,
        nodes: Segments,
        first: int,
        is_built: Array,
        histograms: Array,
    ) -> None:
        """Sum the `stats`, which are by row here, of the nodes from `first` on that `is_built`.

        `histograms` are (nodes of this batch, features, at least `Bins.width`, channels) int64.
        The other nodes' entries may hold anything. Those past a feature's missing bin are left as
        this set's `best_bin_cuts` needs them: the portable one reads zeros there, the fused ones
        nothing. So a caller changes only the bins up to the missing one.
        """

    def best_bin_cuts(
        self,
        bins: Bins,
        histograms: Array,
        siblings: Siblings | None,
        summary: Summary,
        search: Search,
        n_drawn: int,
    ) -> tuple[Cuts, BinCuts]:
        """Complete a batch's histograms in place, and find its best cuts. Items are bins.

        A node tries the first `n_drawn` of its features, and more until one varies in it.
        """

    def partition_bins(
        self, bins: Bins, rows: Array, nodes: Segments, feature: Array, goes_left: Array
    ) -> Array:
        """Stably partition `rows` in place by `BinCuts.goes_left`. Returns int64 left counts."""

    def order_levels(
        self,
        items: Array,
        stats: Array,
        nodes: Segments,
        summary: Summary,
        search: Search,
        features: tuple[int, ...],
    ) -> None:
        """Sort the open nodes' items of nominal `features` by `rules.level_mean`, in place.

        Equal means keep their order. Codes become ranks, so they no longer name the levels.
        """

    def add_to_rows(self, out: Array, rows: Array, nodes: Segments, values: Array) -> None:
        """Add each node's value to the float64 vector `out`, at each of its rows."""

    def quantiles(
        self, values: Array, weights: Array | None, rows: Array, nodes: Segments, alpha: float
    ) -> Array:
        """Each node's least value with `rules.quantile_weight` of int64 weight up to it."""

    def load_forest(self, forest: Forest) -> object:
        """Lay a host `forest` out as `add_leaves` wants it."""

    def add_leaves(
        self, X: Array, rows: Array | None, forest: object, trees: range, out: Array
    ) -> None:
        """Add the values of each row's leaves to the float64 `out` (rows, outputs), in tree order.

        Given int32 `rows`, only those rows of `X` and `out` are used.
        """

    def load_routes(self, routes: Routes) -> object:
        """Lay host `routes` out as `descend` wants them."""

    def descend(self, X: Array, routes: object) -> Array:
        """The leaf that each row of `X` reaches, (rows,) int64."""

    def draw_positions(self, nodes: Segments, keys: Array) -> Array:
        """For each position a random one of the same node, int64. `nodes` leave no gaps."""

    def tally_draws(self, nodes: Segments, drawn: Array, stats: Array) -> Array:
        """The `stats` of draws, summed at the positions `drawn`, with a last channel of counts."""

    def feature_ranges(self, X: Array, rows: Array) -> Array:
        """(2, features) float64: least and greatest in the rising `rows`; inf, -inf if none."""
