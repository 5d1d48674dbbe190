"""What the forest regressor and classifier share."""

import warnings
from collections.abc import Callable
from dataclasses import field
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse

from gputree.arrays import HOST, Array
from gputree.ensemble.bagging import grow_forest, out_of_bag
from gputree.ensemble.bootstrap import Bootstrap, plan_bootstrap
from gputree.ensemble.progress import progress_bar
from gputree.estimators.base import Training
from gputree.estimators.growth import (
    Growth,
)
from gputree.estimators.parameters import is_whole, parameters, resolve_seed
from gputree.estimators.placement import choose_kernels, on_host
from gputree.estimators.tree import DecisionTree
from gputree.estimators.warm_start import check_warm_start
from gputree.grow.exact import Task
from gputree.kernels import Kernels
from gputree.model.paths import decision_path
from gputree.model.prediction import ForestPredictor, Predictor
from gputree.model.tree import Tree

UNKNOWN = -1
"""The draws of a tree that was grown on other rows than the last fit's."""
SHARED_WITH_TREES = (
    *("schema_", "device_", "n_features_in_", "feature_names_in_", "feature_range_", "limits_"),
    *("n_outputs_", "max_features_", "classes_", "n_classes_"),
)


@parameters
class ForestParameters(Growth):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    warm_start: bool = False
    verbose: int | None = None


