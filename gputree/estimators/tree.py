"""Single trees."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils import Bunch

from gputree.arrays import Array
from gputree.columns.binning import bin_numbers
from gputree.columns.sorted import sort_columns
from gputree.estimators.base import Regressor, Training
from gputree.estimators.parameters import resolve_limits, resolve_max_features, resolve_seed
from gputree.estimators.placement import on_host
from gputree.estimators.reporting import SplitReportMixin
from gputree.grow.levels import grow
from gputree.grow.pruning import prune, pruning_path
from gputree.grow.sampling import FeatureSampler
from gputree.grow.statistics import CentredTargets, weigh, whole_weights
from gputree.inputs.targets import read_targets
from gputree.kernels import Kernels
from gputree.kernels.interface import Segments
from gputree.model.prediction import Predictor, decision_path
from gputree.model.tree import Tree


class DecisionTreeRegressor(MultiOutputMixin, Regressor, SplitReportMixin):
    """An exact regression tree: splits reduce squared error, and leaves predict the mean.

    Parameters
    ----------
    criterion : "squared_error"
    splitter : "best"
    max_depth : int or None
        The most splits on the way to a leaf.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows that a node needs to split, and that a leaf needs. A float is a fraction
        of the rows of positive weight.
    min_weight_fraction_leaf : float
        The least share of the total weight that a leaf needs.
    max_features : int, float, "sqrt", "log2" or None
        How many features each node draws. Drawing goes on until one varies in the node.
    random_state : int, RandomState or None
        Seeds those draws. With all features a fit is not random: ties go to the first column.
    max_leaf_nodes : int or None
        Keep the best-first tree of this many leaves.
    min_impurity_decrease : float
        The least fall in the whole tree's impurity for which a node splits.
    ccp_alpha : float
        The price of a leaf in cost-complexity pruning.
    max_bins : int or None
        Cut each feature only between this many bins, from 2 to 255. None is exact.
    categorical_features : "from_dtype", list of names or positions, boolean mask, or None
        The columns to split into two sets of levels: by default, text and unordered categories.
    device : "auto", "cpu", "cuda" or "cuda:N"
    kernels : "auto", "portable" or "fused"
        Array-API code, or compiled loops.
    n_jobs : int or None
        CPU threads. None takes the usable cores, at most ``OMP_NUM_THREADS``.
        None of these last three changes the model.

    Attributes
    ----------
    tree_ : Tree
        scikit-learn's node arrays, with nodes numbered level by level.
    feature_importances_, feature_names_in_, max_features_, n_features_in_, n_outputs_
        As in scikit-learn.
    feature_range_ : array of shape (2, features)
        Each feature's least and greatest value in training.
    device_ : str
        Where the fit ran.
    """

    tree_: Tree
    n_outputs_: int
    _predictor: Predictor

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        kernels: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.device = device
        self.kernels = kernels
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. NaN in X is a missing value, and y may have several columns."""
        return self._fit_with(self._train, X, y, sample_weight)

    def _train(self, training: Training) -> dict[str, Any]:
        kernels, parameters, schema, X, y, weights = training
        space, n_features = kernels.space, schema.n_features
        targets = read_targets(space, y, X.shape[0])
        n_drawn = resolve_max_features(self.max_features, n_features)
        seeds = [resolve_seed(self.random_state)] if n_drawn < n_features else None
        samples, rows, weight_scale = weigh(space, targets, weights)
        limits = resolve_limits(parameters, rows.shape[0])
        edges = None
        if self.max_bins is not None:
            steps, _ = whole_weights(kernels, samples, rows)
            X, edges = bin_numbers(kernels, X, rows, steps, self.max_bins)
        (tree,) = grow(
            sort_columns(kernels, X, rows),
            CentredTargets(kernels, samples, rows.shape[0], weight_scale),
            rows,
            Segments.of_sizes(space, [rows.shape[0]]),
            limits,
            FeatureSampler(space, n_features, n_drawn, seeds),
        )
        tree = tree if edges is None else edges.restore(tree)
        tree = prune(tree, self.ccp_alpha)
        return {
            "tree_": tree,
            "_predictor": Predictor(tree),
            "limits_": limits,
            "n_outputs_": tree.n_outputs,
            "max_features_": n_drawn,
        }

    def predict(self, X: Any) -> Array:
        """The mean of each row's leaf: (rows,), or (rows, outputs) for several outputs."""
        return self._answer(self._means, X)

    def _means(self, kernels: Kernels, X: Array) -> Array:
        values = self._predictor.values(kernels.space, self._leaves(kernels, X))
        return values[:, 0] if self.n_outputs_ == 1 else values

    def apply(self, X: Any) -> Array:
        """The node number of each row's leaf."""
        return self._answer(self._leaves, X)

    def _leaves(self, kernels: Kernels, X: Array) -> Array:
        return self._predictor.leaves(kernels, X)

    def decision_path(self, X: Any) -> scipy.sparse.csr_matrix:
        """A sparse matrix on the host, rows by nodes, of the nodes that each row passes."""
        leaves = on_host(self.apply(X))
        return decision_path(self.tree_, leaves)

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
