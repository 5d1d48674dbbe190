"""Random forests."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from gputree.arrays import HOST
from gputree.estimators.classifier import accuracy, by_output, labels_of, likeliest
from gputree.estimators.forest_base import RandomForest
from gputree.estimators.growth import (
    CLASSIFICATION_PARAMETERS,
    GROWTH_ATTRIBUTES,
    GROWTH_PARAMETERS,
    REGRESSION_PARAMETERS,
    GrownClassifier,
    GrownRegressor,
)
from gputree.estimators.parameters import FORMS, one_of, parameters
from gputree.estimators.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from gputree.model.tree import Tree

FOREST_PARAMETERS = f"""bootstrap : bool
        Grow each tree on rows drawn with replacement, in proportion to their weights.
    max_samples : int, float or None
        Draws per tree. A float is relative to the total weight, and None is one per row.
    oob_score : bool or function
        Score each row by the trees that did not draw it. A function takes y and the predictions.
    warm_start : bool
        Keep the fitted trees, and add to them.
    verbose : int, bool or None
        Show a progress bar. None shows one for a long fit in a terminal or a notebook.
    {GROWTH_PARAMETERS}"""
FOREST_ATTRIBUTES = f"""estimators_ : list of trees
    estimators_samples_ : list of arrays
        The rows that each tree drew, sorted.
    oob_score_ : float
        Over the rows that some tree did not draw. The predictions for other rows are NaN.
    {GROWTH_ATTRIBUTES}"""


@parameters
class RandomForestRegressor(RandomForest, GrownRegressor):
    __doc__ = f"""The mean of exact regression trees, each grown on its own draw of the rows.

    Parameters
    ----------
    n_estimators : int
    {REGRESSION_PARAMETERS}
    {FOREST_PARAMETERS}

    Attributes
    ----------
    oob_prediction_ : array of y's shape
    {FOREST_ATTRIBUTES}
    """

    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    _tree_class = DecisionTreeRegressor

    def _out_of_bag(
        self, y: np.ndarray, values: np.ndarray, rows: np.ndarray, attributes: dict[str, Any]
    ) -> tuple[dict[str, Any], Callable[..., float], tuple[np.ndarray, np.ndarray]]:
        if y.shape[1] == 1:
            y, values = y[:, 0], values[:, 0]
        return {"oob_prediction_": values}, r2_score, (y, values[rows])


@parameters
class RandomForestClassifier(RandomForest, GrownClassifier):
    __doc__ = f"""The mean class shares of exact trees, each grown on its own draw of the rows.

    Parameters
    ----------
    n_estimators : int
    {CLASSIFICATION_PARAMETERS}
        "balanced_subsample" does so within each tree's draw.
    {FOREST_PARAMETERS}

    Attributes
    ----------
    classes_, n_classes_
        The sorted labels and their number; lists of those for several outputs.
    oob_decision_function_ : array of shape (rows, classes), or (rows, classes, outputs)
    {FOREST_ATTRIBUTES}
    """

    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    class_weight: Any = None

    _tree_class = DecisionTreeClassifier
    _forms = GrownClassifier._forms | {
        "class_weight": (*FORMS["class_weight"], one_of("balanced_subsample"))
    }

    @property
    def _balances(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _class_weight(self) -> Any:
        if self.class_weight == "balanced_subsample":
            return None if self.bootstrap else "balanced"
        return self.class_weight

    def _member(self, tree: Tree, seed: int, n_draws: int) -> DecisionTree:
        member: DecisionTree = super()._member(tree, seed, n_draws)
        return member.set_params(class_weight=self._class_weight())

    def _out_of_bag(
        self, y: np.ndarray, values: np.ndarray, rows: np.ndarray, attributes: dict[str, Any]
    ) -> tuple[dict[str, Any], Callable[..., float], tuple[np.ndarray, np.ndarray]]:
        classes = attributes["classes_"] if y.shape[1] > 1 else [attributes["classes_"]]
        table = np.zeros((len(values), max(map(len, classes)), len(classes)))
        for output, shares in enumerate(by_output(classes, values)):
            table[:, : shares.shape[1], output] = shares
        codes = y - np.cumsum([0, *map(len, classes[:-1])]), likeliest(HOST, classes, values[rows])
        true, predicted = (labels_of(HOST, classes, each) for each in codes)
        table = table[:, :, 0] if len(classes) == 1 else table
        return {"oob_decision_function_": table}, accuracy, (true, predicted)
