"""The nodes of one depth as the grower saw them, and what each feature's best cut there is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.columns.binning import Edges, level_numbers
from gputree.criteria import Criterion
from gputree.grow.statistics import restore_gain, summarise, weigh
from gputree.grow.stopping import ROUNDING
from gputree.kernels import Kernels
from gputree.kernels.structures import (
    LEVEL_BITS,
    MISSING_ITEM,
    NO_LEVEL,
    Cuts,
    Samples,
    Search,
    Segments,
    Summary,
)
from gputree.lazy import cached_property
from gputree.rules import NO_CUT


class TrainingRows:
    """Training data on the kernels' device. `rows` and `items` are reordered as nodes split.

    For a tree that cut between bins, `binned` is from `bin_numbers`. `kind` is as for `weigh`.
    """

    def __init__(
        self,
        kernels: Kernels,
        X: Array,
        targets: Array,
        weights: Array | None,
        binned: tuple[Array, Edges] | None = None,
        nominal: tuple[int, ...] = (),
        **kind: Any,
    ) -> None:
        space = kernels.space
        self.kernels, self.space, self.values, self.nominal = kernels, space, X, nominal
        self.edges: Edges | None
        self.X, self.edges = binned or (X, None)
        self.samples: Samples
        self.samples, self.rows, self.weight_scale = weigh(space, targets, weights, **kind)
        self.n_rows: int = self.rows.shape[0]
        self.items = kernels.sort_columns(self.X, self.rows)
        self.may_miss = bool(space.to_host(space.xp.any(self.items[:, -1] >= MISSING_ITEM)))

    def new_stats(self, n_rows: int) -> Array:
        return self.space.empty((n_rows, self.samples.n_channels), self.space.xp.int64)

    def summarise(self, rows: Array, nodes: Segments, stats: Array) -> Summary:
        return summarise(self.kernels, self.samples, rows, nodes, stats)

    def around(
        self, feature: Any, below: np.ndarray, above: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values on either side of cuts between these entries of `X`."""
        return (below, above) if self.edges is None else self.edges.around(feature, below, above)

    def describe(self, summary: Summary) -> "Groups":
        summary = on_host(self.space, summary)
        weight = summary.totals[:, -1] * summary.weight_unit * self.weight_scale
        return Groups(weight, summary.value, summary.impurity * weight)


class Groups(NamedTuple):
    """Groups of rows in the user's units, on the host."""

    weight: np.ndarray  # (groups,)
    mean: np.ndarray  # (groups, outputs)
    sse: np.ndarray  # (groups,) impurity times weight, summed over outputs


class FeatureCuts(NamedTuple):
    """One feature's best cut in each node, on the host. Only `gain` is valid if it is NO_CUT."""

    gain: np.ndarray  # in the node's integer steps
    below: np.ndarray
    above: np.ndarray
    missing_left: np.ndarray
    has_missing: np.ndarray
    listed: np.ndarray  # objects: `Cut.listed`
    n_left: np.ndarray
    mean: np.ndarray  # (nodes, 2, outputs): left, then right
    sse: np.ndarray  # (nodes, 2)


