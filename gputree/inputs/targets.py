"""Read regression targets and sample weights."""

from typing import Any

import numpy as np
import scipy.sparse

from gputree.arrays import Array
from gputree.inputs.numbers import as_array, to_floats

MAX_TARGET = 1e300
MAX_WEIGHT = 1e290
"""So that the weights of all rows can be summed."""


def read_targets(y: Any, n_rows: int) -> Array:
    """(rows, outputs) float64, C-contiguous."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if scipy.sparse.issparse(y):
        raise TypeError("y must be dense: pass y.toarray().")
    targets = to_floats(as_array(y, "y"), np.float64, "y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), not {targets.shape}.")
    _check_length(targets, n_rows, "y")
    _check_range(targets, -MAX_TARGET, MAX_TARGET, "y")
    return np.ascontiguousarray(targets.reshape(n_rows, -1))


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """(rows,) float64, C-contiguous. A single number is every row's weight."""
    if sample_weight is None:
        return None
    weights = to_floats(as_array(sample_weight, "sample_weight"), np.float64, "sample_weight")
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must have shape (rows,), not {weights.shape}.")
    weights = np.full(n_rows, weights) if weights.ndim == 0 else np.ascontiguousarray(weights)
    _check_length(weights, n_rows, "sample_weight")
    _check_range(weights, 0, MAX_WEIGHT, "sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is zero for all rows. Give some row a positive weight.")
    return weights


def _check_length(array: Array, n_rows: int, name: str) -> None:
    if len(array) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(array)}. "
            "Pass one entry per row of X."
        )


def _check_range(array: Array, low: float, high: float, name: str) -> None:
    if array.min() >= low and array.max() <= high:
        return
    index = tuple(np.argwhere(~((array >= low) & (array <= high)))[0])
    value = "NaN" if np.isnan(array[index]) else str(array[index]).replace("inf", "infinity")
    raise ValueError(
        f"Input {name} contains {value} in row {index[0]}, but must lie between {low:g} and "
        f"{high:g}. Correct or drop such rows."
    )
