"""Losses: what each round's trees are fitted to, and what their leaves then predict.

Scores are a list of one float64 vector per output. The functions here are scalar rules.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.arrays import HOST, Array
from gputree.elementary import exp, log, sigmoid, softplus
from gputree.grow.weighted import WeightedRows
from gputree.kernels.structures import Segments
from gputree.rules import SMALLEST_NORMAL, float64, maximum, rounded, where

LEAST_HESSIAN = 1e-3
"""What a child's Hessians must add up to, with the lightest row weighing 1."""
MAX_LOG_STEP = 10.0
"""A Newton step on a logarithmic scale, before the learning rate. Tiny Hessians make wild ones."""
LEAST_SHARE = 1e-15
"""Keeps a class of no weight, or targets that are all 0, from an infinite first score."""
_host_log = HOST.bind(log)
"""The system's logarithm may differ in the last bit between the machines of a team."""


def _log(value: float) -> float:
    return float(_host_log(np.array([max(value, SMALLEST_NORMAL)]))[0])


class Loss:
    """A loss on fixed rows. Each round calls `evaluate` first."""

    least_hessian = 0.0
    is_bounded = False  # whether the size of the residuals is
    degree = 0
    """The loss grows with this power of the targets' unit. If it is not 0, so do the scores."""

    def __init__(self, data: WeightedRows, targets: Array) -> None:
        self.data, self.targets = data, targets

    def baseline(self) -> list[float]:
        """The best constant score of each output."""
        raise NotImplementedError

    def evaluate(self, scores: list[Array]) -> float:
        """The mean loss."""
        raise NotImplementedError

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        """Negative gradients, and Hessians unless all are 1, at the scores last evaluated."""
        raise NotImplementedError

    def leaf_values(self, newton: np.ndarray, rows: Array, leaves: Segments) -> np.ndarray:
        """The leaves' steps, given their sums of residuals over their sums of Hessians."""
        return newton


def _difference(target: Any, score: Any) -> Any:
    return target - score


def _square(error: Any) -> Any:
    return error * error


class SquaredError(Loss):
    degree = 2

    def baseline(self) -> list[float]:
        return [float(self.data.describe(self.targets, self.data.all, self.data.root)[0][0])]

    def evaluate(self, scores: list[Array]) -> float:
        self.errors = self.data.apply(_difference, "errors", self.targets, scores[0])
        return self.data.mean(self.data.apply(_square, "work", self.errors))

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        return self.errors, None


def _pinball(error: Any, alpha: Any) -> Any:
    return maximum(alpha * error, (alpha - 1.0) * error)


def _pinball_slope(error: Any, alpha: Any) -> Any:
    """0 at the kink, so that rows that are already right ask for no move."""
    return rounded(float64(error > 0) * alpha) + rounded(float64(error < 0) * (alpha - 1.0))


class Quantile(Loss):
    is_bounded = True
    degree = 1

    def __init__(self, data: WeightedRows, targets: Array, alpha: float, factor: float = 1.0):
        """With `alpha` 0.5 and `factor` 2, this is the absolute error."""
        super().__init__(data, targets)
        self.alpha, self.factor = alpha, factor

    def baseline(self) -> list[float]:
        return [self.data.quantile(self.targets, self.alpha)]

    def evaluate(self, scores: list[Array]) -> float:
        self.errors = self.data.apply(_difference, "errors", self.targets, scores[0])
        return self.factor * self.data.mean(
            self.data.apply(_pinball, "work", self.errors, self.alpha)
        )

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        return self.data.apply(_pinball_slope, "work", self.errors, self.alpha), None

    def leaf_values(self, newton: np.ndarray, rows: Array, leaves: Segments) -> np.ndarray:
        return self.data.quantiles(self.errors, rows, leaves, self.alpha)


def _size(error: Any) -> Any:
    return abs(error)


def _clipped(error: Any, limit: Any) -> Any:
    return -maximum(-maximum(error, -limit), -limit)


def _huber(error: Any, delta: Any) -> Any:
    inner = abs(_clipped(error, delta))
    return inner * (abs(error) - rounded(0.5 * inner))


class Huber(Loss):
    """Squared error up to the `alpha` quantile of the errors' sizes, and linear beyond it."""

    degree = 2

    def __init__(self, data: WeightedRows, targets: Array, alpha: float) -> None:
        super().__init__(data, targets)
        self.alpha = alpha

    def baseline(self) -> list[float]:
        return [self.data.quantile(self.targets, 0.5)]

    def evaluate(self, scores: list[Array]) -> float:
        data = self.data
        self.errors = data.apply(_difference, "errors", self.targets, scores[0])
        sizes = data.apply(_size, "work", self.errors)
        # Where most errors are exactly 0, so is the quantile, and nothing would ever be learned.
        self.delta = data.quantile(sizes, self.alpha) or data.mean(sizes)
        return data.mean(data.apply(_huber, "work", self.errors, self.delta))

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        return self.data.apply(_clipped, "work", self.errors, self.delta), None

    def leaf_values(self, newton: np.ndarray, rows: Array, leaves: Segments) -> np.ndarray:
        """Friedman's step: the median error, plus the mean of the clipped deviations from it."""
        data = self.data
        medians = data.quantiles(self.errors, rows, leaves, 0.5)
        deviations = data.buffer("work")
        deviations[...] = self.errors
        data.kernels.add_to_rows(deviations, rows, leaves, data.space.from_host(-medians))
        clipped = data.apply(_clipped, "sum", deviations, self.delta)
        return medians + data.describe(clipped, rows, leaves)[0]