class RandomForest(ForestParameters):
    trees_: list[Tree]
    seeds_: np.ndarray
    n_samples_: int
    n_draws_: np.ndarray  # of each tree; 0 without a bootstrap
    running_weights_: np.ndarray  # `Bootstrap.running`; empty for equal weights
    _predictor: ForestPredictor
    _tree_class: ClassVar[type[DecisionTree]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. NaN in X is a missing value, and y may have several columns."""
        return self._fit_with(self._train, X, y, sample_weight)

    def _train(self, training: Training) -> dict[str, Any]:
        kernels, space = training.kernels, training.kernels.space
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise ValueError(f"{name} needs bootstrap=True. Set that, or leave {name} unset.")
        task, attributes = self._task(training)
        bootstrap, n_draws, running = None, 0, np.empty(0, np.int64)
        if self.bootstrap:
            size = self.max_samples
            size = size if size is None else int(size) if is_whole(size) else float(size)
            bootstrap = plan_bootstrap(kernels, task, size)
            n_draws = bootstrap.n_draws
            running = running if bootstrap.running is None else space.to_host(bootstrap.running)
        attributes |= {"n_samples_": task.X.shape[0], "running_weights_": running}
        trees, seeds, draws = self._kept(training, attributes)

        key = HOST.rules.mix(resolve_seed(self.random_state))
        fresh = HOST.rules.keyed_hash(key, np.arange(len(trees), self.n_estimators)).tolist()
        if fresh:
            with progress_bar(self.verbose, self.n_estimators, len(trees), "tree") as bar:
                grown = grow_forest(kernels, task, bootstrap, fresh, self._balances, bar.update)
            trees, seeds, draws = trees + grown, seeds + fresh, draws + [n_draws] * len(fresh)
        predictor = ForestPredictor(trees, [0] * len(trees))
        attributes |= {"trees_": trees, "seeds_": np.array(seeds), "n_draws_": np.array(draws)}
        if self.oob_score:
            assert bootstrap is not None
            bags = [bootstrap._replace(n_draws=size) for size in draws]
            values = space.to_host(out_of_bag(kernels, training.X, bags, seeds, predictor))
            attributes |= self._score_out_of_bag(kernels, task, values, attributes)
        return attributes | {"_predictor": predictor}

    @property
    def _balances(self) -> bool:
        """Whether the classes are balanced within each bootstrap sample."""
        return False

    def _kept(
        self, training: Training, attributes: dict[str, Any]
    ) -> tuple[list[Tree], list[int], list[int]]:
        """The trees that a warm start goes on from, their seeds and their numbers of draws."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return [], [], []

        def is_kept(name: str) -> bool:
            old, new = getattr(self, name, None), attributes.get(name)
            return _as_lists(old) == _as_lists(new)

        has_same_rows = is_kept("n_samples_") and is_kept("running_weights_")
        same = {
            "columns of X": training.schema.continues(self.schema_),
            "outputs of y": is_kept("n_outputs_"),
            "classes": is_kept("classes_"),
            "rows, weights or bootstrap, which oob_score needs,": not self.oob_score
            or (has_same_rows and bool((self.n_draws_ > 0).all())),
        }
        check_warm_start(self.n_estimators, len(self.trees_), "trees", same)
        if self.n_estimators == len(self.trees_):
            _warn("With warm_start, no trees are added unless n_estimators is raised.")
        draws = self.n_draws_.tolist() if has_same_rows else [UNKNOWN] * len(self.trees_)
        return self.trees_, self.seeds_.tolist(), draws

    def _score_out_of_bag(
        self, kernels: Kernels, task: Task, values: np.ndarray, attributes: dict[str, Any]
    ) -> dict[str, Any]:
        used = kernels.space.to_host(task.rows)
        rows = used[~np.isnan(values[used, 0])]
        if len(rows) < len(used):
            _warn(
                f"{len(used) - len(rows)} of {len(used)} rows were drawn by every tree, so "
                "oob_score_ leaves them out. Raise n_estimators."
            )
        y = kernels.space.to_host(task.samples.targets)[rows]
        found, score, pair = self._out_of_bag(y, values, rows, attributes)
        score = self.oob_score if callable(self.oob_score) else score
        return found | {"oob_score_": score(*pair) if len(rows) else np.nan}

    def _out_of_bag(
        self, y: np.ndarray, values: np.ndarray, rows: np.ndarray, attributes: dict[str, Any]
    ) -> tuple[dict[str, Any], Callable[..., float], tuple[np.ndarray, np.ndarray]]:
        """The attribute that shows `values`, the usual score, and that score's arguments."""
        raise NotImplementedError

    def _values(self, kernels: Kernels, X: Array) -> Array:
        width = self.trees_[0].nodes.value.shape[1]
        sums = kernels.space.full((X.shape[0], width), 0.0, kernels.space.xp.float64)
        self._predictor.add(kernels, X, sums)
        sums /= float(len(self.trees_))
        return sums

    def apply(self, X: Any) -> Array:
        """The node number of each row's leaf in each tree, (rows, trees)."""
        return self._answer(lambda kernels, X: self._predictor.leaves(kernels, X), X)

    def decision_path(self, X: Any) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
        """A sparse matrix, rows by the nodes of all trees, and where each tree's nodes begin."""
        leaves = on_host(self.apply(X))
        return decision_path(self.trees_, leaves)

    @property
    def estimators_(self) -> list[DecisionTree]:
        """Each tree as an estimator of its own. Changing the list does not change the forest."""
        self._check_fitted()
        if "_members_" not in vars(self):  # by its last character, a new fit drops it
            draws = self.seeds_.tolist(), self.n_draws_.tolist()
            self._members_ = list(map(self._member, self.trees_, *draws))
        return list(self._members_)

    def _member(self, tree: Tree, seed: int, n_draws: int) -> DecisionTree:
        state = vars(self)
        member = self._tree_class(**{name: state[name] for name in Growth.__dataclass_fields__})
        member.random_state = seed
        member.__dict__ |= {name: state[name] for name in SHARED_WITH_TREES if name in state}
        member.tree_, member._predictor = tree, Predictor(tree)
        if n_draws:
            member._bag_ = self._bootstrap(n_draws), seed, self._balances
        return member

    def _bootstrap(self, n_draws: int) -> Bootstrap:
        running = self.running_weights_ if len(self.running_weights_) else None
        return Bootstrap(self.n_samples_, n_draws, running)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        self._check_fitted()
        if UNKNOWN in self.n_draws_:
            raise AttributeError("estimators_samples_ is unknown after a warm start on other rows.")
        kernels, rows = choose_kernels(HOST, self.kernels, 1, 0), np.arange(self.n_samples_)

        def drawn(seed: int, n_draws: int) -> np.ndarray:
            if n_draws == 0:
                return rows.copy()
            counts = self._bootstrap(n_draws).counts(kernels, [seed])
            return rows.repeat(counts.astype(np.intp))

        return list(map(drawn, self.seeds_.tolist(), self.n_draws_.tolist()))

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the trees' importances; all 0 if nothing was gained."""
        self._check_fitted()
        shares = np.sum([tree.compute_feature_importances() for tree in self.trees_], axis=0)
        return shares / shares.sum() if shares.any() else shares

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> DecisionTree:
        return self.estimators_[index]


def _warn(message: str) -> None:
    """At the line that called into gputree."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    n_ours = len(list(takewhile(lambda name: name.startswith("gputree."), modules)))
    warnings.warn(message, stacklevel=n_ours + 1)


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, list) else np.asarray(value).tolist()
