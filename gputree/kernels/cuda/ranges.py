"""Each feature's least and greatest value. A thread takes one feature of every n-th row."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import BUSY_THREADS, compiled, launch
from gputree.kernels.cuda.values import value_at, with_bits
from gputree.kernels.cuda.warps import thread_index
from gputree.kernels.interface import Kernels


def feature_ranges(kernels: Kernels, X: Array, rows: Array) -> Array:
    space, n_features = kernels.space, X.shape[1]
    n_parts = max(1, min(len(rows) // 16, BUSY_THREADS // n_features))
    low, high = space.empty((2, n_features, n_parts), np.float64)
    launch(space, compiled(_ranges), low.size, *with_bits(X), rows, low, high)
    return space.xp.stack([low.min(axis=1), high.max(axis=1)])


def _ranges(X: Array, X_bits: Array, rows: Array, low: Array, high: Array) -> None:
    n_parts = np.int64(low.shape[1])
    part, feature = thread_index() // len(low), thread_index() % len(low)
    if part >= n_parts:
        return
    least, greatest = np.inf, -np.inf
    for index in range(part, len(rows), n_parts):
        value = value_at(X, X_bits, rows[index], feature)
        if value == value:
            least, greatest = min(least, value), max(greatest, value)
    low[feature, part], high[feature, part] = least, greatest
