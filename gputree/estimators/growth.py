"""What single trees and forests share: their parameters, and reading a fit into a `Task`."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags

from gputree.arrays import Array, Space
from gputree.columns.binning import bin_numbers
from gputree.criteria import CRITERIA, Criterion
from gputree.estimators.base import Estimator, Regressor, Training
from gputree.estimators.classifier import Classifier
from gputree.estimators.parameters import FORMS as ALL_FORMS
from gputree.estimators.parameters import (
    NONE,
    one_of,
    parameters,
    resolve_limits,
    resolve_max_features,
)
from gputree.grow.exact import Task
from gputree.grow.statistics import weigh, whole_weights
from gputree.inputs.labels import read_labels, weigh_classes
from gputree.inputs.targets import read_targets
from gputree.kernels import Kernels

FORMS = ALL_FORMS | {
    "monotonic_cst": (NONE._replace(description="None: only gradient boosting takes constraints"),)
}
GROWTH_PARAMETERS = """max_depth : int or None
        The most splits on the way to a leaf.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows that a node needs to split, and that a leaf needs. A float is a fraction
        of the rows of positive weight.
    min_weight_fraction_leaf : float
        The least share of the total weight that a leaf needs.
    max_features : int, float, "sqrt", "log2" or None
        How many features each node draws. Drawing goes on until one varies in the node.
    random_state : int, RandomState or None
        Seeds all draws. A single tree with all features is not random: ties go to the first column.
    max_leaf_nodes : int or None
        Keep the best-first tree of this many leaves.
    min_impurity_decrease : float
        The least fall in the whole tree's impurity for which a node splits.
    ccp_alpha : float
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : None
        Only boosting takes constraints.
    max_bins : int or None
        Cut each feature only between this many bins, from 2 to 255. None is exact.
    categorical_features : "from_dtype", list of names or positions, boolean mask, or None
        The columns to split into two sets of levels: by default, text and unordered categories.
    device : "auto", "cpu", "cuda" or "cuda:N"
    kernels : "auto", "portable" or "fused"
        Array-API code, or compiled loops.
    n_jobs : int or None
        CPU threads. None takes the usable cores, at most ``OMP_NUM_THREADS``.
        None of these last three changes the model."""
REGRESSION_PARAMETERS = """criterion : "squared_error" or "poisson"
        Poisson deviance suits counts and rates. It needs targets of at least 0."""
CLASSIFICATION_PARAMETERS = """criterion : "gini", "entropy" or "log_loss"
        The last two are the same.
    class_weight : dict, list of dicts, "balanced" or None
        Multiplies each row's weight by its label's. "balanced" makes the classes weigh the same."""
GROWTH_ATTRIBUTES = """feature_importances_, feature_names_in_, n_features_in_, n_outputs_
        As in scikit-learn.
    max_features_ : int
        How many features each node drew.
    feature_range_ : array of shape (2, features)
        Each feature's least and greatest value in training.
    device_ : str
        Where the fit ran."""


@parameters
class Growth(MultiOutputMixin, Estimator):
    criterion: str = ""
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: int | np.random.RandomState | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: None = None
    max_bins: int | None = None
    categorical_features: Any = "from_dtype"
    device: str = "auto"
    kernels: str = "auto"
    n_jobs: int | None = None

    _forms = FORMS

    def _read_y(
        self, space: Space, y: Any, weights: Array | None, n_rows: int
    ) -> tuple[Array, Array | None, dict[str, Any]]:
        """`Samples.targets`, the rows' weights, and the fitted attributes that y decides."""
        raise NotImplementedError

    def _values(self, kernels: Kernels, X: Array) -> Array:
        """(rows, values) float64: the model's mean of each output, or share of each class."""
        raise NotImplementedError

    def _task(self, training: Training) -> tuple[Task, dict[str, Any]]:
        kernels, X, space = training.kernels, training.X, training.kernels.space
        targets, weights, attributes = self._read_y(space, training.y, training.weights, X.shape[0])
        n_classes = tuple(np.atleast_1d(attributes.get("n_classes_", ())).tolist())
        samples, rows, weight_scale = weigh(
            space, targets, weights, criterion=CRITERIA[self.criterion], n_classes=n_classes
        )
        limits = resolve_limits(training.parameters, rows.shape[0])
        n_drawn = resolve_max_features(self.max_features, X.shape[1])
        edges, nominal = None, training.schema.nominal
        if self.max_bins is not None:
            steps, _ = whole_weights(kernels, samples, rows)
            X, edges = bin_numbers(kernels, X, rows, steps, self.max_bins, nominal)
        task = Task(X, edges, samples, rows, weight_scale, limits, n_drawn, self.ccp_alpha, nominal)
        return task, attributes | {
            "limits_": limits,
            "n_outputs_": targets.shape[1],
            "max_features_": n_drawn,
        }


class GrownRegressor(Regressor, Growth):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.criterion == "poisson"
        return tags

    def predict(self, X: Any) -> Array:
        """The mean target in each row's leaves: (rows,), or (rows, outputs) for several outputs."""
        values = self._answer(self._values, X)
        return values[:, 0] if values.shape[1] == 1 else values

    def _read_y(
        self, space: Space, y: Any, weights: Array | None, n_rows: int
    ) -> tuple[Array, Array | None, dict[str, Any]]:
        targets = read_targets(space, y, n_rows)
        if CRITERIA[self.criterion] is Criterion.POISSON:
            used = (
                targets if weights is None else space.xp.where(weights[:, None] > 0, targets, 0.0)
            )
            low, high = space.to_host(space.xp.stack([space.xp.min(used), space.xp.max(used)]))
            if low < 0 or high == 0:
                raise ValueError(
                    "criterion='poisson' needs targets that are not negative, and not all 0, but "
                    f"y runs from {low:g} to {high:g}. Use criterion='squared_error'."
                )
        return targets, weights, {}


class GrownClassifier(Classifier, Growth):
    class_weight: Any

    _forms = FORMS | {"criterion": (one_of("gini", "entropy", "log_loss"),)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _probabilities(self, kernels: Kernels, X: Array) -> Array:
        return self._values(kernels, X)

    def _class_weight(self) -> Any:
        """What weighs the rows before any tree is grown."""
        return self.class_weight

    def _read_y(
        self, space: Space, y: Any, weights: Array | None, n_rows: int
    ) -> tuple[Array, Array | None, dict[str, Any]]:
        labels = read_labels(space, y, n_rows)
        weights = weigh_classes(space, labels, self._class_weight(), weights)
        first_columns = np.cumsum([0, *map(len, labels.classes[:-1])], dtype=np.int32)
        return labels.codes + space.from_host(first_columns), weights, labels.attributes()
