"""Look up each value's bin."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Bins


def encode(kernels: Kernels, X: Array, rows: Array, high: np.ndarray, n_bins: np.ndarray) -> Bins:
    space, xp = kernels.space, kernels.space.xp
    by_feature = space.empty((X.shape[1], rows.shape[0]), xp.uint8)
    edges = space.from_host(np.where(np.isnan(high), np.inf, high))
    for feature, missing in enumerate(n_bins.tolist()):
        column = space.cast(space.take(X[:, feature], rows), xp.float64)
        found = xp.searchsorted(edges[feature, :], column)
        by_feature[feature, :] = space.cast(xp.where(xp.isnan(column), missing, found), xp.uint8)
    by_row = space.empty((rows.shape[0], X.shape[1]), xp.uint8)
    by_row[...] = xp.matrix_transpose(by_feature)
    return Bins(by_row, by_feature, space.from_host(n_bins), high.shape[1])
