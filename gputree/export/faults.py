"""What can be wrong with a stored model."""

from typing import Any

import numpy as np


class UnreadableError(ValueError):
    """Its message completes the sentence "The file is ..."."""


def newer(detail: str) -> UnreadableError:
    return UnreadableError(f"from a newer gputree: {detail}. Upgrade gputree to open it.")


def damaged(detail: str) -> UnreadableError:
    return UnreadableError(f"damaged: {detail}. Restore it from a copy, or save it again.")


def require(holds: Any, complaint: str) -> None:
    if not holds:
        raise damaged(complaint)


def is_within(value: Any, least: float, most: float) -> bool:
    return type(value) is int and least <= value <= most


def is_array(value: Any, dtype: Any, *shape: int | None) -> bool:
    """A length of None stands for any."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype == dtype
        and value.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True))
    )
