"""One column of X, free of the library that held it. Its arrays are where the column was."""

import datetime
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gputree.arrays import Array
from gputree.inputs.numbers import is_missing, to_floats

NANOS = 10**9
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": NANOS}
EPOCH = datetime.datetime(1970, 1, 1)


class Numbers(NamedTuple):
    values: Array  # (rows,) of any numeric dtype, or objects on the host
    missing: Array | None = None  # (rows,) bool, besides any NaN among the values


class Categories(NamedTuple):
    codes: Array  # (rows,) signed positions in `cells`, or -1 where missing
    cells: list[Any]  # some may occur in no row
    declared: str | None = None  # "nominal" or "ordered" if the dtype says so; None for text


class Times(NamedTuple):
    kind: str  # one of `TIME_KINDS`
    seconds: Array  # (rows,) int64, rounded down
    nanos: Array  # (rows,) int64: the rest
    missing: Array  # (rows,) bool


Column: TypeAlias = Numbers | Categories | Times


def from_array(values: np.ndarray, name: str) -> Column:
    """A column of any NumPy dtype."""
    if values.dtype.kind in "mM":
        return from_numpy_times(values, "duration" if values.dtype.kind == "m" else "datetime")
    if values.dtype.kind in "OUST":
        return from_cells(values.tolist(), name)
    return Numbers(values)


def from_numpy_times(values: np.ndarray, kind: str) -> Times:
    unit, count = np.datetime_data(values.dtype)
    if unit not in TICKS_PER_SECOND or count != 1:
        unit = "s" if np.can_cast(values.dtype, f"{values.dtype.kind}8[s]") else "ns"
        values = values.astype(f"{values.dtype.kind}8[{unit}]")
    missing = np.isnat(values)
    return from_ticks(kind, np.where(missing, 0, values.astype(np.int64)), unit, missing)


def from_ticks(kind: str, ticks: Array, unit: str, missing: Array) -> Times:
    rate = TICKS_PER_SECOND[unit]
    seconds = ticks // rate
    return Times(kind, seconds, (ticks - seconds * rate) * (NANOS // rate), missing)


def from_cells(cells: list[Any], name: str) -> Column:
    """Python objects: numbers, or times of one kind, or else labels."""
    types = set(map(type, cells))
    if all(map(_is_number, types)):
        return Numbers(np.fromiter(cells, object, len(cells)))
    try:
        positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:
        to_floats(np.fromiter(cells, object, len(cells)), np.float64, name)  # names the culprit
        raise
    codes = np.fromiter(map(positions.__getitem__, cells), np.int64, len(cells))
    is_gap = np.fromiter(map(is_missing, positions), bool, len(positions))
    present = [cell for cell, gap in zip(positions, is_gap, strict=True) if not gap]
    codes = np.where(is_gap, -1, np.cumsum(~is_gap) - 1)[codes]
    if present and all(map(_is_number, set(map(type, present)))):
        return Numbers(np.array([*present, np.nan], object)[codes])
    if present and all(map(time_of, present)):
        kinds, nanos = zip(*filter(None, map(time_of, present)), strict=True)
        if len(set(kinds)) > 1:
            raise ValueError(
                f"{name} mixes kinds of time, such as {present[kinds.index(min(kinds))]!r} and "
                f"{present[kinds.index(max(kinds))]!r}. Convert them all to one kind."
            )
        parts = np.array([divmod(each, NANOS) for each in (*nanos, 0)], np.int64)
        return Times(kinds[0], parts[codes, 0], parts[codes, 1], codes < 0)
    return Categories(codes, present)


def time_of(cell: Any) -> tuple[str, int] | None:
    """The kind and the nanoseconds of a date, time or duration. None for any other cell."""
    cell = getattr(cell, "start_time", cell)  # a pandas Period
    if isinstance(cell, np.datetime64 | np.timedelta64):
        times = from_array(np.array([cell]), "")
        assert isinstance(times, Times)
        return times.kind, int(times.seconds[0]) * NANOS + int(times.nanos[0])
    if isinstance(cell, datetime.timedelta):
        return "duration", _nanos(cell)
    if isinstance(cell, datetime.datetime):
        clock = _nanos(datetime.datetime.combine(cell.date(), cell.time()) - EPOCH)
        clock += getattr(cell, "nanosecond", 0)
        offset = cell.utcoffset()
        return ("datetime", clock) if offset is None else ("instant", clock - _nanos(offset))
    if isinstance(cell, datetime.date):
        return "datetime", _nanos(cell - EPOCH.date())
    if isinstance(cell, datetime.time):
        return "time", _nanos(datetime.datetime.combine(EPOCH, cell, None) - EPOCH)
    return None


def _nanos(span: datetime.timedelta) -> int:
    micros = (span.days * 86400 + span.seconds) * 10**6 + span.microseconds
    return micros * 1000 + getattr(span, "nanoseconds", 0)


def _is_number(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, Number | np.bool_)
