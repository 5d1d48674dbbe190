"""Seeded data to time on, and how predictions are judged on its held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import log_loss

from gputree.arrays import Array, Space

HELD_OUT_ROWS = 20_000


@dataclass(frozen=True)
class Dataset:
    X: Array  # (rows, features)
    y: Array  # (rows,): values, or class numbers from 0
    X_test: Array
    y_test: np.ndarray  # always on the host
    n_classes: int = 0  # 0 for regression
    weights: Array | None = None  # (rows,)

    def head(self, n_rows: int) -> "Dataset":
        weights = None if self.weights is None else self.weights[:n_rows]
        return replace(self, X=self.X[:n_rows], y=self.y[:n_rows], weights=weights)

    def upload(self, space: Space) -> "Dataset":
        send = space.from_host
        weights = None if self.weights is None else send(self.weights)
        return replace(
            self, X=send(self.X), y=send(self.y), X_test=send(self.X_test), weights=weights
        )

    def loss(self, predicted: np.ndarray) -> float:
        """Held-out mean squared error of values, or log loss of probabilities."""
        if self.n_classes:
            shares = _probabilities(predicted)
            return float(log_loss(self.y_test, shares, labels=range(self.n_classes)))
        return float(np.mean((self.y_test.astype(np.float64) - predicted) ** 2))

    def score(self, predicted: np.ndarray) -> float:
        """Held-out R^2 of values, or the share of rows whose likeliest class is right."""
        if self.n_classes:
            return float(np.mean(_probabilities(predicted).argmax(axis=1) == self.y_test))
        return 1 - self.loss(predicted) / float(self.y_test.var(dtype=np.float64))


def _probabilities(predicted: np.ndarray) -> np.ndarray:
    """(rows, classes) float64. For two classes, some libraries give the second's column alone."""
    shares = predicted.astype(np.float64)
    if shares.ndim == 1:
        shares = np.column_stack([1 - shares, shares])
    return shares / shares.sum(axis=1, keepdims=True)


def friedman(n_rows: int, n_features: int, n_classes: int = 0) -> Dataset:
    """Friedman's first problem in float32: five uniform features matter, and the rest are noise.

    Classes are bands of the target with equal shares. With under five features, the terms of the
    target share them.
    """
    rng = np.random.default_rng(0)
    X = rng.random((HELD_OUT_ROWS + n_rows, n_features), np.float32)
    a, b, c, d, e = (X[:, column % n_features] for column in range(5))
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    y += rng.standard_normal(len(y), np.float32)
    if n_classes:
        edges = np.quantile(y[:HELD_OUT_ROWS], np.arange(1, n_classes) / n_classes)
        y = np.searchsorted(edges, y).astype(np.int32)
    train, test = slice(HELD_OUT_ROWS, None), slice(HELD_OUT_ROWS)
    return Dataset(X[train], y[train], X[test], y[test], n_classes)
