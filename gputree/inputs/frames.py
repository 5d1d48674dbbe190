"""Data frames of any library that narwhals knows."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe, is_pyarrow_table

from gputree.inputs import cells
from gputree.inputs.cells import Categories, Column, Numbers
from gputree.inputs.encoding import column_name
from gputree.inputs.numbers import float_type, is_large, may_round

Frame: TypeAlias = "nw.DataFrame[Any]"

POLARS_NUMBERS = {"Float32", "Float64", "Int64"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32)
}
"""Polars joins any of these in a dtype that float64 holds as well as it holds each."""
ARROW_NUMBERS = {"float", "double"} | {
    f"{s}int{bits}" for s in ("", "u") for bits in (8, 16, 32, 64)
}
FEW_ROWS = 64
"""So few are read before a library's hash table is built, or its threads have woken."""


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


def series_as_frame(x: Any) -> Any:
    """A series as its library's frame of one column. Anything else is left as it is."""
    series = nw.from_native(x, series_only=True, pass_through=True)
    return series.alias("x").to_frame().to_native() if isinstance(series, nw.Series) else x


def column_names(frame: Frame, is_training: bool) -> tuple[str, ...] | None:
    """As in scikit-learn, only text counts as a name. After training, others may stand beside."""
    names = tuple(frame.columns)
    n_named = sum(isinstance(name, str) for name in names)
    if is_training and 0 < n_named < len(names):
        raise TypeError(
            "X mixes text and other column names. Use X.columns = X.columns.astype(str)."
        )
    return tuple(map(str, names)) if n_named else None


def select(frame: Frame, names: tuple[str, ...]) -> Frame:
    present = set(frame.columns)
    if absent := [name for name in names if name not in present]:
        raise ValueError(f"X lacks columns that the model was fitted on: {absent}. Add them.")
    return frame[list(names)]


def has_columns(X: Any, names: tuple[str, ...]) -> bool:
    """Whether X is a host frame of just these columns. Wrapping it costs more than a prediction."""
    if is_pandas_dataframe(X):
        return tuple(X.columns.tolist()) == names
    if is_polars_dataframe(X):
        return tuple(X.columns) == names
    return is_pyarrow_table(X) and tuple(X.schema.names) == names


def plain_matrix(native: Any, is_training: bool) -> np.ndarray | None:
    """A frame of plain numbers in one call, and without a copy where its layout allows.

    None if it must be read column by column.
    """
    if is_pandas_dataframe(native):
        dtypes = set(native.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return None
        if is_training and dtypes & ({np.dtype(np.longdouble), np.dtype(bool)} - {np.dtype(float)}):
            return None
        is_wide = is_training and any(map(may_round, dtypes - {np.dtype(float)}))
        matrix = native.to_numpy(float_type(np.result_type(*dtypes)))
    elif is_polars_dataframe(native):
        dtypes = set(map(str, set(native.dtypes)))
        if not dtypes <= POLARS_NUMBERS:
            return None
        is_wide = "Int64" in dtypes
        matrix = native.to_numpy(order="c" if len(native) <= FEW_ROWS else "fortran")
        matrix = matrix.astype(float_type(matrix.dtype), copy=False)
    elif is_pyarrow_table(native):
        dtypes = set(map(str, native.schema.types))
        if not dtypes <= ARROW_NUMBERS:
            return None
        is_wide, parts = bool(dtypes & {"int64", "uint64"}), [c.to_numpy() for c in native.columns]
        dtype = float_type(np.result_type(*{part.dtype for part in parts}))
        matrix = np.concatenate(parts, dtype=dtype).reshape(len(parts), -1).T
    else:
        return None
    return None if is_training and is_wide and is_large(matrix) else matrix  # some may have merged


def columns(frame: Frame) -> Iterator[Column]:
    if not frame.implementation.is_pandas():
        return (_read_series(series, column_name(series.name)) for series in frame.iter_columns())
    return (_read_pandas(series, column_name(key)) for key, series in frame.to_native().items())


def time_kind(dtype: Any) -> str:
    if dtype == nw.Duration:
        return "duration"
    return "instant" if getattr(dtype, "time_zone", None) else "datetime"


def _read_pandas(native: Any, name: str) -> Column:
    """NumPy's dtypes need no narwhals, which would judge objects by the first few."""
    if isinstance(native.dtype, np.dtype):
        return cells.from_array(native.to_numpy(), name)
    if native.dtype.type is str and len(native) <= FEW_ROWS:
        return cells.from_cells(native.tolist(), name)
    return _read_series(nw.from_native(native, series_only=True), name)


def _read_series(series: Any, name: str) -> Column:
    dtype, native, library = series.dtype, series.to_native(), series.implementation
    if library.is_pandas_like() and dtype in (nw.Object, nw.Unknown):  # sparse columns, for one
        return cells.from_array(np.asarray(native), name)
    if dtype.is_float():
        return Numbers(series.to_numpy())
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not series.null_count():
            return Numbers(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())
    if dtype == nw.String and len(series) <= FEW_ROWS:
        return cells.from_cells(series.to_list(), name)
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _categories(series)
    if dtype == nw.Time:  # Python's times would lose the nanoseconds
        nanos = native if library.is_polars() else series.to_arrow().cast("time64[ns]")
        ticks = nanos.cast(int if library.is_polars() else "int64").fill_null(0).to_numpy()
        return cells.from_ticks("time", ticks, "ns", series.is_null().to_numpy())
    if dtype == nw.Date:
        series = series.cast(nw.Datetime("ms"))
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return cells.from_numpy_times(series.to_numpy(), time_kind(dtype))
    return cells.from_cells(series.to_list(), name)


def _categories(series: Any) -> Categories:
    """narwhals has no call that numbers a column's labels, so each library is asked its own way."""
    native, library, is_text = series.to_native(), series.implementation, series.dtype == nw.String
    if library.is_polars():
        polars = library.to_native_namespace()
        if series.dtype != nw.Enum:
            native = native.cast(polars.Enum(native.drop_nulls().unique().cast(polars.String)))
        codes = native.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
        # An Enum is how Polars declares any fixed set of labels, so its order may mean nothing.
        labels, is_ordered = native.dtype.categories.to_list(), False
    elif library.is_pyarrow() or hasattr(native.dtype, "pyarrow_dtype"):
        array = series.to_arrow().dictionary_encode()
        codes = array.indices.cast("int32").fill_null(-1).to_numpy()
        labels, is_ordered = array.dictionary.to_pylist(), array.type.ordered
    elif is_text:
        codes, distinct = native.factorize()
        labels, is_ordered = distinct.tolist(), False
    else:
        codes, known, is_ordered = native.array.codes, native.dtype.categories, native.dtype.ordered
        labels = list(known.to_numpy()) if known.dtype == np.float32 else known.tolist()
    return Categories(codes, labels, None if is_text else "ordered" if is_ordered else "nominal")
