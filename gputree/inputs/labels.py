"""Read class labels, and weigh rows by their class."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from gputree.arrays import HOST, Array, Space
from gputree.inputs.numbers import to_numpy
from gputree.inputs.targets import MAX_WEIGHT
from gputree.team import ALONE, Team

LIMB = 2.0**30
"""Weights are summed as two integers of this range each, so that the order of rows is moot."""


class Labels(NamedTuple):
    classes: list[np.ndarray]  # each output's labels, sorted, on the host
    codes: Array  # (rows, outputs) int32: indices into them

    def pooled(self, space: Space, team: Team) -> "Labels":
        """These labels of one output, among the classes of all members."""
        if team.size == 1:
            return self
        found = team.gather(self.classes[0])
        present = [classes for classes in found if len(classes)]
        is_alike = len({classes.dtype.kind in "biuf" for classes in present}) == 1
        classes, codes = _encode_on_host(
            HOST, np.concatenate(present, dtype=None if is_alike else object)
        )
        own = codes[sum(map(len, found[: team.rank])) :].astype(np.int32)
        return Labels([classes], space.take(space.from_host(own), self.codes))

    def attributes(self) -> dict[str, Any]:
        """scikit-learn's ``classes_`` and ``n_classes_``, which are lists for several outputs."""
        sizes = [len(classes) for classes in self.classes]
        if len(sizes) == 1:
            return {"classes_": self.classes[0], "n_classes_": sizes[0]}
        return {"classes_": self.classes, "n_classes_": sizes}


def read_labels(space: Space, y: Any, n_rows: int, several_outputs: bool = True) -> Labels:
    """Labels in `space`, from host data or one of that space's arrays."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if scipy.sparse.issparse(y):
        raise TypeError("y must be dense: pass y.toarray().")
    home = space if space.holds(y) else HOST
    y = _host_labels(y) if home is HOST else y
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), not {y.shape}.")
    if y.shape[0] != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {y.shape[0]}. "
            "Pass one label per row of X."
        )
    if y.ndim == 2 and not several_outputs:
        if y.shape[1] > 1:
            raise ValueError(f"y should be a 1d array, not {y.shape}. Fit a model per column.")
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
    columns = [y] if y.ndim == 1 else [y[:, output] for output in range(y.shape[1])]
    encode = _encode_on_host if home is HOST else _encode_on_device
    classes, codes = zip(*(encode(home, column) for column in columns), strict=True)
    table = home.cast(home.xp.stack(codes, axis=1), home.xp.int32)
    return Labels(list(classes), space.from_host(table) if home is HOST else table)


def _host_labels(y: Any) -> np.ndarray:
    if np.ma.is_masked(y):
        raise _missing_label()
    array = to_numpy(y, "y")
    # NumPy turns numbers among strings into strings, NaN included.
    if isinstance(y, list | tuple) and array.dtype.kind in "US":
        cells = np.asarray(y, object)
        if not all(isinstance(cell, str | bytes) for cell in cells.flat):
            return cells
    return array


def _encode_on_host(space: Space, column: np.ndarray) -> tuple[np.ndarray, Array]:
    if column.dtype.kind != "O":
        classes = _checked(np.unique(column))
        return classes, classes.searchsorted(column)
    cells = column.tolist()  # hashing is far quicker than sorting objects
    distinct = set(cells)
    if any(map(_is_missing, distinct)):
        raise _missing_label()
    try:
        ordered = sorted(distinct)
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: y mixes labels that cannot be ordered ({error}). Convert them "
            "all to strings, or all to integers."
        ) from None
    classes = np.fromiter(ordered, object, len(ordered))
    if all(isinstance(cell, int | float | np.number | np.bool_) for cell in ordered):
        classes = _checked(np.array(ordered))
    code_of = {cell: code for code, cell in enumerate(ordered)}
    return classes, np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))


def _is_missing(cell: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons give no truth value."""
    equal = cell == cell
    return cell is None or not (isinstance(equal, bool | np.bool_) and equal)


def _encode_on_device(space: Space, column: Array) -> tuple[np.ndarray, Array]:
    xp = space.xp
    keys = space.cast(column, xp.int8) if column.dtype == xp.bool else column
    ordered = xp.sort(keys)
    is_first = xp.concat([space.full(1, True, xp.bool), ordered[1:] != ordered[:-1]])
    n_classes = int(space.to_host(xp.count_nonzero(is_first)))
    classes = space.take(ordered, space.flatnonzero(is_first, n_classes))
    labels = _checked(space.to_host(space.cast(classes, column.dtype)))
    return labels, xp.searchsorted(classes, keys)


