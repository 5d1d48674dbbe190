"""Scalar rules for classes and counts, written like those in `gputree.rules`.

Gini impurity is the squared error of one-hot targets, so its gain is `rules.gain`. Entropy and
Poisson deviance share another: the sum over both children of ``s log(s / w)``, less the parent's.
"""

import math
from enum import Enum
from typing import Any

from gputree.elementary import log
from gputree.rules import SMALLEST_NORMAL, float64, int64, maximum, rounded, target_steps

BITS_PER_NAT = 1 / math.log(2)


class Criterion(Enum):
    SQUARES = 0
    ENTROPY = 1
    POISSON = 2


CRITERIA = {
    "squared_error": Criterion.SQUARES,
    "gini": Criterion.SQUARES,
    "entropy": Criterion.ENTROPY,
    "log_loss": Criterion.ENTROPY,
    "poisson": Criterion.POISSON,
}


def divergence(value: Any, mean: Any) -> Any:
    """``value log(value / mean) - (value - mean)``, for numbers of at least 0.

    The second terms sum to nothing over a node. With them no term is negative, so none cancel.
    """
    ratio = value / maximum(mean, SMALLEST_NORMAL)
    excess = rounded(ratio * log(maximum(ratio, SMALLEST_NORMAL))) - (ratio - 1.0)
    return mean * maximum(excess, 0.0)


def log_gain(weight_left: Any, weight_right: Any, sum_left: Any, sum_right: Any) -> Any:
    """One class's or output's gain, from integer sums. Mirrored cuts get the same bits."""
    left, right = float64(weight_left), float64(weight_right)
    mean = float64(sum_left + sum_right) / float64(weight_left + weight_right)
    on_left = rounded(left * divergence(float64(sum_left) / left, mean))
    return on_left + rounded(right * divergence(float64(sum_right) / right, mean))


def keeps_counts(sum_left: Any, sum_right: Any) -> Any:
    """A Poisson mean of 0 would rule out every positive count, so no cut may make one."""
    return (sum_left > 0) == (sum_right > 0)


def class_steps(total_weight: Any) -> Any:
    """What a row adds to its class's statistic, per step of its weight."""
    return int64(target_steps(total_weight))


def class_share(weight: Any, total_weight: Any) -> Any:
    return float64(weight) / float64(total_weight)


def gini(weight: Any, total_weight: Any) -> Any:
    """One class's term."""
    total = float64(total_weight)
    return float64(weight) * float64(total_weight - weight) / (total * total)


def entropy(weight: Any, total_weight: Any) -> Any:
    """One class's term, in bits."""
    share = class_share(weight, total_weight)
    return rounded(share * BITS_PER_NAT * log(1.0 / maximum(share, SMALLEST_NORMAL)))
