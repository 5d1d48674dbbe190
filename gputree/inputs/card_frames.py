"""cuDF frames. Rows stay on the card; only distinct labels and decimals visit the host."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_cudf

from gputree.arrays import Array, Space
from gputree.inputs import cells
from gputree.inputs.cells import Categories, Column, Numbers
from gputree.inputs.encoding import as_numbers, column_name
from gputree.inputs.frames import Frame, time_kind


def is_cudf(value: Any) -> bool:
    cudf = get_cudf()
    return cudf is not None and isinstance(value, cudf.DataFrame | cudf.Series)


def is_plain(value: Any) -> bool:
    """Whether a series or frame has only numbers and no nulls, so that an array can hold it."""
    parts = [value] if value.ndim == 1 else [value[name] for name in value.columns]
    return all(getattr(part.dtype, "kind", "O") in "biuf" and not part.hasnans for part in parts)


def columns(space: Space, frame: Frame, is_training: bool) -> Iterator[Column]:
    native = frame.to_native()
    for key, dtype in frame.schema.items():
        yield _read_series(space, native[key], dtype, column_name(key), is_training)


def _read_series(space: Space, series: Any, dtype: Any, name: str, is_training: bool) -> Column:
    def filled(part: Any, value: Any) -> Array:
        return space.adopt(part.fillna(value).to_cupy())

    if dtype.is_float():
        return Numbers(filled(series, np.nan))
    missing = space.adopt(series.isna().to_cupy())
    if dtype.is_integer() or dtype == nw.Boolean:
        return Numbers(filled(series, 0 if dtype.is_integer() else False), missing)
    if dtype in (nw.Datetime, nw.Duration):
        kind = time_kind(dtype)
        ticks = (series.dt.tz_convert(None) if kind == "instant" else series).astype("int64")
        return cells.from_ticks(kind, filled(ticks, 0), dtype.time_unit, missing)
    if dtype in (nw.Categorical, nw.Enum):
        codes = space.xp.where(missing, -1, filled(series.cat.codes.astype("int64"), 0))
        labels = series.dtype.categories.to_pandas().tolist()
        return Categories(codes, labels, "ordered" if dtype == nw.Enum else "nominal")
    if dtype not in (nw.String, nw.Decimal):
        raise TypeError(f"{name} holds {dtype}. Make it numbers, text or dates, or drop it.")
    codes, distinct = series.factorize()
    column = Categories(space.adopt(codes), distinct.to_arrow().to_pylist())
    return column if dtype == nw.String else as_numbers(space, column, name, is_training)
