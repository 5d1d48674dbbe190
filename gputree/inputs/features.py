"""Read X as a float32 or float64 matrix, and remember its columns for later calls."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from gputree.arrays import HOST, Array, Space
from gputree.inputs import frames, resident
from gputree.inputs.numbers import as_array, float_type, may_round, refuse_merges, to_floats

MAX_ROWS = 1 << 30
"""Node numbers are int32, and a tree has fewer than two nodes per row."""
MAX_FEATURES = 1 << 24
MAX_DENSE_BYTES = 8 << 30
"""Sparse input is made dense, up to this size."""
FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    n_features: int
    names: tuple[str, ...] | None = None

    @property
    def nominal(self) -> tuple[int, ...]:
        """The features whose values number unordered levels, from 0."""
        return ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The names, or else x0, x1, ..."""
        return self.names or tuple(f"x{i}" for i in range(self.n_features))


def read_training_features(X: Any, home: Space = HOST) -> tuple[Array, Schema]:
    """X as a matrix in `home`, the space where it lives."""
    frame = frames.as_frame(X)
    if frame is None:
        matrix = _read_matrix(X, home, is_training=True)
        return matrix, Schema(matrix.shape[1])
    _check_shape(frame.shape, is_training=True)
    schema = Schema(frame.shape[1], frames.column_names(frame))
    return frames.to_matrix(frame, is_training=True), schema


def read_features(X: Any, schema: Schema, owner: str, home: Space = HOST) -> Array:
    """X for a fitted model. A frame's columns are matched by name, if both sides have names."""
    frame = None if type(X) is np.ndarray else frames.as_frame(X)
    is_named = frame is not None and frames.column_names(frame) is not None
    if frame is None:
        matrix = _read_matrix(X, home, is_training=False)
    else:
        frame = frames.select(frame, schema.names) if is_named and schema.names else frame
        matrix = frames.to_matrix(frame, is_training=False)
    if matrix.shape[1] != schema.n_features:
        raise ValueError(
            f"X has {matrix.shape[1]} features, but {owner} is expecting {schema.n_features} "
            "features as input. Pass the columns that it was fitted on."
        )
    if schema.names and not is_named:
        warnings.warn(
            f"X does not have valid feature names, but {owner} was fitted with feature names. "
            "Its columns are taken in the order of feature_names_in_.",
            stacklevel=4,
        )
    return matrix


def _read_matrix(X: Any, home: Space, is_training: bool) -> Array:
    if home is not HOST:
        _check_shape(X.shape, is_training)
        return home.call(resident.to_matrix, home, X, is_training)
    if type(X) is not np.ndarray:
        X = _densify(X) if scipy.sparse.issparse(X) else as_array(X, "X")
    _check_shape(X.shape, is_training)
    if X.dtype in FLOATS and X.flags.aligned:
        return X
    matrix = to_floats(X, float_type(X.dtype), "X")
    if is_training and may_round(X.dtype):
        for i in range(X.shape[1]):
            refuse_merges(X[:, i], matrix[:, i], f"Column {i} of X")
    return matrix


def _densify(X: Any) -> np.ndarray:
    size = np.prod(X.shape, dtype=float) * np.dtype(float_type(X.dtype)).itemsize
    if size > MAX_DENSE_BYTES:
        raise ValueError(
            f"X is sparse, and gputree needs it dense: {size / 2**30:,.1f} GiB for shape "
            f"{X.shape}, past the limit of {MAX_DENSE_BYTES >> 30} GiB. Select fewer columns or "
            "rows, or pass X.toarray() if you have the memory."
        )
    return X.toarray()


def _check_shape(shape: tuple[int, ...], is_training: bool) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2D, rows by features, but has shape {shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row."
        )
    if not is_training:
        return
    limits = ("sample(s)", MAX_ROWS), ("feature(s)", MAX_FEATURES)
    for size, (noun, limit) in zip(shape, limits, strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {noun} (shape={shape}) while a minimum of 1 is required.")
        if size > limit:
            raise ValueError(f"X has {size:,} {noun}; the limit is {limit:,}. Fit on fewer.")
