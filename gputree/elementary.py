"""``exp`` and ``log`` as scalar rules, accurate to the last bit or two.

The libraries' own differ from device to device in the last bit, which is enough to turn a tie in a
later tree. These are made of arithmetic alone, so they agree everywhere, and Numba vectorises
them.
"""

import math
from typing import Any

from gputree.rules import bits_float, float64, float_bits, int64, maximum, rint, rounded

LIMIT = 700.0
LN2 = math.log(2)
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
"""Their sum is log(2), and the first has so few bits that its multiples are exact."""
EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
ATANH_SERIES = tuple(1 / n for n in range(21, 0, -2))
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def exp_series(x: Any) -> Any:
    """``cupyx.jit`` cannot loop over a tuple, so CUDA replaces both series by unrolled ones."""
    return _polynomial(x, EXP_SERIES)


def atanh_series(square: Any) -> Any:
    return _polynomial(square, ATANH_SERIES)


def exp(value: Any) -> Any:
    """Beyond +-`LIMIT` it stays level, so the result is finite and positive."""
    x = -maximum(-maximum(value, -LIMIT), -LIMIT)
    exponent = rint(x * (1 / LN2))
    rest = (x - rounded(exponent * LN2_HIGH)) - rounded(exponent * LN2_LOW)
    return rounded(exp_series(rest) * bits_float((int64(exponent) + 1023) << 52))


def log(value: Any) -> Any:
    """For positive, normal floats."""
    exponent = (float_bits(value) - ROOT_HALF_BITS) >> 52
    mantissa = bits_float(float_bits(value) - (exponent << 52))  # within a factor of root 2 of 1
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return rounded(float64(exponent) * LN2) + rounded(2.0 * ratio * atanh_series(ratio * ratio))


def sigmoid(value: Any) -> Any:
    return 1.0 / (1.0 + exp(-value))


def softplus(value: Any) -> Any:
    return maximum(value, 0.0) + log(1.0 + exp(-abs(value)))
