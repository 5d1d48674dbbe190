"""Data frames of any library that narwhals knows."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from gputree.inputs import cells
from gputree.inputs.cells import Categories, Column, Numbers
from gputree.inputs.encoding import column_name

Frame: TypeAlias = "nw.DataFrame[Any]"


def as_frame(X: Any) -> "Frame | None":
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"X has duplicate column names; rename them. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a {type(X).__name__}: a query whose rows are not computed yet. Pass its result, "
            "such as X.collect()."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(frame: Frame) -> tuple[str, ...] | None:
    """As in scikit-learn, only text counts as a name."""
    names = tuple(frame.columns)
    n_named = sum(isinstance(name, str) for name in names)
    if 0 < n_named < len(names):
        raise TypeError(
            "X mixes text and other column names. Use X.columns = X.columns.astype(str)."
        )
    return tuple(map(str, names)) if n_named else None


def select(frame: Frame, names: tuple[str, ...]) -> Frame:
    present = set(frame.columns)
    if absent := [name for name in names if name not in present]:
        raise ValueError(f"X lacks columns that the model was fitted on: {absent}. Add them.")
    return frame[list(names)]


def columns(frame: Frame) -> Iterator[Column]:
    for series in frame.iter_columns():
        yield _read_series(series, column_name(series.name))


def _read_series(series: Any, name: str) -> Column:
    dtype, native, library = series.dtype, series.to_native(), series.implementation
    if library.is_pandas_like() and (native.dtype == object or dtype == nw.Unknown):
        return cells.from_array(np.asarray(native), name)
    if dtype.is_float():
        return Numbers(series.to_numpy())
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not series.null_count():
            return Numbers(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _categories(series)
    if dtype == nw.Date:
        series = series.cast(nw.Datetime("ms"))
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        is_zoned = dtype == nw.Datetime and dtype.time_zone is not None
        kind = "duration" if dtype == nw.Duration else "instant" if is_zoned else "datetime"
        return cells.from_numpy_times(series.to_numpy(), kind)
    return cells.from_cells(series.to_list(), name)


def _categories(series: Any) -> Categories:
    """narwhals has no call that numbers a column's labels, so each library is asked its own way."""
    native, library, is_text = series.to_native(), series.implementation, series.dtype == nw.String
    if library.is_polars():
        polars = library.to_native_namespace()
        is_ordered = series.dtype == nw.Enum
        if not is_ordered:
            native = native.cast(polars.Enum(native.drop_nulls().unique().cast(polars.String)))
        codes = native.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
        labels = native.dtype.categories.to_list()
    elif library.is_pyarrow() or hasattr(native.dtype, "pyarrow_dtype"):
        array = series.to_arrow().dictionary_encode()
        codes = array.indices.cast("int32").fill_null(-1).to_numpy()
        labels, is_ordered = array.dictionary.to_pylist(), array.type.ordered
    elif is_text:
        codes, distinct = native.factorize()
        labels, is_ordered = distinct.tolist(), False
    else:
        codes, labels = native.array.codes, native.dtype.categories.tolist()
        is_ordered = native.dtype.ordered
    return Categories(codes, labels, None if is_text else "ordered" if is_ordered else "nominal")
