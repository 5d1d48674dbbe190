"""Convert host values to floats without losing what tells them apart."""

from numbers import Number
from typing import Any

import numpy as np
from narwhals.dependencies import is_pyarrow_chunked_array, is_pyarrow_table

EXACT_INTEGERS = 2**53


def as_array(values: Any, name: str) -> np.ndarray:
    """A plain array. Masked cells become NaN."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        exact = values.dtype if values.dtype.kind == "f" else object
        return np.where(values.mask, np.nan, values.data.astype(exact))
    array = to_numpy(values, name)
    if isinstance(values, list | tuple) and array.dtype.kind == "f" and is_large(array):
        return np.asarray(values, object)  # NumPy may have rounded integers among the floats
    return array


def to_numpy(values: Any, name: str) -> np.ndarray:
    """As ``np.asarray``, which would give the nulls of a chunked Arrow dictionary some label."""
    if is_pyarrow_table(values):
        return np.column_stack([to_numpy(column, name) for column in values.columns])
    if is_pyarrow_chunked_array(values) and hasattr(values.type, "index_type"):
        values = values.cast(values.type.value_type)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: give every row the same length.") from error
    if array.ndim == 0 and not isinstance(array.item(), Number):
        remedy = "Call collect() on it." if hasattr(values, "collect") else "Pass the data itself."
        raise ValueError(
            f"{name} must be an array, a series or a data frame, not a {type(values).__name__}. "
            + remedy
        )
    return array


def is_missing(cell: Any) -> bool:
    """None, NaN, NaT, or pandas' NA, whose comparisons give no truth value."""
    differs = cell != cell
    return cell is None or differs is True or differs is np.True_ or type(cell).__name__ == "NAType"


def float_type(dtype: np.dtype[Any]) -> type:
    """float32 if it holds every value of `dtype`, else float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def to_floats(array: np.ndarray, dtype: type, name: str) -> np.ndarray:
    """`array` as native, aligned floats, copied only if it must be. None becomes NaN."""
    if array.dtype.kind == "c":
        raise complex_error(name)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}. Encode it as numbers.")
    try:
        return np.require(array, dtype, "A")
    except (TypeError, ValueError, OverflowError):
        floats = [_to_float(cell, index, name) for index, cell in np.ndenumerate(array)]
        return np.array(floats, dtype).reshape(array.shape)


def refuse_merges(column: np.ndarray, floats: np.ndarray, name: str) -> None:
    """Raise if different values of `column` have become the same one of `floats`."""
    if not may_round(column.dtype) or (column.dtype.kind in "iu" and not is_large(floats)):
        return
    order = np.argsort(floats)
    before, after = order[:-1], order[1:]
    is_tied = floats[before] == floats[after]
    before, after = column[before[is_tied]], column[after[is_tied]]
    for i in np.flatnonzero(before != after)[:1]:
        raise merge_error(name, before[i], after[i])


def complex_error(name: str) -> ValueError:
    return ValueError(f"Complex data not supported: pass the parts of {name} as real numbers.")


def merge_error(name: str, first: Any, second: Any) -> ValueError:
    return ValueError(
        f"{name} holds {first} and {second}, which float64 cannot tell apart. Subtract "
        "an offset from the column, or convert it to float64 yourself to accept the rounding."
    )


def may_round(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "O" or dtype.itemsize >= (16 if dtype.kind == "f" else 8)


def is_large(floats: np.ndarray) -> bool:
    greatest = np.fmax.reduce(floats, None, initial=0)
    return bool(max(greatest, -np.fmin.reduce(floats, None, initial=0)) >= EXACT_INTEGERS)


def _to_float(cell: Any, index: tuple[int, ...], name: str) -> float:
    try:
        return np.nan if is_missing(cell) else float(cell)
    except (TypeError, ValueError, OverflowError) as error:
        place = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(
            f"{name} must hold numbers, but has {cell!r:.60} in {place}: {error}. Replace it."
        ) from None
