"""Categories as level numbers. Levels are known by their labels, never by a library's codes."""

import enum
import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.inputs.cells import Categories, Column, Times, time_of
from gputree.inputs.numbers import is_missing
from gputree.inputs.schema import MAX_LEVELS, Label
from gputree.inputs.times import time_text


def label_of(cell: Any) -> Label:
    """A text or a finite number, which is the same whichever type held the cell: 1.0 is 1."""
    if type(cell) is str or type(cell) is int:
        return cell
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, enum.Enum):
        return label_of(cell.value)
    if time := time_of(cell):
        return time_text(*time)
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, Real | Decimal) and math.isfinite(cell):
        whole: Any = math.floor(cell)
        if cell == whole:
            return whole
        if isinstance(cell, Decimal) and Decimal(repr(float(cell))) != cell:
            return f"{cell:f}".rstrip("0")  # it has more digits than a float keeps
        return float(str(cell)) if isinstance(cell, np.floating) else float(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell)


def labels_of(cells: list[Any]) -> list[Label | None]:
    """None where a cell stands for a missing value."""
    return [c if type(c) is str else None if is_missing(c) else label_of(c) for c in cells]


def as_categories(space: Space, column: Column) -> Categories:
    """Each distinct value as a level."""
    if isinstance(column, Categories):
        return column
    xp = space.xp
    if isinstance(column, Times):
        seconds, nanos = (_distinct(space, part, None) for part in column[1:3])
        width = len(nanos.cells)
        pairs = _distinct(space, seconds.codes * width + nanos.codes, column.missing)
        whole, rest = (list(map(int, part.cells)) for part in (seconds, nanos))
        times = (whole[pair // width] * 10**9 + rest[pair % width] for pair in pairs.cells)
        return pairs._replace(cells=[time_text(column.kind, time) for time in times])
    values, missing = column
    if space is HOST and values.dtype == object:
        cells = [cell for cell in dict.fromkeys(values.tolist()) if not is_missing(cell)]
        positions = {cell: at for at, cell in enumerate(cells)}
        return Categories(np.array([positions.get(cell, -1) for cell in values], int), cells)
    if values.dtype == xp.bool:
        codes = space.cast(values, xp.int64)
        return Categories(codes if missing is None else xp.where(missing, -1, codes), [False, True])
    if xp.isdtype(values.dtype, "real floating"):
        missing = xp.isnan(values) if missing is None else missing | xp.isnan(values)
        values = xp.where(missing, 0.0, values)
    return _distinct(space, values, missing)


def count_levels(space: Space, column: Categories) -> np.ndarray:
    """(cells,) on the host: the rows of each."""
    xp = space.xp
    counts = space.full(len(column.cells) + 1, 0, xp.int64)
    slots = space.cast(column.codes, xp.int64) + 1
    space.add_at(counts, slots, space.full(slots.shape[0], 1, xp.int64))
    return space.to_host(counts)[1:]


def without_spares(space: Space, column: Categories) -> Categories:
    """A few rows of a category dtype bring all its labels along. Drop those that no row has."""
    if space is not HOST or len(column.cells) <= len(column.codes):
        return column
    used, codes = np.unique(np.append(-1, column.codes), return_inverse=True)
    return column._replace(codes=codes[1:] - 1, cells=[column.cells[i] for i in used[1:]])


def choose_levels(cells: list[Any], is_ordered: bool, name: str) -> tuple[Label, ...]:
    """Unordered levels are sorted by label: numbers, then texts by code point."""
    levels = [label for label in dict.fromkeys(labels_of(cells)) if label is not None]
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"{name} has {len(levels):,} levels; the limit is {MAX_LEVELS:,}. Drop the column if "
            "it names rows or holds free text, or else group its rarest levels."
        )
    return tuple(levels if is_ordered else sorted(levels, key=lambda x: (type(x) is str, x)))


def look_up(space: Space, codes: Array, values: Any, dtype: Any) -> Array:
    """Each row's entry of `values`, which are on the host; NaN where its code is -1."""
    table = np.concatenate([[np.nan], values]).astype(dtype)
    return space.take(space.from_host(table), space.cast(codes, space.xp.int64) + 1)


def _distinct(space: Space, values: Array, missing: Array | None) -> Categories:
    xp = space.xp
    ordered = xp.sort(values, stable=False)
    is_first = space.full(values.shape[0], True, xp.bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    n_distinct = int(space.to_host(xp.count_nonzero(is_first)))
    distinct = space.take(ordered, space.flatnonzero(is_first, n_distinct))
    codes = space.cast(xp.searchsorted(distinct, values), xp.int64)
    cells = list(space.to_host(distinct))
    return Categories(codes if missing is None else xp.where(missing, -1, codes), cells)
