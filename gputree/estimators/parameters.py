"""What each parameter may be. A parameter means the same on every estimator that has it."""

import math
import re
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np
from sklearn.utils import check_random_state

from gputree.grow.stopping import Limits
from gputree.inputs.features import MAX_ROWS

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(cls: type[T]) -> type[T]:
    """Make a class's annotated attributes, and those it inherits, its constructor's arguments."""
    return dataclass(kw_only=True, eq=False, repr=False, match_args=False)(cls)


class Form(NamedTuple):
    """One kind of value that a parameter accepts."""

    description: str
    matches: Callable[[Any], bool]


def one_of(*options: str) -> Form:
    return Form(" or ".join(map(repr, options)), lambda v: isinstance(v, str) and v in options)


def whole(least: int) -> Form:
    return Form(f"an integer of at least {least}", lambda v: is_whole(v) and v >= least)


def number(description: str, matches: Callable[[Any], bool]) -> Form:
    return Form(
        description, lambda v: isinstance(v, Real) and not isinstance(v, bool) and matches(v)
    )


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_finite(value: Any) -> bool:
    """As a float: a Python integer may be too large to become one."""
    return abs(value) <= sys.float_info.max if isinstance(value, int) else math.isfinite(value)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


NONE = Form("None", lambda v: v is None)
FLAG = Form("True or False", lambda v: isinstance(v, bool | np.bool_))
NON_NEGATIVE = number("a finite number of at least 0", lambda v: v >= 0 and _is_finite(v))
FRACTION = number("a float in (0, 1]", lambda v: not is_whole(v) and 0 < v <= 1)
OPEN_FRACTION = number("a float in (0, 1)", lambda v: 0 < v < 1)

FORMS: dict[str, tuple[Form, ...]] = {
    "criterion": (one_of("squared_error", "poisson"),),
    "splitter": (one_of("best"),),
    "max_depth": (NONE, whole(1)),
    "min_samples_split": (whole(2), FRACTION),
    "min_samples_leaf": (whole(1), OPEN_FRACTION),
    "min_weight_fraction_leaf": (number("a number in [0, 0.5]", lambda v: 0 <= v <= 0.5),),
    "max_features": (NONE, whole(1), FRACTION, one_of("sqrt", "log2")),
    "random_state": (
        NONE,
        number("an integer in [0, 2**32)", lambda v: is_whole(v) and 0 <= v < 2**32),
        Form("a numpy.random.RandomState", lambda v: isinstance(v, np.random.RandomState)),
    ),
    "max_leaf_nodes": (NONE, whole(2)),
    "min_impurity_decrease": (NON_NEGATIVE,),
    "ccp_alpha": (NON_NEGATIVE,),
    "max_bins": (NONE, number("an integer from 2 to 255", lambda v: is_whole(v) and 2 <= v <= 255)),
    "categorical_features": (
        NONE,
        one_of("from_dtype"),
        Form("a list of column names or positions, or a boolean mask", _is_collection),
    ),
    "class_weight": (
        NONE,
        one_of("balanced"),
        Form("a dict from labels to weights", lambda v: isinstance(v, Mapping)),
        Form(
            "a list of such dicts",
            lambda v: isinstance(v, list) and all(isinstance(each, Mapping) for each in v),
        ),
    ),
    "n_estimators": (whole(1),),
    "learning_rate": (number("a finite number above 0", lambda v: v > 0 and _is_finite(v)),),
    "l2_regularization": (NON_NEGATIVE,),
    "subsample": (number("a number in (0, 1]", lambda v: 0 < v <= 1),),
    "alpha": (OPEN_FRACTION,),
    "monotonic_cst": (NONE, Form("a sequence or dict of -1, 0 and 1", _is_collection)),
    "n_iter_no_change": (NONE, whole(1)),
    "validation_fraction": (OPEN_FRACTION,),
    "tol": (number("a number in [0, 1)", lambda v: 0 <= v < 1),),
    "bootstrap": (FLAG,),
    "oob_score": (FLAG, Form("a function of the true and the predicted y", callable)),
    "max_samples": (
        NONE,
        whole(1),
        number("a positive float", lambda v: not is_whole(v) and 0 < v < math.inf),
    ),
    "warm_start": (FLAG,),
    "verbose": (NONE, FLAG, whole(0)),
    "device": (
        one_of("auto", "cpu", "cuda"),
        Form("'cuda:N'", lambda v: isinstance(v, str) and bool(re.fullmatch(r"cuda:[0-9]+", v))),
    ),
    "kernels": (one_of("auto", "portable", "fused"),),
    "n_jobs": (NONE, number("an integer other than 0", lambda v: is_whole(v) and v != 0)),
}


def check_parameter(name: str, value: Any, forms: tuple[Form, ...]) -> None:
    if not any(form.matches(value) for form in forms):
        wanted = ", or ".join(form.description for form in forms)
        raise ValueError(f"{name} must be {wanted}. Got {value!r}.")


def resolve_limits(parameters: Mapping[str, Any], n_rows: int) -> Limits:
    """The `Limits` among checked `parameters`, for `n_rows` of positive weight."""

    def rows(value: float) -> int:
        return min(int(value), MAX_ROWS + 1) if is_whole(value) else math.ceil(value * n_rows)

    max_leaves = parameters["max_leaf_nodes"]
    return Limits(
        max_depth=parameters["max_depth"],
        min_samples_split=max(2, rows(parameters["min_samples_split"])),
        min_samples_leaf=rows(parameters["min_samples_leaf"]),
        min_weight_fraction_leaf=float(parameters["min_weight_fraction_leaf"]),
        max_leaf_nodes=None if max_leaves is None else int(max_leaves),
        min_impurity_decrease=float(parameters["min_impurity_decrease"]),
    )


def resolve_max_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_features)))
    if is_whole(max_features):
        return min(int(max_features), n_features)
    return max(1, int(max_features * n_features))


def resolve_seed(random_state: Any) -> int:
    """32 bits that all of a fit's randomness is hashed from."""
    if is_whole(random_state):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))
