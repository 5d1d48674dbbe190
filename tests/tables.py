"""Seeded data that several test files share."""

import numpy as np


def column(values, dtype=None):
    return np.array(values, dtype).reshape(-1, 1)


def mixed_table(n_rows, seed=0, dtype=np.float64, n_outputs=1):
    """X and y. X has continuous, few-valued, partly missing and constant columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    X[:, 1] = rng.integers(-2, 3, n_rows)
    X[:, 2] = X[:, 2].round(1)
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, 3] > 0)
    y = signal[:, None] * np.arange(1, n_outputs + 1) + rng.normal(size=(n_rows, n_outputs))
    X[:, 2:4][rng.random((n_rows, 2)) < 0.15] = np.nan
    X[:, 4] = 7
    return X.astype(dtype), y[:, 0] if n_outputs == 1 else y


def weights_of(kind, n_rows, seed=0):
    """None, or "whole" or "fractional" weights, some of which are 0."""
    if kind is None:
        return None
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 5, n_rows).astype(float)
    return counts if kind == "whole" else counts * rng.lognormal(size=n_rows)
