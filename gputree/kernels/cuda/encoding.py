"""Look up each value's bin: a thread per row, and a binary search per cell."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, count_groups, launch
from gputree.kernels.cuda.values import value_at, with_bits
from gputree.kernels.cuda.warps import group, n_groups, thread_index
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Bins


def encode(kernels: Kernels, X: Array, rows: Array, high: np.ndarray, n_bins: np.ndarray) -> Bins:
    space, shape = kernels.space, (len(rows), X.shape[1])
    codes = space.empty(shape, np.uint8), space.empty(shape[::-1], np.uint8)
    bins = Bins(*codes, space.from_host(n_bins), high.shape[1])
    args = *with_bits(X), rows, space.from_host(high), bins.n_bins, *codes
    launch(space, compiled(_encode), len(rows), *args, n_groups=count_groups(*shape))
    return bins


def _encode(
    X: Array, X_bits: Array, rows: Array, high: Array, n_bins: Array,
    by_row: Array, by_feature: Array,
) -> None:  # fmt: skip
    index = thread_index()
    if index >= len(rows):
        return
    for feature in range(group(), len(n_bins), n_groups()):
        value = value_at(X, X_bits, rows[index], feature)
        code, stop = np.int64(0), np.int64(n_bins[feature])
        while code < stop:  # NaN passes every bin
            middle = (code + stop) >> 1
            if value <= high[feature, middle]:
                stop = middle
            else:
                code = middle + 1
        by_row[index, feature] = np.uint8(code)
        by_feature[feature, index] = np.uint8(code)