def _checked(classes: np.ndarray) -> np.ndarray:
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported: labels must be integers or strings.")
    if classes.dtype.kind in "fmM" and not np.isfinite(classes).all():
        raise _missing_label()
    if classes.dtype.kind == "f":
        for value in classes[classes != np.round(classes)][:1]:
            raise ValueError(
                f"Unknown label type: continuous. y holds {value}. Use a regressor to predict "
                "numbers, or pass the labels as strings."
            )
        return classes + 0.0  # -0.0 is 0.0
    return classes


def _missing_label() -> ValueError:
    return ValueError("Input y contains NaN, infinity or None. Label or drop such rows.")


def weigh_classes(
    space: Space, labels: Labels, class_weight: Any, weights: Array | None, team: Team = ALONE
) -> Array | None:
    """The (rows,) float64 `weights` times each row's class weight in each output.

    `class_weight` is None, "balanced", a mapping from labels, or a list of one mapping per output.
    """
    if class_weight is None:
        return weights
    n_outputs = len(labels.classes)
    per_output = class_weight if isinstance(class_weight, list) else [class_weight]
    if isinstance(class_weight, str):
        per_output *= n_outputs
    if len(per_output) != n_outputs:
        raise ValueError(
            f"y has {n_outputs} output(s), so class_weight must be 'balanced' or a list of "
            f"{n_outputs} dict(s), one per output."
        )
    product = weights
    for output, (classes, rule) in enumerate(zip(labels.classes, per_output, strict=True)):
        codes = labels.codes[:, output]
        if isinstance(rule, str):
            factors = _balanced(space, codes, len(classes), weights, team)
        else:
            factors = space.take(space.from_host(_given(classes, rule)), codes)
        product = factors if product is None else product * factors
    heaviest = team.largest(product, space)
    if not 0 < heaviest <= MAX_WEIGHT:
        raise ValueError(
            f"With class_weight, the heaviest row weighs {heaviest:g}. It must weigh more than "
            f"zero and at most {MAX_WEIGHT:g}: change class_weight or sample_weight."
        )
    return product


def _given(classes: np.ndarray, class_weight: Mapping[Any, Any]) -> np.ndarray:
    """A label that a fold of the data lacks is no mistake, unless a class is left without."""
    labels = classes.tolist()
    known = set(labels)
    unknown = [label for label in class_weight if label not in known]
    if unknown and len(class_weight) - len(unknown) < len(labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, which is not among the classes {labels!r:.200}. "
            "Use the labels as they are in y."
        )
    for label, weight in class_weight.items():
        if not isinstance(weight, int | float | np.number) or not 0 <= weight < math.inf:
            raise ValueError(
                f"class_weight gives {label!r} the weight {weight!r}. Use a finite number of at "
                "least 0."
            )
    return np.array([class_weight.get(label, 1.0) for label in labels], np.float64)


def _balanced(
    space: Space, codes: Array, n_classes: int, weights: Array | None, team: Team
) -> Array:
    """Each row's factor, such that the classes that weigh anything weigh the same."""
    totals = class_totals(space, codes, n_classes, weights, team)
    share = math.fsum(totals) / np.count_nonzero(totals)
    factors = np.divide(share, totals, out=np.zeros(n_classes), where=totals > 0)
    return space.take(space.from_host(factors), codes)


def class_totals(
    space: Space, codes: Array, n_classes: int, weights: Array | None, team: Team
) -> np.ndarray:
    """Each class's weight, (classes,) float64 on the host."""
    xp = space.xp
    if weights is not None:  # a weightless row for each class, as a member may lack some
        codes = xp.concat([codes, space.cast(space.arange(n_classes), codes.dtype)])
        weights = xp.concat([weights, space.full(n_classes, 0.0, xp.float64)])
    order = xp.argsort(codes, stable=False)
    codes = space.cast(space.take(codes, order), xp.int64)
    offset = xp.searchsorted(codes, space.arange(n_classes + 1))
    if weights is None:
        return team.sum(np.diff(space.to_host(offset))).astype(np.float64)
    weights = space.take(weights, order)
    heaviest = space.from_ordered_bits(
        team.max(space.segment_max(space.ordered_bits(weights), offset, codes), space)
    )
    unit = space.rules.target_unit(0.0, heaviest)
    scaled = weights / space.take(unit, codes) * LIMB
    limbs = xp.stack([xp.floor(scaled), xp.round((scaled - xp.floor(scaled)) * LIMB)])
    bounds = space.to_host(space.take(space.running_sum(limbs), offset, axis=1))
    high, low = team.sum(np.diff(bounds))
    return (high + low / LIMB) / LIMB * space.to_host(unit)
