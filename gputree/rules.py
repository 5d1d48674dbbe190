"""The scalar rules that define a model, each written once.

Array code calls them on whole arrays (``space.rules``); Numba and ``cupyx.jit`` compile them for
scalars. To give the same bits under all three, a rule

- has no branch: it uses `where`, ``&`` and ``|``, and never ``~`` (always true on a CUDA bool);
- feeds no product into an addition unless it is `rounded`, as a GPU compiler would fuse the two;
- converts between integers and floats explicitly.
"""

from typing import Any

# Primitives. `gputree.binding` replaces them with each back end's own.
where: Any = None
maximum: Any = None
rint: Any = None
float64: Any = None
int64: Any = None
power_of_two: Any = None  # the largest power of two that is at most a positive, normal float
float_bits: Any = None  # a float64 read as int64
bits_float: Any = None  # and back

NO_CUT = -1.0
"""The gain of a node that has no allowed cut. Real gains are never negative."""

SMALLEST_NORMAL = 2.0**-1022
HALF_BUDGET = 2.0**61
"""Every sum of statistics stays under twice this, so sums and their differences fit int64."""


def rounded(product: Any) -> Any:
    """Marks a product that is added to something. On CUDA it keeps the two roundings apart."""
    return product


# Fixed point: how a node's targets and weights become integers.


def midrange(low: Any, high: Any) -> Any:
    """A node's centre. Unlike a floating-point mean, it does not depend on the order of rows."""
    return (low + high) * 0.5


def target_unit(low: Any, high: Any) -> Any:
    """The power of two that brings targets, less their midrange, into [-1, 1]."""
    return power_of_two(maximum(high - low, SMALLEST_NORMAL))


def normalised(target: Any, centre: Any, unit: Any) -> Any:
    return (target - centre) / unit


def target_steps(total_weight: Any) -> Any:
    """Integer steps per target unit: as many as a node of this integer weight can sum."""
    return HALF_BUDGET / power_of_two(float64(total_weight))


def fixed_by_count(value: Any, steps: Any, weight: Any) -> Any:
    """Round, then weight: a whole-number weight is exactly that many repeated rows."""
    return int64(rint(value * steps)) * weight


def fixed_by_weight(value: Any, steps: Any, weight: Any) -> Any:
    """Weight, then round: a fixed-point weight has already spent the bits."""
    return int64(rint(value * steps * float64(weight)))


def fixed_mean(total: Any, total_weight: Any, steps: Any) -> Any:
    return float64(total) / float64(total_weight) / steps


def restored(value: Any, centre: Any, unit: Any) -> Any:
    """The inverse of `normalised`. It divides, because a product here could be fused."""
    return centre + value / (1.0 / unit)


def quarter_square(value: Any, mean: Any) -> Any:
    """A normalised target's squared deviation, brought into [0, 1]."""
    half = (value - mean) * 0.5
    return half * half


def variance(mean_quarter_square: Any, unit: Any) -> Any:
    return mean_quarter_square * 4.0 * unit / (1.0 / unit)


def rough_weight(weight: Any, heaviest: Any) -> Any:
    """A weight rounded up to 2^-30 of the node's heaviest: their sum bounds the node's total."""
    return int64(weight / heaviest * 2.0**30) + 1


def weight_unit(rough_total: Any, heaviest: Any) -> Any:
    """The weight of one integer step, such that the node's steps total less than 2^62."""
    return power_of_two(float64(rough_total) * heaviest) * 2.0**-90


def fixed_weight(weight: Any, unit: Any) -> Any:
    """A positive weight never rounds to nothing."""
    return int64(maximum(rint(weight / unit), 1.0))


# Splits.


def gain(weight_left: Any, weight_right: Any, sum_left: Any, sum_right: Any) -> Any:
    """One output's fall in squared error, from integer sums. Mirrored cuts get the same bits."""
    left = float64(weight_left)
    right = float64(weight_right)
    difference = float64(sum_left) / left - float64(sum_right) / right
    return left * right * (difference * difference) / (left + right)


def relative_gain(
    step_gain: Any, total_weight: Any, step_weight: Any, unit: Any, root_unit: Any
) -> Any:
    """A node's `gain` in squared root units, so that nodes compare whatever the targets' size."""
    step = unit / root_unit / target_steps(total_weight)
    return step_gain * step_weight * step * step


def allowed(
    n_left: Any, n_right: Any, weight_left: Any, weight_right: Any, min_rows: Any, min_weight: Any
) -> Any:
    """Whether both children are large enough."""
    enough_rows = (n_left >= min_rows) & (n_right >= min_rows)
    return (
        enough_rows & (float64(weight_left) >= min_weight) & (float64(weight_right) >= min_weight)
    )


def keeps_direction(
    direction: Any, weight_left: Any, weight_right: Any, sum_left: Any, sum_right: Any
) -> Any:
    """Whether the means rise (`direction` 1) or fall (-1) from left to right. 0 asks neither."""
    left = float64(sum_left) / float64(weight_left)
    right = float64(sum_right) / float64(weight_right)
    return (
        (direction == 0) | ((direction > 0) & (left < right)) | ((direction < 0) & (left > right))
    )


def beats(later_gain: Any, earlier_gain: Any) -> Any:
    """The tie rule: the first of equal candidates stands.

    Candidates come by feature, then by rising threshold, then missing values right before left.
    """
    return later_gain > earlier_gain


def threshold(below: Any, above: Any) -> Any:
    """The cut between a node's two neighbouring values: midway, if rounding leaves room."""
    middle = below / 2.0 + above / 2.0
    return where((below <= middle) & (middle < above), middle, below)


def goes_left(value: Any, cut: Any, missing_left: Any) -> Any:
    return (float64(value) <= cut) | ((value != value) & missing_left)


def level_goes_left(is_listed: Any, missing_left: Any) -> Any:
    """At a nominal split, all but the listed levels go with the missing values."""
    return is_listed != missing_left


def level_mean(total: Any, weight: Any) -> Any:
    """What a node's levels of a nominal feature are ordered by."""
    return float64(total) / float64(weight)


def quantile_weight(total_weight: Any, alpha: Any) -> Any:
    """``ceil(alpha * total_weight)``, but for rounding: 0.1 of 30 rows are 3, not 4."""
    wanted = float64(total_weight) * alpha * (1.0 - 2.0**-48)
    return int64(wanted) + 1


# Randomness: hashes of (seed, tree, node path or row) in 32 bits, held in int64.


def mix(bits: Any) -> Any:
    """A bijection on 32 bits. The multipliers are under 2^31, so no product overflows."""
    first = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & 0xFFFFFFFF
    second = ((first ^ (first >> 15)) * 0x735A2D97) & 0xFFFFFFFF
    return second ^ (second >> 15)


def keyed_hash(key: Any, index: Any) -> Any:
    """The `index`-th random number of the stream that `key` names."""
    return mix(key ^ mix(index + 0x3C6EF372))


def draw_below(key: Any, index: Any, bound: Any) -> Any:
    """A uniform integer in [0, bound), for bounds up to 2^31."""
    return (keyed_hash(key, index) * bound) >> 32


def draw_finely(key: Any, index: Any, bound: Any) -> Any:
    """Like `draw_below`, from 52 random bits: for bounds that are sums of integer weights."""
    first = keyed_hash(key, index)
    bits = (first << 20) | (keyed_hash(first ^ index, key) >> 12)
    return int64(float64(bits) * 2.0**-52 * float64(bound))
