"""Means and quantiles over weighted rows that do not depend on the rows' order."""

import math
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.grow.statistics import whole_weights
from gputree.kernels import Kernels
from gputree.kernels.structures import Samples, Segments, Weighting
from gputree.lazy import cached_property
from gputree.rules import HALF_BUDGET, SMALLEST_NORMAL, fixed_by_count, fixed_by_weight, float_bits

rounding = fixed_by_count  # replaced by `WeightedRows.apply`


def fixed(value: Any, per_unit: Any, steps: Any, weight: Any) -> Any:
    return rounding(value * per_unit, steps, weight)


def _size_bits(value: Any) -> Any:
    """They order as the sizes do, with NaN last."""
    return float_bits(abs(value))


def unit_above(magnitude: float) -> float:
    """The least power of two above `magnitude`."""
    return math.ldexp(1.0, math.frexp(max(magnitude, SMALLEST_NORMAL))[1])


class WeightedRows:
    """The rows of a boosting fit, numbered from 0, with their weights as integers.

    In a team these are one member's rows, but all results are of the whole table.
    """

    def __init__(self, kernels: Kernels, samples: Samples, rows: Array) -> None:
        """Takes the `rows` of `samples`."""
        self.kernels, self.space, self.n_rows = kernels, kernels.space, rows.shape[0]
        space, xp, team = self.space, self.space.xp, kernels.team
        self.team, self.n_team_rows, self.source = team, team.sum(self.n_rows), rows
        self.weighting = samples.weighting
        self.weights, self.weight_unit = whole_weights(kernels, samples, rows)
        self.float_weights, self.total, self.lightest = samples.weights, self.n_team_rows, 1.0
        if self.weights is not None:
            self.float_weights = space.take(samples.weights, rows)
            self.total = team.sum(int(space.to_host(xp.sum(self.weights))))
            lightest = float(space.to_host(xp.min(self.weights))) if self.n_rows else math.inf
            self.lightest = min(team.gather(lightest))
        self.steps = HALF_BUDGET / unit_above(float(self.total)) * 2
        """Per unit of a value, for a row of integer weight 1."""
        self._scale = self.steps, 1 if self.weights is None else self.weights
        by_weight = self.weighting is Weighting.FRACTIONAL
        self._rounding = fixed_by_weight if by_weight else fixed_by_count
        self.all = xp.arange(self.n_rows, dtype=xp.int32, device=space.device)
        self.root = Segments.of_sizes(space, [self.n_rows])
        self._buffers: dict[str, Array] = {}

    @cached_property
    def numbers(self) -> Array:
        """Each row's int32 number among the whole team's."""
        if self.team.size == 1:
            return self.all
        spans = self.team.spans(self.source, self.space)
        numbers = [np.arange(span.start, span.stop, dtype=np.int32) for span in spans]
        return self.space.from_host(np.concatenate(numbers))

    def on(self, kernels: Kernels) -> "WeightedRows":
        """The same rows with buffers of their own, for another thread."""
        twin = copy(self)
        twin.kernels, twin._buffers = kernels, {}
        return twin

    def apply(self, rule: Callable[..., Any], out: str | Array, *args: Any) -> Array:
        """`Kernels.apply`. A name for `out` stands for a float64 vector that is made once."""
        out = self.buffer(out) if isinstance(out, str) else out
        return self.kernels.apply(rule, out, *args)

    def round(self, rule: Callable[..., Any], out: Array, *args: Any) -> Array:
        """`apply` a rule that calls `fixed`. It gets `steps` and the weights as last arguments."""
        return self.kernels.apply(rule, out, *args, *self._scale, rounding=self._rounding)

    def buffer(self, name: str) -> Array:
        if name not in self._buffers:
            self._buffers[name] = self.space.empty(self.n_rows, self.space.xp.float64)
        return self._buffers[name]

    def unit(self, values: Array) -> float:
        """A power of two above all of `values` in size."""
        bits = self.kernels.fold(_size_bits, values)[1] if self.n_rows else 0
        largest = self.team.max(np.int64(bits).view(np.float64).item())
        if not largest < 2.0**1020:
            raise ValueError("Boosting has diverged. Lower learning_rate.")
        return unit_above(largest)

    def mean(self, values: Array) -> float:
        unit, total = self.unit(values), 0
        if self.n_rows:
            args = values, 1 / unit, *self._scale
            total = self.kernels.fold(fixed, *args, rounding=self._rounding)[0]
        return float(self.team.sum(total) / self.total / self.steps * unit)

    def quantile(self, values: Array, alpha: float) -> float:
        return float(self.quantiles(values, self.all, self.root, alpha)[0])

    def quantiles(self, values: Array, rows: Array, nodes: Segments, alpha: float) -> np.ndarray:
        return self.space.to_host(self.kernels.quantiles(values, self.weights, rows, nodes, alpha))

    def samples(self, values: Array) -> Samples:
        """`values` as the targets of an ordinary regression."""
        return Samples(self.space.xp.reshape(values, (-1, 1)), self.float_weights, self.weighting)

    def describe(
        self, values: Array, rows: Array, nodes: Segments
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's mean of `values` at full precision, and their `Summary.target_unit`."""
        space, samples = self.space, self.samples(values)
        stats = space.empty((rows.shape[0], samples.n_channels), space.xp.int64)
        summary = self.kernels.summarise(samples, rows, nodes, stats)
        return space.to_host(summary.value)[:, 0], space.to_host(summary.target_unit)
