"""Changes to a data set that should not slow a fit much."""

from dataclasses import replace

import numpy as np

from gputree.cli.bench.data import Dataset


def weighted(data: Dataset) -> Dataset:
    """Fractional weights from 0.5 to 2."""
    return replace(data, weights=np.random.default_rng(1).uniform(0.5, 2, len(data.y)))


def with_nan(data: Dataset) -> Dataset:
    """A tenth of the cells are missing, in every column."""
    rng = np.random.default_rng(2)
    X, X_test = (
        np.where(rng.random(part.shape, np.float32) < 0.1, np.float32("nan"), part)
        for part in (data.X, data.X_test)
    )
    return replace(data, X=X, X_test=X_test)


def in_float64(data: Dataset) -> Dataset:
    """The low bits are filled, since a widened float32 could be narrowed again for free."""
    X = data.X + np.random.default_rng(3).random(data.X.shape) * 2.0**-24
    return replace(data, X=X, y=data.y.astype(np.float64), X_test=data.X_test.astype(np.float64))
