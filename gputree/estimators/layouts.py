"""Which fitted attributes each estimator stores, and what each must be when it comes back.

A reader takes the stored values, and returns the attributes that follow from them or replace them.
docs/saving.md says how the format may change.
"""

import math
from collections.abc import Callable
from dataclasses import asdict
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gputree.ensemble.boosting import predictor_of
from gputree.ensemble.bootstrap import MAX_DRAWS, Bootstrap
from gputree.export.faults import is_array, is_within, newer, require
from gputree.grow.stopping import Limits
from gputree.inputs.features import MAX_ROWS
from gputree.inputs.labels import Labels
from gputree.inputs.schema import Schema
from gputree.model.prediction import ForestPredictor, Predictor
from gputree.model.tree import Tree

MAX_SEED = 2**32 - 1
REGRESSION_LOSSES = "squared_error", "absolute_error", "huber", "quantile", "poisson"
DERIVED = frozenset(
    {
        *("schema_", "tree_", "trees_", "_predictor", "_members_", "n_classes_"),
        *("n_features_in_", "feature_names_in_", "n_estimators_", "n_trees_per_iteration_"),
    }
)
"""Attributes that are stored in another form, or made again."""


def _bag_entries(bag: tuple[Bootstrap, int, bool]) -> dict[str, Any]:
    (n_rows, n_draws, running), seed, balances = bag
    return {
        "n_samples": n_rows,
        "n_draws": n_draws,
        "running_weights": np.empty(0, np.int64) if running is None else running,
        "seed": seed,
        "balances": bool(balances),
    }


STORED_NAMES = {
    "_centre": "column_means",
    "_level": "target_means",
    "_trend_schema": "trend_schema",
    "_bag_": "bag",
}
"""Of private attributes. A public one is stored under its own name, less the underscore."""
AS_DATA: dict[str, Callable[[Any], Any]] = {
    "limits_": asdict,
    "_trend_schema": Schema.to_json,
    "_bag_": _bag_entries,
}
"""For the attributes that hold instances of gputree's classes."""


class Stored(NamedTuple):
    """A fitted model's content, before its checks."""

    attributes: dict[str, Any]
    schema: Schema
    trees: Callable[..., list[Tree]]  # checked, given the numbers of outputs and of their classes

    def expect(self, name: str, holds: Callable[[Any], Any]) -> Any:
        value = self.attributes.get(name)
        require(holds(value), f"its {name} is missing or invalid")
        return value

    def array(self, name: str, dtype: Any, *shape: int | None) -> Any:
        return self.expect(name, lambda value: is_array(value, dtype, *shape))

    def whole(self, name: str, least: int, most: float) -> int:
        return self.expect(name, lambda value: is_within(value, least, most))


class Layout(NamedTuple):
    names: tuple[str, ...]
    read: Callable[[Stored], dict[str, Any]]
    is_classifier: bool = False

    @property
    def stored(self) -> dict[str, str]:
        """Each attribute, by its name in the format."""
        names = (*self.names, "classes_") if self.is_classifier else self.names
        return {STORED_NAMES.get(name, name.removesuffix("_")): name for name in names}

    def entries(self, state: dict[str, Any]) -> dict[str, Any]:
        """What is stored of an estimator's ``__dict__``."""
        return {
            key: AS_DATA[name](state[name]) if name in AS_DATA else state[name]
            for key, name in self.stored.items()
            if name in state
        }


def _read_common(stored: Stored) -> None:
    n_features = stored.schema.n_features
    stored.array("feature_range_", np.float64, 2, n_features)
    stored.whole("max_features_", 1, n_features)
    stored.expect("device_", lambda value: type(value) is str)


def _read_classes(stored: Stored, n_outputs: int) -> tuple[list[int], dict[str, Any]]:
    """Each output's number of classes, and the attributes. A regressor has neither."""
    if "classes_" not in stored.attributes:
        return [], {}
    classes = stored.attributes["classes_"]
    classes = [classes] if n_outputs == 1 else classes
    require(
        type(classes) is list
        and len(classes) == n_outputs
        and all(isinstance(each, np.ndarray) and each.ndim == 1 and len(each) for each in classes),
        "its classes_ are invalid",
    )
    return list(map(len, classes)), Labels(classes, None).attributes()


def _read_grown(stored: Stored) -> tuple[list[Tree], dict[str, Any]]:
    _read_common(stored)
    n_outputs = stored.whole("n_outputs_", 1, math.inf)
    sizes, attributes = _read_classes(stored, n_outputs)
    defaults, given = asdict(Limits()), stored.expect("limits_", lambda v: type(v) is dict)
    for name in given.keys() - defaults:
        raise newer(f"this release knows no {name!r:.80}")
    require(_are_limits(defaults | given), "its limits_ are invalid")
    return stored.trees(n_outputs, sizes), attributes | {"limits_": Limits(**given)}


def _are_limits(limits: dict[str, Any]) -> bool:
    sizes = limits["max_depth"], limits["max_leaf_nodes"]
    rows = limits["min_samples_split"], limits["min_samples_leaf"]
    shares = limits["min_weight_fraction_leaf"], limits["min_impurity_decrease"]
    return (
        all(size is None or (isinstance(size, int | np.integer) and size >= 1) for size in sizes)
        and all(isinstance(count, int | np.integer) and count >= 1 for count in rows)
        and all(isinstance(share, Real) and float(share) >= 0 for share in shares)
    )


