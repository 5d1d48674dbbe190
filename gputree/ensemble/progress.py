"""Show how far a long fit has come."""

import sys
from typing import Any

from tqdm import tqdm

QUIET_SECONDS = 2.0
"""A fit that ends sooner shows nothing, unless asked to."""


def progress_bar(verbose: int | None, total: int, done: int, unit: str) -> Any:
    """A tqdm bar on standard error. `verbose=None` shows it on a terminal or in a notebook only."""
    if verbose is not None:
        return tqdm(total=total, initial=done, unit=unit, disable=not verbose)
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    hide = False if in_notebook else None  # None: unless the stream is a terminal
    return tqdm(total=total, initial=done, unit=unit, disable=hide, delay=QUIET_SECONDS)
