"""Check command-line values at once, so that no mistake waits for the end of a long run."""

import os
import re
from argparse import ArgumentTypeError
from pathlib import Path

LEAST_ROWS = 100
MOST = 2**31 - 1


def count(text: str) -> int:
    """A positive whole number, which may be written like 200k or 2M."""
    digits = text.replace(",", "").replace("_", "")
    factor = {"k": 10**3, "m": 10**6}.get(digits[-1:].lower(), 1)
    digits = digits if factor == 1 else digits[:-1]
    if not digits.isdecimal() or int(digits) == 0:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number, such as 20 or 200k")
    if int(digits) * factor > MOST:
        raise ArgumentTypeError(f"{text!r} is too large: the most is {MOST:,}")
    return int(digits) * factor


def rows(text: str) -> int:
    if count(text) < LEAST_ROWS:
        raise ArgumentTypeError(f"{text!r} is too few to time: the least is {LEAST_ROWS}")
    return count(text)


def classes(text: str) -> int:
    if not text.isdecimal() or not 2 <= int(text) <= LEAST_ROWS:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 2 to {LEAST_ROWS}")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def depth(text: str) -> int | None:
    if text.lower() == "none":
        return None
    if not text.isdecimal() or not 0 < int(text) <= 10_000:
        raise ArgumentTypeError(f"{text!r} is neither a whole number from 1 to 10000 nor 'none'")
    return int(text)


def output_file(text: str) -> Path:
    file = Path(text).expanduser()
    if file.is_dir():
        raise ArgumentTypeError(f"{text!r} is a folder: name a file in it")
    if not file.parent.is_dir():
        raise ArgumentTypeError(f"the folder {str(file.parent)!r} does not exist")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise ArgumentTypeError(f"{text!r} is not writable")
    return file


def plot_file(text: str) -> Path:
    file = output_file(text)
    if file.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ArgumentTypeError(f"{text!r} must end in .png, .svg or .pdf")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ArgumentTypeError("a plot needs Matplotlib: pip install matplotlib") from None
    return file
