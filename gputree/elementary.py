"""``exp`` and ``log`` as scalar rules, accurate to the last bit or two.

The libraries' own differ from device to device in the last bit, which is enough to turn a tie in a
later tree. These are made of arithmetic alone, so they agree everywhere, and Numba vectorises
them. Their products do feed additions, so they must never be compiled into a CUDA kernel.
"""

import math
from typing import Any

from gputree.rules import bits_float, float64, float_bits, int64, maximum, rint

LIMIT = 700.0
LN2 = math.log(2)
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
"""Their sum is log(2), and the first has so few bits that its multiples are exact."""
EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
ATANH_SERIES = tuple(1 / n for n in range(19, 0, -2))
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def exp(value: Any) -> Any:
    """Beyond +-`LIMIT` it stays level, so the result is finite and positive."""
    x = -maximum(-maximum(value, -LIMIT), -LIMIT)
    exponent = rint(x * (1 / LN2))
    rest = (x - exponent * LN2_HIGH) - exponent * LN2_LOW
    series = 1 / 6227020800
    for coefficient in EXP_SERIES:
        series = series * rest + coefficient
    return series * bits_float((int64(exponent) + 1023) << 52)


def log(value: Any) -> Any:
    """For positive, normal floats."""
    exponent = (float_bits(value) - ROOT_HALF_BITS) >> 52
    mantissa = bits_float(float_bits(value) - (exponent << 52))  # within a factor of root 2 of 1
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = ratio * ratio, 1 / 21
    for coefficient in ATANH_SERIES:
        series = series * square + coefficient
    return float64(exponent) * LN2 + 2.0 * ratio * series


def sigmoid(value: Any) -> Any:
    return 1.0 / (1.0 + exp(-value))


def softplus(value: Any) -> Any:
    return maximum(value, 0.0) + log(1.0 + exp(-abs(value)))
