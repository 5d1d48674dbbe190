"""Turn targets and weights into the integer statistics that cuts are scored on."""

import math
from dataclasses import replace
from typing import Any, Protocol

from gputree.arrays import Array, Space
from gputree.criteria import BITS_PER_NAT, Criterion
from gputree.grow.poisson import summarise_counts
from gputree.kernels import Kernels
from gputree.kernels.structures import Samples, Segments, Summary, Weighting
from gputree.lazy import cached_property
from gputree.rules import SMALLEST_NORMAL
from gputree.team import ALONE, Team

MAX_WHOLE_WEIGHT = 2.0**32
LIGHTEST_WEIGHT = 2.0**-900
"""Relative to the heaviest. It keeps a step of weight, in a node of light rows, a normal float."""
GAIN_HEADROOM = 2.0**480
"""Root units per gain unit. With the root's gain near the top of float64, a node's still shows
when its targets are 1e290 times closer together than the root's."""


def weigh(
    space: Space, targets: Array, weights: Array | None, team: Team = ALONE, **kind: Any
) -> tuple[Samples, Array, float]:
    """Choose how weights become integers. `kind` are the optional fields of `Samples`.

    Returns the samples, the int32 rows of positive weight, and the factor that restores the
    user's weights.
    """
    xp, n_rows = space.xp, targets.shape[0]
    equal = Samples(targets, space.empty(0, xp.float64), Weighting.EQUAL, **kind)
    if weights is None:
        return equal, xp.arange(n_rows, dtype=xp.int32, device=space.device), 1.0
    seen = weights if n_rows else space.full(1, 0.0, xp.float64)
    is_used = seen > 0
    facts = [
        xp.sum(space.cast(is_used, xp.float64)),
        xp.min(xp.where(is_used, seen, math.inf)),
        xp.max(seen),
        xp.max(xp.abs(seen - xp.round(seen))),
        xp.sum(seen),  # exact, in any order, wherever it matters
    ]
    n_used, *own = space.to_host(xp.stack(facts)).tolist()
    least, most, fractions, totals = zip(*team.gather(own), strict=True)
    lightest, heaviest, fraction, total = min(least), max(most), max(fractions), sum(totals)
    rows = space.cast(space.flatnonzero(is_used, int(n_used)), xp.int32)
    if heaviest > 1 and fraction == 0 and total < MAX_WHOLE_WEIGHT:
        return Samples(targets, weights, Weighting.WHOLE, **kind), rows, 1.0
    if lightest == heaviest:
        return equal, rows, heaviest
    scale = math.ldexp(1.0, math.frexp(heaviest)[1] - 1)
    scaled = xp.maximum(weights / scale, LIGHTEST_WEIGHT)
    return Samples(targets, scaled, Weighting.FRACTIONAL, **kind), rows, scale


class Statistics(Protocol):
    """What the level loop asks of the targets."""

    stats: Array  # what the columns score cuts on
    scoring: dict[str, Any]  # the optional fields of `Search`
    least_weight: float  # of a child
    weight_scale: float  # restores the user's weights

    @property
    def root(self) -> tuple[float, float]:
        """The target unit that gains are relative to, and the weight of a root."""

    def summarise(self, rows: Array, nodes: Segments) -> Summary:
        """Describe `nodes`, and make `stats` ready for their rows. The roots come first."""

    def count_rows(self, nodes: Segments, summary: Summary) -> Array:
        """(nodes,) int64"""

    def relative_gain(self, summary: Summary, gain: Array) -> Array:
        """Falls in the whole tree's impurity, in squared root units; negative to refuse a cut."""


def summarise(
    kernels: Kernels, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    """`Kernels.summarise`, for any kind of samples."""
    if samples.n_classes:
        return kernels.count_classes(samples, rows, nodes, stats)
    if samples.criterion is Criterion.POISSON:
        return summarise_counts(kernels, samples, rows, nodes, stats)
    return kernels.summarise(samples, rows, nodes, stats)


def restore_gain(
    space: Space, samples: Samples, summary: Summary, gain: Array, share: Array, root_unit: float
) -> Array:
    """Gains in integer steps as falls in impurity times weight, over `root_unit` squared.

    `share` is what a step of each node's weight counts for.
    """
    total_weight, unit = summary.totals[..., -1], summary.target_unit
    if samples.criterion is Criterion.SQUARES:
        share = share if samples.n_sums == samples.n_values else 2.0 * share
        return space.rules.relative_gain(gain, total_weight, share, unit, root_unit)
    step = unit / root_unit / root_unit / space.rules.target_steps(total_weight)
    return gain * share * step * (BITS_PER_NAT if samples.n_classes else 1.0)


class CentredTargets:
    """The statistics of trees and forests, made anew in each node so that each gets all 64 bits."""

    def __init__(self, kernels: Kernels, samples: Samples, n_rows: int, weight_scale: float):
        self.kernels, self.samples, self.weight_scale = kernels, samples, weight_scale
        self.stats = kernels.space.empty((n_rows, samples.n_channels), kernels.space.xp.int64)
        self.scoring: dict[str, Any] = {"criterion": samples.criterion}
        self.least_weight = 0.0
        self._root: Summary | None = None

    def summarise(self, rows: Array, nodes: Segments) -> Summary:
        summary = summarise(self.kernels, self.samples, rows, nodes, self.stats)
        self._root = self._root or summary
        n_outputs = self.samples.targets.shape[1]
        if n_outputs == 1:
            return summary
        return summary._replace(impurity=summary.impurity / n_outputs)

    def renumber(self, old: Array) -> None:
        """From now on, row ``i`` is the one that was ``old[i]``."""
        take, samples = self.kernels.space.take, self.samples
        is_equal = samples.weighting is Weighting.EQUAL
        weights = samples.weights if is_equal else take(samples.weights, old)
        self.samples = replace(samples, targets=take(samples.targets, old), weights=weights)

    def count_rows(self, nodes: Segments, summary: Summary) -> Array:
        return nodes.count

    @cached_property
    def root(self) -> tuple[float, float]:
        """Those of the first root. Set this beforehand to grow several trees together."""
        space, root = self.kernels.space, self._root
        assert root is not None
        weight = space.cast(root.totals[0, -1], space.xp.float64) * root.weight_unit[0]
        unit, weight = space.to_host(space.xp.stack([root.target_unit[0], weight])).tolist()
        if self.samples.criterion is Criterion.POISSON:  # its gains are not squares
            unit = math.sqrt(unit)
        return max((unit or 1.0) / GAIN_HEADROOM, SMALLEST_NORMAL), weight

    def relative_gain(self, summary: Summary, gain: Array) -> Array:
        unit, weight = self.root
        share = summary.weight_unit / (weight * self.samples.targets.shape[1])
        return restore_gain(self.kernels.space, self.samples, summary, gain, share, unit)


def whole_weights(kernels: Kernels, samples: Samples, rows: Array) -> tuple[Array | None, float]:
    """The int64 weights of `rows`, taken as one node, and the weight of one step."""
    if samples.weighting is Weighting.EQUAL:
        return None, 1.0
    space, xp = kernels.space, kernels.space.xp
    stats = space.empty((rows.shape[0], samples.n_channels), xp.int64)
    root = summarise(kernels, samples, rows, Segments.of_sizes(space, [rows.shape[0]]), stats)
    return xp.asarray(stats[:, -1], copy=True), float(space.to_host(root.weight_unit)[0])
