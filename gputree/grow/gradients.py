"""Statistics for one boosted tree: gradients are rounded once, on one scale for all its nodes.

The channels are the negative gradient, the Hessian, a zero that pads a row to one vector add, and
the count. Where all Hessians and weights are equal, there are only the first and the last.
"""

from typing import Any

from gputree.arrays import Array
from gputree.columns.histograms import SummingColumns
from gputree.grow.statistics import CentredTargets, summarise
from gputree.grow.weighted import WeightedRows, fixed
from gputree.kernels.structures import Segments, Summary, Weighting
from gputree.rules import SMALLEST_NORMAL, maximum

BLURRED = 2.0**20
"""A gain within this factor of what rounding alone could give is not to be trusted."""


def _counted(residual: Any, per_unit: Any, steps: Any, weight: Any) -> Any:
    return fixed(residual, per_unit, steps, weight), 1


def _curved(
    residual: Any,
    per_unit: Any,
    hessian: Any,
    per_hessian: Any,
    least: Any,
    steps: Any,
    weight: Any,
) -> Any:
    curvature = fixed(maximum(hessian, least), per_hessian, steps, weight)
    return fixed(residual, per_unit, steps, weight), maximum(curvature, 1), 0, 1


def _weighted(residual: Any, per_unit: Any, steps: Any, weight: Any) -> Any:
    return fixed(residual, per_unit, steps, weight), weight, 0, 1


class Gradients:
    """One instance serves a whole fit: call `load` before each tree."""

    def __init__(
        self,
        data: WeightedRows,
        weight_scale: float,
        l2: float,
        direction: Array | None,
        min_level_rows: int,
    ):
        self.data, self.weight_scale = data, weight_scale
        self.scoring: dict[str, Any] = {
            "counted": True,
            "direction": direction,
            "min_level_rows": min_level_rows,
        }
        self._l2 = l2 / weight_scale
        self._weight = data.total * data.weight_unit
        self.root = 1.0, self._weight
        self.stats: Array = None

    def load(
        self,
        columns: SummingColumns,
        residuals: Array,
        hessians: Array | None,
        least_hessian: float,
        is_bounded: bool,
    ) -> None:
        """`residuals` are negative gradients; if `is_bounded`, none is an outlier.

        `least_hessian` is in weights of the lightest row.
        """
        data, space = self.data, self.data.space
        is_counted = hessians is None and data.weights is None
        if self.stats is None:
            self.stats = space.aligned((data.n_rows, 2 if is_counted else 4), space.xp.int64)
        self._columns, self.unit = columns, data.unit(residuals)
        self._residual_step = self.unit / data.steps * data.weight_unit
        self._hessian_step = data.weight_unit
        if hessians is None:
            data.round(_counted if is_counted else _weighted, self.stats, residuals, 1 / self.unit)
        else:
            unit = data.unit(hessians)
            least = 0.0 if data.weighting is Weighting.FRACTIONAL else unit / data.steps
            data.round(_curved, self.stats, residuals, 1 / self.unit, hessians, 1 / unit, least)
            # With one class, or certainty on every row, all Hessians are 0.
            self._hessian_step = max(data.weight_unit * (unit / data.steps), SMALLEST_NORMAL)
        self.least_weight = least_hessian * data.lightest * data.weight_unit
        self.scoring["l2"] = min(self._l2 / self._hessian_step, 1e100)
        self.ignores_blur = is_bounded or hessians is not None or self._l2 > 0
        self.is_blurred = space.full((), False, space.xp.bool)
        """Whether some node's best gain was down near the rounding of the gradients."""

    def summarise(self, rows: Array, nodes: Segments) -> Summary:
        space, xp, l2 = self.data.space, self.data.space.xp, self.scoring["l2"]
        totals = self._columns.totals(self.stats, rows, nodes)
        sums = space.cast(totals, xp.float64)
        total, weight, count = sums[:, 0], sums[:, 1], sums[:, -1]
        mean = total / (weight + l2) if l2 else total / weight
        # What the rounding of each row's gradient, and of the gain itself, could pass for.
        self._noise = 16.0 * count * count / weight + 2.0**-55 * total * mean
        self._penalty = total * (mean - total / (weight + 2 * l2)) if l2 else 0.0
        if self.ignores_blur:
            self.scoring["least_gain"] = self._noise + self._penalty
        steps = space.full(nodes.n_nodes, self._hessian_step, xp.float64)
        value = mean[:, None] * (self._residual_step / self._hessian_step)
        return Summary(totals, value, steps * xp.nan, steps, steps)

    def count_rows(self, nodes: Segments, summary: Summary) -> Array:
        return summary.totals[:, -1]

    def relative_gain(self, summary: Summary, gain: Array) -> Array:
        """A cut must gain more than the penalty of one more leaf, and than rounding could."""
        xp = self.data.space.xp
        scale = self._residual_step / self._hessian_step * self._residual_step / self._weight
        if self.ignores_blur:
            return xp.where(gain > self.scoring["least_gain"], (gain - self._penalty) * scale, -1.0)
        self.is_blurred = self.is_blurred | xp.any((gain >= 0) & (gain < BLURRED * self._noise))
        return xp.where(gain > self._noise, gain * scale, -1.0)


class CentredResiduals(CentredTargets):
    """A single tree's statistics, made anew in each node, in the layout of `Gradients.stats`.

    They overwrite those, and suit histograms that are all built from rows.
    """

    def __init__(self, gradients: Gradients, residuals: Array, n_rows: int) -> None:
        data = gradients.data
        super().__init__(data.kernels, data.samples(residuals), n_rows, gradients.weight_scale)
        self.root, self._by_position, self.stats = gradients.root, self.stats, gradients.stats
        self.scoring["counted"] = True

    def summarise(self, rows: Array, nodes: Segments) -> Summary:
        space, xp = self.kernels.space, self.kernels.space.xp
        self._summary = summarise(self.kernels, self.samples, rows, nodes, self._by_position)
        for channel in range(self.samples.n_channels):  # the leaves' rows get what nobody reads
            space.put(self.stats, (rows, channel), self._by_position[:, channel])
        if self.samples.weighting is Weighting.EQUAL:
            return self._summary
        count = self.kernels.team.sum(nodes.count, space)[:, None]
        totals = xp.concat([self._summary.totals, xp.zeros_like(count), count], axis=1)
        return self._summary._replace(totals=totals)

    def count_rows(self, nodes: Segments, summary: Summary) -> Array:
        return summary.totals[:, -1]

    def relative_gain(self, summary: Summary, gain: Array) -> Array:
        return super().relative_gain(self._summary, gain)
