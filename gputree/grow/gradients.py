"""Statistics for one boosted tree: gradients are rounded once, on one scale for all its nodes.

The channels are the negative gradient, the Hessian and the count. Where all Hessians and weights
are equal, the count stands for the Hessian too.
"""

from typing import Any

from gputree.arrays import Array
from gputree.columns.histograms import SummingColumns
from gputree.grow.weighted import WeightedRows, fixed
from gputree.kernels.interface import Segments, Summary, Weighting
from gputree.rules import maximum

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
    return fixed(residual, per_unit, steps, weight), maximum(curvature, 1), 1


def _weighted(residual: Any, per_unit: Any, steps: Any, weight: Any) -> Any:
    return fixed(residual, per_unit, steps, weight), weight, 1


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
        self.root = 1.0, data.total * data.weight_unit
        self.stats: Array = None

    def load(
        self,
        columns: SummingColumns,
        residuals: Array,
        hessians: Array | None,
        least_hessian: float,
    ) -> None:
        """`residuals` are negative gradients. `least_hessian` is in weights of the lightest row."""
        data, space = self.data, self.data.space
        is_counted = hessians is None and data.weights is None
        if self.stats is None:
            self.stats = space.aligned((data.n_rows, 2 if is_counted else 3), space.xp.int64)
        self._columns, self.unit = columns, data.unit(residuals)
        self._residual_step = self.unit / data.steps * data.weight_unit
        self._hessian_step = data.weight_unit
        if hessians is None:
            data.round(_counted if is_counted else _weighted, self.stats, residuals, 1 / self.unit)
        else:
            unit = data.unit(hessians)
            least = 0.0 if data.weighting is Weighting.FRACTIONAL else unit / data.steps
            data.round(_curved, self.stats, residuals, 1 / self.unit, hessians, 1 / unit, least)
            self._hessian_step *= unit / data.steps
        self.least_weight = least_hessian * data.lightest * data.weight_unit
        self.scoring["l2"] = min(self._l2 / self._hessian_step, 1e100)
        self.is_blurred = space.full((), False, space.xp.bool)
        """Whether some node's best gain was down near the rounding of the gradients."""

    def summarise(self, rows: Array, nodes: Segments) -> Summary:
        space, xp, n_nodes = self.data.space, self.data.space.xp, nodes.n_nodes
        totals = self._columns.totals(self.stats, rows, nodes)
        self._totals = sums = space.cast(totals, xp.float64)
        value = sums[:, :1] / (sums[:, 1:2] + self.scoring["l2"])
        steps = space.full(n_nodes, self._hessian_step, xp.float64)
        unknown = space.full(n_nodes, xp.nan, xp.float64)
        return Summary(
            totals, value * (self._residual_step / self._hessian_step), unknown, steps, steps
        )

    def count_rows(self, nodes: Segments, summary: Summary) -> Array:
        return summary.totals[:, -1]

    def relative_gain(self, summary: Summary, gain: Array) -> Array:
        """A cut must gain more than the rounding of the gradients could explain."""
        xp, l2 = self.data.space.xp, self.scoring["l2"]
        total, weight, count = self._totals[:, 0], self._totals[:, 1], self._totals[:, -1]
        noise = (16.0 * count * count + 2.0**-90 * total * total) / weight
        if l2:
            gain = gain + (total * total / (weight + 2 * l2) - total * total / (weight + l2))
        else:
            self.is_blurred = self.is_blurred | xp.any((gain >= 0) & (gain < BLURRED * noise))
        scale = self._residual_step / self._hessian_step * self._residual_step / self.root[1]
        return xp.where(gain > noise, gain * scale, -1.0)
