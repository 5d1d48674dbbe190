"""Tell text that names categories from numbers and dates that a file reader failed to parse."""

import re
from typing import Any

import numpy as np

from gputree.inputs.cells import time_of

_SIGN = r"[-+\u2212(<>~']?\s?"
_CURRENCY = r"([$\u20ac\u00a3\u00a5\u20b9]|usd|eur|gbp|chf|jpy)"
_DIGITS = r"(\d{1,3}([\s,.'_\u2019]\d{2,3})*[\s,.'_\u2019]\d{3}|\d+)([.,]\d*)?|[.,]\d+"
NUMBER = re.compile(
    rf"{_SIGN}{_CURRENCY}?\s?-?({_DIGITS})(e[-+]?\d+)?\s?(%|{_CURRENCY})?[-)]?", re.IGNORECASE
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = (
    r"\d{4}([-/]|\. ?)\d\d?([-/]|\. ?)\d\d?\.?|\d\d?([-/]|\. ?)\d\d?([-/]|\. ?)(\d\d){1,2}"
    r"|\d{4}[-/](0[1-9]|1[0-2])"
    rf"|(\d\d?(st|nd|rd|th)?[-./ ]+)?{_MONTH}[-/ ](\d\d?(st|nd|rd|th)?,? )?(\d\d){{1,2}}"
)
_ZONE = r"(z|utc|[a-z]{2,3}t)?\s?([-+]\d\d(:?\d\d)?)?"
_CLOCK = rf"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?{_ZONE}"
DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(({_DAY})([t,: ]+{_CLOCK})?"
    rf"|{_MONTH} +\d\d? {_CLOCK} \d{{4}})|(-?\d+ days?,? \+?)?{_CLOCK}|\d{{8}}t\d{{4,6}}z?",
    re.IGNORECASE,
)
LONGEST = 64
"""No number or date is written with more characters."""
PLACEHOLDERS = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none"}


def refuse_accidents(cells: list[Any], counts: np.ndarray, name: str, key: str | int) -> None:
    """Raise if most rows, or most distinct `cells`, read as numbers or dates.

    Cells like "n/a" count for neither side. `key` is what `categorical_features` calls the column.
    """
    readings = np.array([_reading(cell) for cell in cells])
    is_value, is_word = np.isin(readings, ("numbers", "dates")), readings == "words"
    if is_value.sum() <= is_word.sum() and counts[is_value].sum() <= counts[is_word].sum():
        return
    kind = max(("numbers", "dates"), key=lambda kind: counts[readings == kind].sum())
    values = [cells[i] for i in np.flatnonzero(readings == kind)[:1000]]
    example = next((cell for cell in values if not str(cell).isdecimal()), values[0])
    strays = [cells[i] for i in np.flatnonzero(~is_value)[:1]]
    beside = f", beside {strays[0]!r:.60}" if strays else ""
    raise ValueError(
        f"{name} is text, but most of its cells look like {kind}, such as {example!r}{beside}. "
        f"Either convert it to {kind} (check the decimal mark, date format and marks for missing "
        "values that the file was read with), or, if these are labels, pass "
        f"categorical_features=[{key!r}]."
    )


def _reading(cell: Any) -> str:
    text = str(cell).strip()
    if text.lower() in PLACEHOLDERS:
        return "missing"
    if len(text) > LONGEST:
        return "words"
    if DATE.fullmatch(text) or (type(cell) is not str and time_of(cell)):
        return "dates"
    return "numbers" if NUMBER.fullmatch(text) else "words"
