"""Sort float32 features as integers: a value's own bits are its code, so one sort is enough."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, count_groups, launch
from gputree.kernels.cuda.space import FLOAT32_MAGNITUDE
from gputree.kernels.cuda.warps import group, n_groups, thread_index
from gputree.kernels.interface import Kernels
from gputree.kernels.portable import sorting
from gputree.kernels.structures import MISSING_CODE, POSITION_BITS

FLOAT32_INFINITY = 0xFF << 23
SHORT_COLUMN = 1 << 12
"""CuPy sorts a lone column by radix, and a table by comparison, which saves a call per column."""


def sort_columns(kernels: Kernels, X: Array, rows: Array) -> Array:
    if X.dtype != np.float32:  # 64 bits leave no room for a position: codes are ranks
        return sorting.sort_columns(kernels, X, rows)
    n_features, n_rows = X.shape[1], len(rows)
    items = kernels.space.empty((n_features, n_rows), np.int64)
    args = X.view(np.int32), rows, items
    groups = count_groups(n_rows, n_features)
    launch(kernels.space, compiled(_make_items), n_rows, *args, n_groups=groups)
    for columns in [items] if n_rows < SHORT_COLUMN else items:
        columns.sort()
    return items


def _make_items(X_bits: Array, rows: Array, items: Array) -> None:
    position = thread_index()
    if position >= len(rows):
        return
    for feature in range(group(), len(items), n_groups()):
        bits = X_bits[rows[position], feature]
        magnitude = bits & FLOAT32_MAGNITUDE
        code = -magnitude if bits < 0 else magnitude  # both zeros are 0
        if magnitude > FLOAT32_INFINITY:
            code = MISSING_CODE
        items[feature, position] = code * (1 << POSITION_BITS) + position
