"""Tables of odd shapes, and the containers that users hold them in."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl

from gputree.cli.bench.data import Dataset, friedman


def changed(data: Dataset, change: Callable[[np.ndarray], object]) -> Dataset:
    return replace(data, X=change(data.X), X_test=change(data.X_test))


def columns(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[int], Dataset]:
    return lambda n_rows: changed(friedman(n_rows, 20), lambda X: change(X).astype(np.float32))


def mostly_missing(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(X.shape) < 0.9, np.nan, X)


def sorted_rows(n_rows: int) -> Dataset:
    """Every column rises with the row number, as in a log of running totals."""
    data = friedman(n_rows, 20)
    X, X_test = (np.sort(X, axis=0) for X in (data.X, data.X_test))
    y, y_test = data.y + 50 * X[:, 0], data.y_test + 50 * X_test[:, 0]
    return Dataset(X, y, X_test, y_test)


def many_outputs(n_rows: int) -> Dataset:
    data = friedman(n_rows, 20)
    y, y_test = data.y[:, None] + 10 * data.X, data.y_test[:, None] + 10 * data.X_test
    return replace(data, y=y, y_test=y_test)


def many_levels(n_rows: int) -> Dataset:
    """A category column of 10,000 levels, each with an effect, beside five numbers."""
    data, rng = friedman(n_rows, 5), np.random.default_rng(1)
    effect, names = 3 * rng.normal(size=10_000), [f"shop {i}" for i in range(10_000)]

    def with_levels(X: np.ndarray, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        codes = rng.integers(0, len(names), len(X))
        return named(X).assign(shop=pd.Categorical.from_codes(codes, names)), y + effect[codes]

    return Dataset(*with_levels(data.X, data.y), *with_levels(data.X_test, data.y_test))


def unbalanced(n_rows: int) -> Dataset:
    """300 rare flags, each with an effect of its own: every split peels a few rows off."""
    data = changed(friedman(n_rows, 300), lambda X: (X < 0.003).astype(np.float32))
    effect = 0.97 ** np.arange(300)
    return replace(data, y=data.X @ effect, y_test=data.X_test @ effect)


SHAPES: dict[str, tuple[int, Callable[[int], Dataset]]] = {
    "10 features": (200, lambda n_rows: friedman(n_rows, 10)),
    "2 features": (5_000_000, lambda n_rows: friedman(n_rows, 2)),
    "5,000 features": (2_000, lambda n_rows: friedman(n_rows, 5_000)),
    "binary columns": (100_000, columns(lambda X: X < 0.5)),
    "5-valued columns": (100_000, columns(lambda X: np.floor(5 * X))),
    "15 of 20 columns constant": (100_000, columns(lambda X: X * (np.arange(20) < 5))),
    "sorted columns": (100_000, sorted_rows),
    "heavy-tailed columns": (100_000, columns(lambda X: np.tan(np.pi * (X - 0.5)) ** 3)),
    "90% missing": (100_000, columns(mostly_missing)),
    "50 classes": (50_000, lambda n_rows: friedman(n_rows, 20, 50)),
    "20 outputs": (50_000, many_outputs),
    "10,000 levels": (200_000, many_levels),
    "unbalanced trees": (10_000, unbalanced),
}
"""Rows, and what makes a table of them."""


def named(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


CONTAINERS: dict[str, Callable[[np.ndarray], object]] = {
    "C float32": np.ascontiguousarray,
    "Fortran float32": np.asfortranarray,
    "C float64": lambda X: X.astype(np.float64) * 1.1,  # no longer exact in float32
    "int64": lambda X: (X * 100_000).astype(np.int64),
    "pandas": lambda X: named(X.astype(np.float64) * 1.1),
    "Polars": lambda X: pl.DataFrame(X.astype(np.float64) * 1.1),
}
