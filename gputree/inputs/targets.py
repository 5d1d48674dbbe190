"""Read regression targets and sample weights."""

import math
import warnings
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from gputree.arrays import HOST, Array, Space
from gputree.inputs import resident
from gputree.inputs.numbers import as_array, to_floats
from gputree.team import ALONE, Team

MAX_TARGET = 1e300
MAX_WEIGHT = 1e290
"""So that the weights of all rows can be summed."""


def read_targets(space: Space, y: Any, n_rows: int) -> Array:
    """(rows, outputs) float64 in `space`, from host data or one of that space's arrays."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if scipy.sparse.issparse(y):
        raise TypeError("y must be dense: pass y.toarray().")
    home, targets = _read_floats(space, y, "y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), not {targets.shape}.")
    _check_length(targets, n_rows, "y")
    _check_range(home, targets, -MAX_TARGET, MAX_TARGET, "y")
    return _deliver(home.xp.reshape(targets, (n_rows, math.prod(targets.shape[1:]))), home, space)


def read_single_target(space: Space, y: Any, n_rows: int, non_negative: bool) -> Array:
    """(rows,) float64, for estimators that have one output."""
    targets = read_targets(space, y, n_rows)
    if targets.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, not {targets.shape}. Fit a model per column, for example "
            "with sklearn.multioutput.MultiOutputRegressor."
        )
    if (y.ndim if space.holds(y) else np.asarray(y).ndim) == 2:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
    if non_negative:
        _check_range(space, targets, 0, MAX_TARGET, "y, for a Poisson loss,")
    return targets[:, 0]


def read_weights(space: Space, sample_weight: Any, n_rows: int, team: Team = ALONE) -> Array | None:
    """(rows,) float64 in `space`. A single number is every row's weight."""
    if sample_weight is None:
        return None
    home, weights = _read_floats(space, sample_weight, "sample_weight")
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must have shape (rows,), not {weights.shape}.")
    if weights.ndim == 0:
        weights = home.full(n_rows, 1.0, home.xp.float64) * weights
    _check_length(weights, n_rows, "sample_weight")
    _check_range(home, weights, 0, MAX_WEIGHT, "sample_weight")
    if not team.largest(weights, home):
        raise ValueError("sample_weight is zero for all rows. Give some row a positive weight.")
    return _deliver(weights, home, space)


def _read_floats(space: Space, values: Any, name: str) -> tuple[Space, Array]:
    """Values are checked where they live. Returns that space, and the values as float64."""
    if space.holds(values):
        return space, resident.to_floats(space, values, space.xp.float64, name)
    return HOST, to_floats(as_array(values, name), np.float64, name)


def _deliver(array: Array, home: Space, space: Space) -> Array:
    return space.from_host(np.ascontiguousarray(array)) if home is HOST else array


def _check_length(array: Array, n_rows: int, name: str) -> None:
    if array.shape[0] != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {array.shape[0]}. "
            "Pass one entry per row of X."
        )


def _check_range(space: Space, array: Array, low: float, high: float, name: str) -> None:
    is_inside = (array >= low) & (array <= high)
    if space.to_host(space.xp.all(is_inside)):
        return
    index = tuple(map(int, np.unravel_index(resident.first_true(space, ~is_inside), array.shape)))
    culprit = space.to_host(array[index])
    value = "NaN" if np.isnan(culprit) else str(culprit).replace("inf", "infinity")
    raise ValueError(
        f"Input {name} contains {value} in row {index[0]}, but must lie between {low:g} and "
        f"{high:g}. Correct or drop such rows."
    )
