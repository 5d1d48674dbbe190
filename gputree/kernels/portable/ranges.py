"""Each feature's least and greatest value."""

import math

from gputree.arrays import Array
from gputree.kernels.interface import Kernels


def feature_ranges(kernels: Kernels, X: Array, rows: Array) -> Array:
    space, xp = kernels.space, kernels.space.xp
    low, high = (space.full(X.shape[1], bound, xp.float64) for bound in (math.inf, -math.inf))
    n_rows, size = rows.shape[0], max(1, space.tile_cells // X.shape[1])
    features = space.arange(X.shape[1])[:, None]
    for first in range(0, n_rows, size):
        tile = space.cast(X[rows[None, first : min(first + size, n_rows)], features], xp.float64)
        is_missing = xp.isnan(tile)
        low = xp.minimum(low, xp.min(xp.where(is_missing, math.inf, tile), axis=1))
        high = xp.maximum(high, xp.max(xp.where(is_missing, -math.inf, tile), axis=1))
    return xp.stack([low, high])