def _half_deviance(target: Any, score: Any, mean: Any) -> Any:
    return rounded(target * (log(maximum(target, 1e-300)) - score)) - target + mean


class Poisson(Loss):
    """The score is the logarithm of the mean."""

    def baseline(self) -> list[float]:
        return [_log(self.data.mean(self.targets) or LEAST_SHARE)]

    def evaluate(self, scores: list[Array]) -> float:
        data = self.data
        self.means = data.apply(exp, "means", scores[0])
        self.least_hessian = self.least_hessian or LEAST_HESSIAN * data.mean(self.targets)
        return data.mean(data.apply(_half_deviance, "work", self.targets, scores[0], self.means))

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        return self.data.apply(_difference, "work", self.targets, self.means), self.means

    def leaf_values(self, newton: np.ndarray, rows: Array, leaves: Segments) -> np.ndarray:
        """Upwards Newton overshoots; ``log(1 + step)`` is the exact minimum."""
        return np.where(newton > 0, _host_log(1.0 + np.maximum(newton, 0.0)), newton)


def _is_class(code: Any, wanted: Any) -> Any:
    return float64(code == wanted)


class LogLoss(Loss):
    """Targets are int32 class codes."""

    least_hessian = LEAST_HESSIAN

    def leaf_values(self, newton: np.ndarray, rows: Array, leaves: Segments) -> np.ndarray:
        return np.clip(newton, -MAX_LOG_STEP, MAX_LOG_STEP)

    def _log_share(self, code: int) -> float:
        share = self.data.mean(self.data.apply(_is_class, "work", self.targets, code))
        return _log(max(share, LEAST_SHARE))


def _wrong_way(code: Any, score: Any) -> Any:
    return where(code == 1, -score, score)


def _binary_loss(code: Any, score: Any) -> Any:
    return softplus(_wrong_way(code, score))


def _binary_residual(code: Any, score: Any) -> Any:
    return -_wrong_way(code, sigmoid(_wrong_way(code, score)))


def _curvature(residual: Any, factor: Any) -> Any:
    """``p (1 - p)``, where the residual is ``1 - p`` or ``-p``."""
    return factor * abs(residual) * (1.0 - abs(residual))


class BinaryLogLoss(LogLoss):
    def baseline(self) -> list[float]:
        return [self._log_share(1) - self._log_share(0)]

    def evaluate(self, scores: list[Array]) -> float:
        return self.data.mean(self.data.apply(_binary_loss, "work", self.targets, scores[0]))

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        residuals = self.data.apply(_binary_residual, "work", self.targets, scores[0])
        return residuals, self.data.apply(_curvature, "sum", residuals, 1.0)


def _larger(one: Any, other: Any) -> Any:
    return maximum(one, other)


def _odds(score: Any, top: Any) -> Any:
    return exp(score - top)


def _sum(one: Any, other: Any) -> Any:
    return one + other


def softmax_terms(apply: Callable[..., Array], scores: list[Array]) -> tuple[list[Array], Array]:
    """Each class's odds against the likeliest, and their sum. `apply` is `WeightedRows.apply`."""

    def fold(rule: Callable[..., Any], name: str, vectors: list[Array]) -> Array:
        result = vectors[0]
        for i, vector in enumerate(vectors[1:]):  # LLVM does not vectorise a loop in place
            result = apply(rule, name if (len(vectors) - i) % 2 == 0 else "sum", result, vector)
        return result

    top = fold(_larger, "work", scores)
    odds = [apply(_odds, f"odds {k}", score, top) for k, score in enumerate(scores)]
    return odds, fold(_sum, "total", odds)


def _own(chosen: Any, code: Any, wanted: Any, odds: Any) -> Any:
    return where(code == wanted, odds, chosen)


def _surprise(odds: Any, total: Any) -> Any:
    return log(total / odds)


def _class_residual(code: Any, wanted: Any, odds: Any, total: Any) -> Any:
    return _is_class(code, wanted) - odds / total


class MulticlassLogLoss(LogLoss):
    def __init__(self, data: WeightedRows, targets: Array, n_classes: int) -> None:
        super().__init__(data, targets)
        self.n_classes = n_classes

    def baseline(self) -> list[float]:
        return [self._log_share(code) for code in range(self.n_classes)]

    def evaluate(self, scores: list[Array]) -> float:
        apply = self.data.apply
        self.odds, self.total = softmax_terms(apply, scores)
        own = self.odds[0]
        for code in range(1, self.n_classes):
            name = "sum" if (self.n_classes - code) % 2 else "work"
            own = apply(_own, name, own, self.targets, code, self.odds[code])
        return self.data.mean(apply(_surprise, "work", own, self.total))

    def residuals(self, scores: list[Array], output: int) -> tuple[Array, Array | None]:
        apply, n_classes = self.data.apply, self.n_classes
        residuals = apply(
            _class_residual, "work", self.targets, output, self.odds[output], self.total
        )
        # All classes step at once, though only their differences count: Friedman's factor.
        return residuals, apply(_curvature, "sum", residuals, n_classes / max(n_classes - 1, 1))
