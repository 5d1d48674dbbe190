"""Dates, times and durations as seconds in float64, and back as text."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from gputree.arrays import Array, Space
from gputree.inputs.cells import NANOS, Times
from gputree.inputs.resident import first_true
from gputree.inputs.schema import MAX_ORIGIN, Coding
from gputree.team import Team

DAY = 86400 * NANOS
ROUND_STEPS = (DAY, 3600 * NANOS, 60 * NANOS, *(10**power for power in range(9, -1, -1)))


def choose_origin(space: Space, times: Times, team: Team) -> int:
    """Zero, where float64 still tells microseconds apart; for finer times, the middle second."""
    xp = space.xp
    if not any(team.gather(bool(space.to_host(xp.any(times.nanos % 1000 != 0))))):
        return 0
    seconds = xp.clip(times.seconds, -MAX_ORIGIN, MAX_ORIGIN)
    first = xp.min(xp.where(times.missing, MAX_ORIGIN, seconds))
    last = xp.max(xp.where(times.missing, -MAX_ORIGIN, seconds))
    ends = team.max(space.to_host(xp.stack([-first, last])))
    return int(ends[1] - ends[0]) // 2


def to_seconds(space: Space, times: Times, origin: int) -> Array:
    """(rows,) float64. The unit and the zone that a time came in have no part in the result."""
    xp = space.xp
    whole, nanos = space.cast(times.seconds - origin, xp.float64), times.nanos
    return xp.where(times.missing, xp.nan, whole + space.cast(nanos, xp.float64) / float(NANOS))


def refuse_merges(space: Space, times: Times, values: Array, name: str) -> None:
    """Raise if different times have become the same one of `values`."""
    xp = space.xp
    step = 1000 if not space.to_host(xp.any(times.nanos % 1000 != 0)) else 1
    if not space.to_host(xp.any(xp.abs(values) >= 2.0**52 * step / NANOS)):
        return
    order = xp.argsort(values, stable=False)
    values, seconds, nanos = (space.take(a, order) for a in (values, times.seconds, times.nanos))
    differs = (seconds[:-1] != seconds[1:]) | (nanos[:-1] != nanos[1:])
    is_merged = (values[:-1] == values[1:]) & differs
    if space.to_host(xp.any(is_merged)):
        at = first_true(space, is_merged)
        pair = zip(*(space.to_host(a[at : at + 2]).tolist() for a in (seconds, nanos)), strict=True)
        first, second = (time_text(times.kind, whole * NANOS + rest) for whole, rest in pair)
        raise ValueError(
            f"{name} holds {first} and {second}, which float64 cannot tell apart over the "
            "column's whole span. Round the column to a coarser unit, such as milliseconds."
        )


def roundest_between(coding: Coding, below: float, above: float) -> str:
    """The roundest time whose value lies in [below, above); of those, the nearest the middle."""
    middle = int(((Fraction(below) + Fraction(above)) / 2 + coding.origin) * NANOS)
    for nanos in _round_times(middle, is_date=coding.kind in ("datetime", "instant")):
        seconds, rest = divmod(nanos, NANOS)
        if below <= float(seconds - coding.origin) + rest / NANOS < above:
            return time_text(coding.kind, nanos)
    return value_text(coding, below)


def value_text(coding: Coding, value: float) -> str:
    return time_text(coding.kind, round((Fraction(value) + coding.origin) * NANOS))


def time_text(kind: str, nanos: int) -> str:
    """As in ISO 8601, without the parts at the end that are zero. Durations are like 2d 3h."""
    days, rest = divmod(abs(nanos) if kind == "duration" else nanos, DAY)
    minutes, rest = divmod(rest, 60 * NANOS)
    hours, minutes = divmod(minutes, 60)
    seconds = f"{rest // NANOS:02}.{rest % NANOS:09}".rstrip("0").rstrip(".")
    if kind == "duration":
        parts = [f"{n}{unit}" for n, unit in ((days, "d"), (hours, "h"), (minutes, "min")) if n]
        if rest or not parts:
            parts.append(seconds.removeprefix("0") + "s")
        text = " ".join(parts)
        return text if nanos >= 0 else f"-{text}" if len(parts) == 1 else f"-({text})"
    clock = f"{hours:02}:{minutes:02}" + (f":{seconds}" if rest else "")
    if kind == "time":
        return clock
    date = str(np.datetime64(days, "D"))
    if kind == "instant":
        return f"{date} {clock} UTC"
    return f"{date} {clock}" if nanos % DAY else date


def _round_times(middle: int, is_date: bool) -> Iterator[int]:
    """From coarse to fine, the round times on either side of `middle`, the nearer first."""
    pairs = [(middle // step * step, (middle // step + 1) * step) for step in ROUND_STEPS]
    for unit in "MY" if is_date else "":
        starts = np.datetime64(middle // DAY, "D").astype(f"M8[{unit}]") + np.arange(2)
        first, second = starts.astype("M8[D]").astype(np.int64).tolist()
        pairs.insert(0, (first * DAY, second * DAY))
    for pair in pairs:
        yield from sorted(pair, key=lambda nanos: abs(nanos - middle))
