"""The range of each feature in training, beyond which trees are flat."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels import Kernels


def training_range(kernels: Kernels, X: Array, weights: Array | None) -> np.ndarray:
    """(2, features) float64: the least and greatest values among rows of positive weight."""
    space, xp, n_rows = kernels.space, kernels.space.xp, X.shape[0]
    n_used = n_rows if weights is None else int(space.to_host(xp.count_nonzero(weights)))
    if weights is None or n_used == n_rows:
        rows = xp.arange(n_rows, dtype=xp.int32, device=space.device)
    else:
        rows = space.cast(space.flatnonzero(weights > 0, n_used), xp.int32)
    # Whether a zero comes out as -0.0 would depend on the order of rows.
    return space.to_host(kernels.feature_ranges(X, rows)) + 0.0


def is_outside(bounds: np.ndarray, kernels: Kernels, X: Array) -> Array:
    low, high = map(kernels.space.from_host, bounds)
    values = kernels.space.cast(X, kernels.space.xp.float64)
    return (values < low) | (values > high)
