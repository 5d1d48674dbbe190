"""Read X as a float32 or float64 matrix, and remember its columns for later calls."""

import warnings
from collections.abc import Iterator
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse

from gputree.arrays import HOST, Array, Space
from gputree.inputs import card_frames, encoding, frames, resident
from gputree.inputs.cells import Column, Numbers, from_array
from gputree.inputs.encoding import Choice, column_name
from gputree.inputs.numbers import as_array, float_type, may_round, refuse_merges, to_floats
from gputree.inputs.schema import MAX_FEATURES
from gputree.inputs.schema import Schema as Schema
from gputree.team import ALONE, Team

MAX_ROWS = 1 << 30
"""Node numbers are int32, and a tree has fewer than two nodes per row."""
MAX_DENSE_BYTES = 8 << 30
"""Sparse input is made dense, up to this size."""
FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def read_training_features(
    X: Any,
    home: Space = HOST,
    categorical_features: Any = "from_dtype",
    known: Schema | None = None,
    team: Team = ALONE,
) -> tuple[Array, Schema]:
    """X as a matrix in `home`, the space where it lives.

    A fit that goes on from an earlier one passes its schema as `known`. If the columns are the
    same, they keep their codings, which may gain levels.
    In a `team`, X is one member's rows, and the schema is of all.
    """
    table, names = as_table(X, home, is_training=True)
    n_features = table.shape[1]
    choice = _resolve_choice(categorical_features, names, n_features)
    is_same = known and (known.names, known.n_features) == (names, n_features)
    if not (known and is_same and choice.named <= known.coding_of.keys()):
        known = None
    is_plain = not (choice.named or (known and known.codings))
    matrix = _plain_matrix(table, home, is_training=True) if is_plain else None
    if all(team.gather(matrix is not None)):
        schema = known or Schema(n_features, names)
        if names and not known:
            schema = home.call(encoding.mark_empty, home, matrix, schema, team)
        return matrix, schema

    def convert() -> tuple[Array, Schema]:
        values, codings = [], []
        for i, column in enumerate(columns_of(table, home, is_training=True)):
            key = names[i] if names else i
            if known:
                coding = known.coding_of.get(i)
                column, coding = encoding.learn_more(home, column, coding, key, choice, team)
            else:
                column, coding = encoding.learn(home, column, i, key, choice, team)
            values.append(encoding.encode(home, column, coding, column_name(key), is_training=True))
            codings += [coding] if coding else []
        matrix, schema = encoding.stack(home, values), Schema(n_features, names, tuple(codings))
        return matrix, schema if known else encoding.mark_empty(home, matrix, schema, team)

    return home.call(convert)


def read_features(
    X: Any, schema: Schema, owner: str, home: Space = HOST, unseen: float = np.nan
) -> Array:
    """X for a fitted model. A frame's columns are matched by name, if both sides have names.

    A level that the schema lacks becomes `unseen`.
    """
    is_as_fitted = schema.names and schema.is_numeric and frames.has_columns(X, schema.names)
    if is_as_fitted and (matrix := frames.plain_matrix(X, is_training=False)) is not None:
        return matrix
    table, names = as_table(X, home, is_training=False)
    if names and schema.names and names != schema.names:
        table, names = frames.select(table, schema.names), schema.names
    if table.shape[1] != schema.n_features:
        raise ValueError(
            f"X has {table.shape[1]} features, but {owner} is expecting {schema.n_features} "
            "features as input. Pass the columns that it was fitted on."
        )
    if schema.names and not names:
        warnings.warn(
            f"X does not have valid feature names, but {owner} was fitted with feature names. "
            "Its columns are taken in the order of feature_names_in_.",
            stacklevel=4,
        )
    if schema.is_numeric and (matrix := _plain_matrix(table, home, False)) is not None:
        return matrix
    return home.call(_encoded, table, schema, names or schema.names, home, unseen)


def _encoded(
    table: Any, schema: Schema, names: tuple[str, ...] | None, home: Space, unseen: float
) -> Array:
    values = []
    for i, column in enumerate(columns_of(table, home, is_training=False)):
        coding, name = schema.coding_of.get(i), column_name(names[i] if names else i)
        values.append(encoding.encode(home, column, coding, name, is_training=False, unseen=unseen))
    return encoding.stack(home, values)


def as_table(X: Any, home: Space, is_training: bool) -> tuple[Any, tuple[str, ...] | None]:
    """A frame or a 2D array, and its columns' names."""
    names = None
    if type(X) is not np.ndarray and not home.holds(X):
        if (frame := frames.as_frame(X)) is not None:
            X, names = frame, frames.column_names(frame, is_training)
        elif scipy.sparse.issparse(X):
            X = _densify(X)
        else:
            array = as_array(X, "X")
            is_mixed = array.dtype.kind in "US"  # NumPy makes text of the numbers beside text
            X = np.asarray(X, object) if is_mixed else array
    _check_shape(X.shape, is_training)
    return X, names


def _plain_matrix(table: Any, home: Space, is_training: bool) -> Array | None:
    """The matrix of a table that holds only numbers. None if it must be read column by column."""
    if type(table) is not np.ndarray:
        if home.holds(table):
            return home.call(resident.to_matrix, home, table, is_training)
        table = frames.plain_matrix(table.to_native(), is_training)
        if table is None:
            return None
    if table.dtype in FLOATS and table.flags.aligned:
        return table
    if table.dtype.kind in "OUSTmM":
        return None
    matrix = to_floats(table, float_type(table.dtype), "X")
    if is_training and may_round(table.dtype):
        for i in range(table.shape[1]):
            refuse_merges(table[:, i], matrix[:, i], column_name(i))
    return matrix


def columns_of(table: Any, home: Space, is_training: bool) -> Iterator[Column]:
    if type(table) is np.ndarray:
        return (from_array(values, column_name(i)) for i, values in enumerate(table.T))
    if home.holds(table):
        return (Numbers(table[:, i]) for i in range(table.shape[1]))
    return frames.columns(table) if home is HOST else card_frames.columns(home, table, is_training)


def _resolve_choice(value: Any, names: tuple[str, ...] | None, n_features: int) -> Choice:
    """``categorical_features``: None, "from_dtype", a mask, or positions and names."""
    if value is None or isinstance(value, str):
        return Choice(frozenset(), from_dtype=value is not None, allows_text=value is not None)
    entries = list(value)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(entries)} entries, but X has "
                f"{n_features} features. Give one entry per feature."
            )
        return Choice(frozenset(compress(range(n_features), entries)))
    return Choice(frozenset(positions_of(entries, names, n_features, "categorical_features")))


def positions_of(
    keys: list[Any], names: tuple[str, ...] | None, n_features: int, parameter: str
) -> list[int]:
    """The features that a `parameter` gives by name or position."""
    known, positions = {name: i for i, name in enumerate(names or ())}, []
    for key in keys:
        if isinstance(key, str) and key not in known:
            hint = (
                f"Its columns are {list(known)!r:.500}"
                if names
                else "It has no names: give positions"
            )
            raise ValueError(f"X has no column {key!r}, which {parameter}= names. {hint}.")
        is_whole = isinstance(key, Integral) and not isinstance(key, bool)
        if not isinstance(key, str) and not (is_whole and -n_features <= key < n_features):
            raise ValueError(
                f"{parameter} must hold names, or positions below {n_features}. Got {key!r}."
            )
        positions.append(known[key] if isinstance(key, str) else int(key) % n_features)
    return positions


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
