"""Data frames of any library that narwhals knows."""

from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from gputree.inputs.numbers import float_type, refuse_merges, to_floats

Frame: TypeAlias = "nw.DataFrame[Any]"


def as_frame(X: Any) -> "Frame | None":
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"X has duplicate column names; rename them. {error}") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(frame: Frame) -> tuple[str, ...] | None:
    """As in scikit-learn, only text counts as a name."""
    names = tuple(frame.columns)
    n_named = sum(isinstance(name, str) for name in names)
    if 0 < n_named < len(names):
        raise TypeError(
            "X mixes text and other column names. Use X.columns = X.columns.astype(str)."
        )
    return names if n_named else None


def select(frame: Frame, names: tuple[str, ...]) -> Frame:
    present = set(frame.columns)
    if absent := [name for name in names if name not in present]:
        raise ValueError(f"X lacks columns that the model was fitted on: {absent}. Add them.")
    return frame[list(names)]


def to_matrix(frame: Frame, is_training: bool) -> np.ndarray:
    columns = [_numbers(column) for column in frame.iter_columns()]
    is_single = all(float_type(column.dtype) is np.float32 for column in columns)
    matrix = np.empty(frame.shape, np.float32 if is_single else np.float64, order="F")
    for i, (name, column) in enumerate(zip(frame.columns, columns, strict=True)):
        label = f"Column {name!r} of X"
        matrix[:, i] = to_floats(column, matrix.dtype.type, label)
        if is_training:
            refuse_merges(column, matrix[:, i], label)
    return matrix


def _numbers(column: Any) -> np.ndarray:
    if not (column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Object)):
        raise ValueError(
            f"Column {column.name!r} of X must hold numbers, not {column.dtype}. Encode it as "
            "numbers, or drop it."
        )
    if column.dtype.is_float() or not column.null_count():
        return column.to_numpy()
    is_null = column.is_null().to_numpy()
    cells = np.full(len(column), None, object)
    cells[~is_null] = column.drop_nulls().to_numpy()
    return cells
