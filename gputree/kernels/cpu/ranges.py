"""Each feature's least and greatest value, in one pass that follows the memory layout of X."""

from itertools import pairwise

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at, select
from gputree.kernels.cpu.threads import Threaded

TILE_CELLS = 256
"""Adjacent rows are read as one of about this length, so that narrow tables fill vector lanes."""


def feature_ranges(kernels: Threaded, X: Array, rows: Array) -> Array:
    n_features, is_whole = X.shape[1], len(rows) == len(X)
    found: list[Array] = []

    def reduce(first: int, last: int) -> None:
        if is_whole and X.flags.f_contiguous:
            found.extend(ends.reduce(X[first:last]) for ends in (np.fmin, np.fmax))
            return
        if is_whole and X.flags.c_contiguous:
            n_joined = -(-TILE_CELLS // n_features)
            n_long = (last - first) // n_joined
            stop = first + n_long * n_joined
            long_rows = X[first:stop].reshape(n_long, n_joined * n_features)
            scan(long_rows, np.arange(n_long, dtype=np.int32))
            first = stop
        scan(X, rows[first:last])

    def scan(table: Array, chosen: Array) -> None:
        ends = np.full((2, table.shape[1]), np.nan, X.dtype)
        compiled(_widen)(table, chosen, *ends)
        found.append(ends.reshape(-1, n_features))

    # A cell costs a fraction of what it does in other kernels, so threads pay off later.
    bounds = kernels.ranges(len(rows), len(rows) * n_features // 512)
    kernels.run(reduce, list(pairwise(bounds.tolist())))
    ends = np.vstack(found).astype(np.float64)
    return np.stack([np.fmin.reduce(ends, initial=np.inf), np.fmax.reduce(ends, initial=-np.inf)])


def _widen(X: Array, rows: Array, low: Array, high: Array) -> None:
    """Bounds start as NaN, and stay so until a value is seen."""
    for row in rows:
        for feature in range(at(X.shape[1])):
            value, least, greatest = X[at(row), feature], low[feature], high[feature]
            low[feature] = select((value < least) | (least != least), value, least)
            high[feature] = select((value > greatest) | (greatest != greatest), value, greatest)
