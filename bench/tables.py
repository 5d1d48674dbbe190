"""Real tables: a folder of Parquet files, and an index.json with each one's target and task."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.sheet import Sheet
from gputree.cli.bench.data import Dataset

HELD_OUT_SHARE = 0.2


def real_tables(sheet: Sheet) -> Iterator[tuple[str, Dataset]]:
    """Each table in float32, shuffled and split. Text becomes the rank of its label, or NaN."""
    folder = sheet.options.data
    if folder is None:
        sheet.note("Left out: real tables, which need --data FOLDER.")
        return
    for name, facts in json.loads((folder / "index.json").read_text()).items():
        frame = pd.read_parquet(folder / f"{name}.parquet")
        y = _numbers(frame.pop(facts["target"]))
        X = np.column_stack([_numbers(frame[column]) for column in frame]).astype(np.float32)
        n_classes = 0
        if facts["task"] == "classification":
            labels, y = np.unique(y, return_inverse=True)
            n_classes = len(labels)
        order = np.random.default_rng(0).permutation(len(y))
        test, train = np.split(order, [int(HELD_OUT_SHARE * len(y))])
        yield name, Dataset(X[train], y[train], X[test], y[test], n_classes)


def _numbers(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, _ = pd.factorize(column, sort=True)
    return np.where(codes < 0, np.nan, codes)


def resampled(data: Dataset, n_rows: int) -> Dataset:
    """Training rows drawn with replacement and left as they are, so that values still repeat."""
    drawn = np.random.default_rng(0).integers(len(data.y), size=n_rows)
    return replace(data, X=data.X[drawn], y=data.y[drawn])


def as_regression(data: Dataset) -> Dataset:
    """With class numbers as the target's values."""
    return replace(data, y=data.y.astype(np.float64), n_classes=0)
