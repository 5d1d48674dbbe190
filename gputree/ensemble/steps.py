"""One step of boosting: grow a tree on a loss's gradients, and add it to the training scores."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from gputree.arrays import Array
from gputree.columns import Columns
from gputree.columns.binning import Edges, bin_features
from gputree.columns.histograms import GatheringColumns, HistogramColumns, SummingColumns
from gputree.columns.nominal import list_levels, with_nominal
from gputree.columns.sorted import SortedColumns, sort_columns
from gputree.ensemble.leaves import Leaves, leaves_of, trimmed_leaves, with_leaf_values
from gputree.ensemble.losses import Loss
from gputree.grow.gradients import CentredResiduals, Gradients
from gputree.grow.levels import grow
from gputree.grow.sampling import FeatureSampler
from gputree.grow.statistics import CentredTargets, Statistics
from gputree.grow.stopping import Limits, trim
from gputree.grow.weighted import WeightedRows
from gputree.kernels.structures import Segments
from gputree.model.tree import Tree

MIN_LEVEL_ROWS = 10
"""A level with fewer rows in a node, and under half of `min_samples_leaf`, goes as missing."""
FINE_STEPS = 2.0**20
"""A leaf whose residuals span fewer integer steps than this was not seen sharply.

Nor was one whose mean is this many times their span.
"""


@dataclass(frozen=True)
class Settings:
    limits: Limits
    learning_rate: float
    l2: float
    max_bins: int | None
    n_drawn: int  # features per node
    direction: np.ndarray | None  # (features,) int8
    nominal: tuple[int, ...]
    subsample: float
    seed: int


class Stepper:
    """Holds what the trees of one fit share. `X` has the rows of `data`, or else its `rows` do."""

    def __init__(
        self, data: WeightedRows, X: Array, rows: Array, settings: Settings, weight_scale: float
    ) -> None:
        self.X, self.settings = X, settings
        self.edges: Edges | None = None
        self._may_look_ahead = True
        if settings.max_bins is not None:
            self._bins, self.edges = bin_features(
                data.kernels, X, rows, data.weights, settings.max_bins, settings.nominal
            )
        else:
            self._sorted = sort_columns(data.kernels, X, rows)
        self._weight_scale = weight_scale
        self._work_on(data)

    def on(self, data: WeightedRows) -> "Stepper":
        """One that shares only what never changes, for another thread."""
        twin = copy(self)
        twin._work_on(data)
        return twin

    def _work_on(self, data: WeightedRows) -> None:
        self.data, settings = data, self.settings
        if self.edges is not None:
            self._histograms = HistogramColumns(data.kernels, self._bins, settings.limits.max_depth)
        direction = None if settings.direction is None else data.space.from_host(settings.direction)
        min_level_rows = min(MIN_LEVEL_ROWS, (settings.limits.min_samples_leaf + 1) // 2)
        self.gradients = Gradients(data, self._weight_scale, settings.l2, direction, min_level_rows)

    def step(self, loss: Loss, scores: list[Array], output: int, sample: Array, key: int) -> Tree:
        """Fit the rising rows of `sample`, and move their scores. Returns the tree that did so."""
        data, space, settings = self.data, self.data.space, self.settings
        residuals, hessians = loss.residuals(scores, output)
        rows, columns = space.xp.asarray(sample, copy=True), self._columns(sample)
        self.gradients.load(columns, residuals, hessians, loss.least_hessian, loss.is_bounded)
        if hessians is not None and settings.limits.min_weight_fraction_leaf:
            self.gradients.root = 1.0, data.mean(hessians) * data.total * data.weight_unit
        grown, ranges = self._grow(columns, self.gradients, rows, key)
        is_plain = hessians is None and settings.l2 == 0 and settings.direction is None
        if is_plain and self._is_blurred(grown, ranges, residuals, rows):
            rows = space.xp.asarray(sample, copy=True)
            grown, ranges = self._regrow(residuals, rows, key)
        elif is_plain and grown.n_leaves == 1 and self._may_look_ahead:
            # No first cut gains, as with XOR. A single tree would go on, and may gain below.
            ahead, its_ranges = self._regrow(residuals, rows, key)
            self._may_look_ahead = ahead.splits.gain.sum() > (self.gradients.unit / FINE_STEPS) ** 2
            if self._may_look_ahead:
                grown, ranges = ahead, its_ranges
            else:
                rows = sample

        tree = trim(grown, settings.limits.max_leaf_nodes)
        leaves = ranges if tree is grown else trimmed_leaves(space, tree, ranges)
        values = loss.leaf_values(tree.nodes.value[leaves.node, 0], rows, leaves.segments)
        values = values * settings.learning_rate
        tree = with_leaf_values(tree, leaves.node, values, settings.direction)
        owners = leaves.node[np.searchsorted(leaves.start, ranges.start, "right") - 1]
        steps = space.from_host(tree.nodes.value[owners, 0])
        data.kernels.add_to_rows(scores[output], rows, ranges.segments, steps)
        return tree if self.edges is None else self.edges.restore(tree)

    def _grow(
        self, columns: Columns, statistics: Statistics, rows: Array, key: int
    ) -> tuple[Tree, Leaves]:
        space, limits, nominal = self.data.space, self.settings.limits, self.settings.nominal
        roots = Segments.of_sizes(space, [rows.shape[0]])
        (tree,) = grow(columns, statistics, rows, roots, limits, self._sampler(key), trimmed=False)
        if self.edges is None:
            tree = list_levels(space, tree, self.X, rows, nominal)
        else:
            tree = self._histograms.list_levels(tree, nominal)
        if self.data.team.size == 1:
            return tree, leaves_of(space, tree, tree.nodes.n_rows)
        return tree, leaves_of(space, tree, self._histograms.own_rows(tree, rows.shape[0]))

    def _columns(self, sample: Array) -> SummingColumns:
        if self.edges is not None:
            return self._histograms.restart()
        kernels, whole = self.data.kernels, self._sorted
        if sample.shape[0] < self.data.n_rows:
            items = kernels.sort_columns(self.X, sample)
        else:
            items = kernels.space.xp.asarray(whole.items, copy=True)
        columns = SortedColumns(kernels, self.X, items, whole.may_miss)
        return GatheringColumns(with_nominal(columns, self.settings.nominal))

    def _sampler(self, key: int) -> FeatureSampler:
        n_features, n_drawn = self.X.shape[1], self.settings.n_drawn
        seeds = [key] if n_drawn < n_features else None
        return FeatureSampler(self.data.space, n_features, n_drawn, seeds)

    def _is_blurred(self, tree: Tree, leaves: Leaves, residuals: Array, rows: Array) -> bool:
        """Whether an outlier or a very heavy row set a scale on which some leaf is lost."""
        data, nodes = self.data, tree.nodes
        weight = nodes.weight[leaves.node] / self.gradients.weight_scale / data.weight_unit
        resolution = data.steps * weight / nodes.n_rows[leaves.node]  # steps per unit and row
        if resolution.min() < 16 * FINE_STEPS:
            return True
        if not data.space.to_host(self.gradients.is_blurred):
            return False
        contrast = np.abs(nodes.value[1::2] - nodes.value[2::2]) / self.gradients.unit
        if (contrast * resolution.min() < FINE_STEPS).any():
            return True
        means, spread = data.describe(residuals, rows, leaves.segments)
        size = np.where(spread > 0, spread, np.abs(means))
        steps = size * np.minimum(resolution / self.gradients.unit, FINE_STEPS**2 / np.abs(means))
        return bool(((size > 0) & (steps < FINE_STEPS)).any())

    def _regrow(self, residuals: Array, rows: Array, key: int) -> tuple[Tree, Leaves]:
        """The slow and sharp way: as a single tree does, centre and round anew in each node."""
        kernels, gradients = self.data.kernels, self.gradients
        columns: Columns
        statistics: CentredTargets
        if self.edges is None:
            columns = with_nominal(sort_columns(kernels, self.X, rows), self.settings.nominal)
            samples = self.data.samples(residuals)
            statistics = CentredTargets(kernels, samples, rows.shape[0], gradients.weight_scale)
            statistics.root = gradients.root
        else:
            columns = self._histograms.restart(subtracts=False)
            statistics = CentredResiduals(gradients, residuals, rows.shape[0])
        tree, leaves = self._grow(columns, statistics, rows, key)
        unknown = np.full(tree.node_count, np.nan)
        return replace(tree, nodes=tree.nodes._replace(impurity=unknown)), leaves