def _read_tree(stored: Stored) -> dict[str, Any]:
    trees, attributes = _read_grown(stored)
    require(len(trees) == 1, "it holds several trees for a single one")
    if "_bag_" in stored.attributes:  # it is one of a forest's trees
        bag = stored.expect("_bag_", lambda value: type(value) is dict)
        bag = stored._replace(attributes={f"{name}_": value for name, value in bag.items()})
        n_rows, running = _read_rows(bag)
        n_draws, seed = bag.whole("n_draws_", -1, MAX_DRAWS), bag.whole("seed_", 0, MAX_SEED)
        balances = bag.expect("balances_", lambda value: type(value) is bool)
        bootstrap = Bootstrap(n_rows, n_draws, running if len(running) else None)
        attributes["_bag_"] = bootstrap, seed, balances
    return attributes | {"tree_": trees[0], "_predictor": Predictor(trees[0])}


def _read_rows(stored: Stored) -> tuple[int, np.ndarray]:
    """The number of rows that a bootstrap draws from, and their running weights if any."""
    n_rows = stored.whole("n_samples_", 1, MAX_ROWS)
    running = stored.array("running_weights_", np.int64, None)
    if len(running):
        rises = running[0] >= 0 and running[-1] > 0 and (running[:-1] <= running[1:]).all()
        require(len(running) == n_rows and rises, "its running_weights_ do not rise over the rows")
    return n_rows, running


def _read_forest(stored: Stored) -> dict[str, Any]:
    trees, attributes = _read_grown(stored)
    n_rows, _ = _read_rows(stored)
    seeds, draws = (stored.array(name, np.int64, len(trees)) for name in ("seeds_", "n_draws_"))
    require(seeds.min() >= 0 and seeds.max() <= MAX_SEED, "its seeds_ are out of range")
    require(draws.min() >= -1 and draws.max() <= MAX_DRAWS, "its n_draws_ are out of range")
    for name in stored.attributes.keys() & {"oob_prediction_", "oob_decision_function_"}:
        stored.expect(name, lambda v: isinstance(v, np.ndarray) and v.shape[:1] == (n_rows,))
    return attributes | {"trees_": trees, "_predictor": ForestPredictor(trees, [0] * len(trees))}


def _read_boosting(stored: Stored) -> dict[str, Any]:
    _read_common(stored)
    sizes, attributes = _read_classes(stored, 1)
    n_scores = 1 if sizes in ([], [2]) else sizes[0]
    losses = ("log_loss",) if sizes else REGRESSION_LOSSES
    stored.expect("loss_", lambda value: type(value) is str and value in losses)
    stored.whole("seed_", 0, MAX_SEED)
    stored.array("baseline_", np.float64, n_scores)
    stored.array("validation_score_", np.float64, None)
    n_rounds, trees = len(stored.array("train_score_", np.float64, None)), stored.trees(1)
    require(len(trees) == n_rounds * n_scores, "its trees do not match its rounds")
    return attributes | {
        "trees_": trees,
        "_predictor": predictor_of(trees, n_scores),
        "n_estimators_": n_rounds,
        "n_trees_per_iteration_": n_scores,
    }


def _read_trend(stored: Stored) -> dict[str, Any]:
    n_features = stored.schema.n_features
    stored.expect("estimator_", lambda value: hasattr(value, "predict"))
    columns = stored.expect(
        "columns_",
        lambda v: type(v) is list and v and all(is_within(i, 0, n_features - 1) for i in v),
    )
    outputs = np.shape(stored.expect("_level", lambda v: np.asarray(v).dtype == np.float64))
    stored.expect("intercept_", lambda v: is_array(np.asarray(v), np.float64, *outputs))
    stored.array("_centre", np.float64, len(columns))
    schema = Schema.from_json(stored.attributes.get("_trend_schema"))
    require(schema.n_features == len(columns), "its trend does not match its columns")
    coef = stored.array("coef_", np.float64, *outputs, len(columns))
    # In the order that `fit` leaves it in, which decides how a matrix product rounds.
    return {"coef_": np.asfortranarray(coef), "_trend_schema": schema}


COMMON = "feature_range_", "max_features_", "device_"
GROWN = *COMMON, "n_outputs_", "limits_"
TREE = *GROWN, "_bag_"
FOREST = *GROWN, "n_samples_", "seeds_", "n_draws_", "running_weights_", "oob_score_"
BOOSTING = *COMMON, "loss_", "seed_", "baseline_", "train_score_", "validation_score_"
TREND = "estimator_", "columns_", "coef_", "intercept_", "_centre", "_level", "_trend_schema"

LAYOUTS = {
    "DecisionTreeRegressor": Layout(TREE, _read_tree),
    "DecisionTreeClassifier": Layout(TREE, _read_tree, is_classifier=True),
    "RandomForestRegressor": Layout((*FOREST, "oob_prediction_"), _read_forest),
    "RandomForestClassifier": Layout(
        (*FOREST, "oob_decision_function_"), _read_forest, is_classifier=True
    ),
    "GradientBoostingRegressor": Layout(BOOSTING, _read_boosting),
    "GradientBoostingClassifier": Layout(BOOSTING, _read_boosting, is_classifier=True),
    "DetrendedRegressor": Layout(TREND, _read_trend),
}
