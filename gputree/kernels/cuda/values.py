"""Read feature values exactly.

CuPy compiles with ``-ftz``, so a subnormal float32 reads as zero. Kernels therefore take X twice,
as floats and as bits, and look at the bits of a zero.
"""

from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.space import FLOAT32_MAGNITUDE, FLOAT32_STEP


def with_bits(X: Array) -> tuple[Array, Array]:
    """The first arguments of `value_at`. The second is int32 for either kind of X."""
    return X, (X.view(np.int32) if X.dtype == np.float32 else X[:0, :0].astype(np.int32))


def value_at(X: Array, X_bits: Array, row: Any, feature: Any) -> Any:
    """As a float64."""
    value = np.float64(X[row, feature])
    if (value == 0.0) & (len(X_bits) > 0):
        bits = X_bits[row, feature]
        magnitude = np.float64(bits & FLOAT32_MAGNITUDE) * FLOAT32_STEP
        value = -magnitude if bits < 0 else magnitude
    return value