@dataclass(frozen=True)
class Level:
    """Nodes of two rows or more. It is valid until the rows of `training` are next reordered."""

    training: TrainingRows
    nodes: Segments
    stats: Array
    summary: Summary
    min_rows: int
    min_weight: float

    @classmethod
    def of(
        cls, training: TrainingRows, nodes: Segments, min_rows: int = 1, min_weight: float = 0.0
    ) -> "Level":
        stats = training.new_stats(training.n_rows)
        summary = training.summarise(training.rows, nodes, stats)
        level = cls(training, nodes, stats, summary, min_rows, min_weight)
        if training.nominal:
            search = level.search(summary, 0)
            training.kernels.order_levels(
                training.items, stats, nodes, summary, search, training.nominal
            )
        return level

    @cached_property
    def host_summary(self) -> Summary:
        return on_host(self.training.space, self.summary)

    def search(self, summary: Summary, feature: int) -> Search:
        """A search of one feature in the impure nodes of `summary`, under the tree's limits."""
        space = self.training.space
        return Search(
            is_open=summary.target_unit > 0,
            features=space.full((1, 1), feature, space.xp.int32),
            min_rows=self.min_rows,
            min_weight=self.min_weight,
            may_miss=self.training.may_miss,
            criterion=self.training.samples.criterion,
        )

    def best_cuts(self, feature: int) -> tuple[FeatureCuts, Array]:
        """The feature's cuts, and whether they send each position left."""
        training, nodes = self.training, self.nodes
        kernels, space, xp = training.kernels, training.space, training.space.xp
        search = self.search(self.summary, feature)
        cuts = kernels.best_cuts(training.items, self.stats, nodes, self.summary, search)
        # Where there is no cut, one after the first item stands in, so that shapes stay fixed.
        cuts = Cuts(
            cuts.gain,
            space.full(nodes.n_nodes, feature, xp.int32),
            *(xp.where(cuts.gain == NO_CUT, 1, n) for n in (cuts.n_below, cuts.n_left)),
        )
        go_left = space.full(training.n_rows, False, xp.bool)
        around = kernels.route(training.X, training.items, training.rows, nodes, cuts, go_left)
        children = self.children(go_left, cuts.n_left)
        below, above = training.around(feature, *(space.to_host(side) + 0.0 for side in around[:2]))
        missing_left = space.to_host(cuts.n_left > cuts.n_below)
        has_missing, listed = space.to_host(around.has_missing), no_levels(nodes.n_nodes)
        if feature in training.nominal:
            below = above = np.full(nodes.n_nodes, np.nan)
            left_is_heavier = children.weight[::2] > children.weight[1::2]
            missing_left = np.where(has_missing, missing_left, left_is_heavier)
            is_listed = space.take(go_left, nodes.position) != nodes.spread(
                space.from_host(missing_left)
            )
            listed = self.levels_among(feature, nodes.position, is_listed)
        found = FeatureCuts(
            gain=space.to_host(cuts.gain),
            below=below,
            above=above,
            missing_left=missing_left,
            has_missing=has_missing,
            listed=listed,
            n_left=space.to_host(cuts.n_left),
            mean=children.mean.reshape(nodes.n_nodes, 2, -1),
            sse=children.sse.reshape(-1, 2),
        )
        return found, go_left

    def levels_among(self, feature: int, positions: Array, is_wanted: Array) -> np.ndarray:
        """Each node's tuple of the levels at the wanted `positions`. Both are in packed order."""
        training, space, xp = self.training, self.training.space, self.training.space.xp
        level = level_numbers(space, training.values, space.take(training.rows, positions), feature)
        keys = xp.where(is_wanted, (self.nodes.node << LEVEL_BITS) | level, NO_LEVEL)
        keys = np.unique(space.to_host(keys))
        keys = keys[keys & NO_LEVEL != NO_LEVEL]
        bounds = keys.searchsorted(np.arange(1, self.nodes.n_nodes) << LEVEL_BITS)
        return np.fromiter((tuple(x.tolist()) for x in np.split(keys & NO_LEVEL, bounds)), object)

    def children(self, go_left: Array, n_left: Array) -> Groups:
        """Each node's left child, then its right, if the nodes were split so."""
        training, kernels, xp = self.training, self.training.kernels, self.training.space.xp
        rows, moved = xp.asarray(training.rows, copy=True), xp.empty_like(training.rows)
        kernels.partition_rows(rows, self.nodes, n_left, go_left, moved)
        stats, children = training.new_stats(training.n_rows), self.nodes.children(n_left)
        return training.describe(training.summarise(rows, children, stats))

    def in_user_units(self, gain: np.ndarray, node: int | slice = slice(None)) -> np.ndarray:
        """Gains in integer steps, with nodes on the last axis, as falls in `Groups.sse`."""
        summary = Summary._make(field[node] for field in self.host_summary)
        step_weight = summary.weight_unit * self.training.weight_scale
        return restore_gain(HOST, self.training.samples, summary, gain, step_weight, 1.0)


def no_levels(n_nodes: int) -> np.ndarray:
    return np.fromiter([()] * n_nodes, object)


def run_totals(space: Space, starts_run: Array, values: Array) -> Array:
    """At each place, the int64 sum of `values` over the run that it lies in."""
    xp, run, sums = space.xp, space.running_sum(starts_run)[1:], space.running_sum(values)
    first, stop = xp.searchsorted(run, run), xp.searchsorted(run, run, side="right")
    return space.take(sums, stop) - space.take(sums, first)


def on_host(space: Space, summary: Summary) -> Summary:
    return Summary._make(map(space.to_host, summary))


def tie_margin(criterion: Criterion, summary: Summary, best_gain: np.ndarray) -> np.ndarray:
    """(nodes,) Gains, in integer steps, that differ by no more than this are equal."""
    weight, unit = summary.totals[:, -1], summary.target_unit
    steps = HOST.rules.target_steps(weight)
    is_squared = criterion is Criterion.SQUARES
    sse = summary.impurity / unit / unit**is_squared * steps ** (1 + is_squared) * weight
    # With extreme targets the impurity overflows or vanishes. The SSE is at least any gain.
    return ROUNDING * np.maximum(np.where(np.isfinite(sse), sse, 0.0), best_gain)
