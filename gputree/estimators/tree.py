"""Single trees."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from gputree.arrays import Array
from gputree.columns.shared import own_columns
from gputree.estimators.base import Training
from gputree.estimators.growth import (
    CLASSIFICATION_PARAMETERS,
    GROWTH_ATTRIBUTES,
    GROWTH_PARAMETERS,
    REGRESSION_PARAMETERS,
    GrownClassifier,
    GrownRegressor,
    Growth,
)
from gputree.estimators.parameters import parameters, resolve_seed
from gputree.estimators.placement import on_host
from gputree.estimators.reporting import SplitReportMixin
from gputree.grow.pruning import pruning_path
from gputree.grow.statistics import CentredTargets
from gputree.kernels import Kernels
from gputree.kernels.structures import Segments
from gputree.model.paths import decision_path
from gputree.model.prediction import Predictor
from gputree.model.tree import Tree

TREE_ATTRIBUTES = f"""tree_ : Tree
        scikit-learn's node arrays, with nodes numbered level by level.
    {GROWTH_ATTRIBUTES}"""


class DecisionTree(SplitReportMixin, Growth):
    tree_: Tree
    _predictor: Predictor

    # `check_input` is taken for scikit-learn's sake. Input is always checked.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. NaN in X is a missing value, and y may have several columns."""
        return self._fit_with(self._train, X, y, sample_weight)

    def _train(self, training: Training) -> dict[str, Any]:
        kernels = training.kernels
        task, attributes = self._task(training)
        n_rows = task.rows.shape[0]
        (tree,) = task.grow(
            own_columns(kernels, task.X, task.rows, task.n_drawn, task.nominal),
            CentredTargets(kernels, task.samples, n_rows, task.weight_scale),
            task.rows,
            Segments.of_sizes(kernels.space, [n_rows]),
            [resolve_seed(self.random_state)] if task.n_drawn < task.X.shape[1] else None,
        )
        return attributes | {"tree_": tree, "_predictor": Predictor(tree)}

    def _values(self, kernels: Kernels, X: Array) -> Array:
        return self._predictor.values(kernels.space, self._leaves(kernels, X))

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """The node number of each row's leaf."""
        return self._answer(self._leaves, X)

    def _leaves(self, kernels: Kernels, X: Array) -> Array:
        return self._predictor.leaves(kernels, X)

    def decision_path(self, X: Any, check_input: bool = True) -> scipy.sparse.csr_matrix:
        """A sparse matrix on the host, rows by nodes, of the nodes that each row passes."""
        leaves = on_host(self.apply(X))
        return decision_path([self.tree_], leaves[:, None])[0]

    def get_depth(self) -> int:
        self._check_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        self._check_fitted()
        return self.tree_.n_leaves

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The ``ccp_alphas`` at which a tree on this data shrinks, and its leaf ``impurities``."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity; all 0 if nothing was gained."""
        self._check_fitted()
        return self.tree_.compute_feature_importances()


@parameters
class DecisionTreeRegressor(DecisionTree, GrownRegressor):
    __doc__ = f"""An exact regression tree, whose leaves predict the mean.

    Parameters
    ----------
    {REGRESSION_PARAMETERS}
    splitter : "best"
    {GROWTH_PARAMETERS}

    Attributes
    ----------
    {TREE_ATTRIBUTES}
    """

    criterion: str = "squared_error"
    splitter: str = "best"

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The mean target in each row's leaf: (rows,), or (rows, outputs) for several outputs."""
        return super().predict(X)


@parameters
class DecisionTreeClassifier(DecisionTree, GrownClassifier):
    __doc__ = f"""An exact classification tree, whose leaves hold the share of each class.

    Parameters
    ----------
    {CLASSIFICATION_PARAMETERS}
    splitter : "best"
    {GROWTH_PARAMETERS}

    Attributes
    ----------
    classes_, n_classes_
        The sorted labels and their number; lists of those for several outputs.
    {TREE_ATTRIBUTES}
    """

    criterion: str = "gini"
    splitter: str = "best"
    class_weight: Any = None

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The heaviest label in each row's leaf, or the first in ``classes_`` of equal ones."""
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """(rows, classes) in the order of ``classes_``; a list of those for several outputs."""
        return super().predict_proba(X)
