"""The same table in each library, and what gputree reads from it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from gputree.inputs.features import read_features, read_training_features

HOLDERS = {
    "pandas": pd.DataFrame,
    "pandas, objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas, arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


def learned(X, categorical_features="from_dtype"):
    """The first column's values as a list with None for NaN, and its coding."""
    matrix, schema = read_training_features(X, categorical_features=categorical_features)
    return listed(matrix), schema.coding_of.get(0)


def reread(fitted_on, X, categorical_features="from_dtype"):
    _, schema = read_training_features(fitted_on, categorical_features=categorical_features)
    return listed(read_features(X, schema, "it"))


def listed(matrix):
    return [None if np.isnan(value) else value for value in matrix[:, 0].tolist()]


def shop(n_rows=300, seed=0):
    """A frame with a column of every kind, gaps in each, and a target that needs them all."""
    rng = np.random.default_rng(seed)
    city, grade, day = rng.integers([[6], [4], [700]], size=(3, n_rows))
    X = pd.DataFrame(
        {
            "city": np.array(["Oslo", "Lima", "Rome", "Baku", "Graz", "Pune"])[city],
            "grade": pd.Categorical.from_codes(grade, ["poor", "fair", "good", "best"], True),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "wait": pd.to_timedelta(rng.integers(600, size=n_rows), "min"),
            "rooms": pd.array(rng.integers(1, 6, n_rows), "Int32"),
            "lift": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "area": rng.normal(80, 20, n_rows).round(1),
        }
    )
    y = 4 * (city % 2) + grade + 3 * (day > 365) + rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < 0.05), y
