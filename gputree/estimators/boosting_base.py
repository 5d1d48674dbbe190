"""What the boosting regressor and classifier share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from gputree.arrays import HOST, Array
from gputree.ensemble.boosting import Round, baseline_table
from gputree.estimators.base import Estimator, Training
from gputree.estimators.boosting_fit import History, Problem, Start, collect_rounds, start_rounds
from gputree.estimators.classifier import Classifier
from gputree.estimators.parameters import parameters, resolve_seed
from gputree.estimators.placement import locate, move
from gputree.estimators.warm_start import check_warm_start
from gputree.inputs.features import read_features
from gputree.inputs.targets import read_weights
from gputree.kernels import Kernels
from gputree.model.prediction import ForestPredictor
from gputree.model.tree import Tree

Validation = tuple[Array, Any, Array | None]
"""X as the model reads it, y unchecked, and checked weights."""


@parameters
class BoostingParameters(Estimator):
    loss: str = ""
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = 8
    max_leaf_nodes: int | None = None
    min_samples_leaf: float = 20
    min_weight_fraction_leaf: float = 0.0
    l2_regularization: float = 0.0
    subsample: float = 1.0
    max_features: float | str | None = None
    max_bins: int | None = 255
    categorical_features: Any = "from_dtype"
    monotonic_cst: Any = None
    n_iter_no_change: int | None = None
    tol: float = 1e-4
    validation_fraction: float = 0.1
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = None
    verbose: int | None = None
    device: str = "auto"
    kernels: str = "auto"
    n_jobs: int | None = None


class Boosting(BoostingParameters):
    """Trees fitted in turn to the gradients of a loss. See docs/boosting.md for the parameters."""

    trees_: list[Tree]
    baseline_: np.ndarray
    loss_: str
    seed_: int
    train_score_: np.ndarray
    _predictor: ForestPredictor

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the rounds. Early stopping watches `X_val` and `y_val` if they are given.

        With ``warm_start=True``, Ctrl-C keeps the rounds that had finished.
        """
        check_validation(X_val, y_val, sample_weight_val)
        interruption = None

        def train(training: Training) -> dict[str, Any]:
            nonlocal interruption
            started = self._start(training, X_val, y_val, sample_weight_val)
            attributes, interruption = collect_rounds(training.parameters, *started)
            return attributes

        self._fit_with(train, X, y, sample_weight)
        if interruption is not None:
            raise interruption
        return self

    def apply(self, X: Any) -> Array:
        """Each row's leaf in each tree: (rows, rounds), and for a classifier (..., trees)."""

        def leaves(kernels: Kernels, X: Array) -> Array:
            xp, table = kernels.space.xp, self._predictor.leaves(kernels, X)
            shape = X.shape[0], len(self.train_score_), len(self.baseline_)
            return xp.reshape(table, shape) if isinstance(self, Classifier) else table

        return self._answer(leaves, X)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain over all trees; all 0 if nothing ever split."""
        self._check_fitted()
        unit = max(tree.gain_unit for tree in self.trees_)
        gains = sum(tree.feature_gains() * (tree.gain_unit / unit) ** 2 for tree in self.trees_)
        assert isinstance(gains, np.ndarray)
        return gains / gains.sum() if gains.any() else gains

    def _start(
        self, training: Training, X_val: Any, y_val: Any, weights_val: Any
    ) -> tuple[Start, Iterator[Round]]:
        validation = None
        if X_val is not None:
            validation = self._read_validation(training, X_val, y_val, weights_val)
        problem = self._problem(training, validation)
        return start_rounds(training, problem, self._history(training, problem))

    def _problem(self, training: Training, validation: Validation | None) -> Problem:
        raise NotImplementedError

    def _read_validation(self, training: Training, X: Any, y: Any, weights: Any) -> Validation:
        space, team, (home, X) = training.kernels.space, training.kernels.team, locate(X)
        y, weights = (
            v if at is HOST else move(v, at, space) for at, v in map(locate, (y, weights))
        )
        with in_validation_data():
            X = move(read_features(X, training.schema, type(self).__name__, home), home, space)
            if team.sum(X.shape[0]) == 0:
                raise ValueError("X has no rows.")
            return X, y, read_weights(space, weights, X.shape[0], team)

    def _new_seed(self) -> int:
        is_random = self.subsample < 1 or self.max_features or self.n_iter_no_change
        return resolve_seed(self.random_state) if is_random else 0

    def _history(self, training: Training, problem: Problem) -> History:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return History(self._new_seed(), None, [], [])
        classes = getattr(self, "classes_", None), problem.attributes.get("classes_")
        same = {
            "columns of X": training.schema.continues(self.schema_),
            "loss": self.loss_ == self.loss,
            "classes": np.array_equal(*classes),  # type: ignore[arg-type]
        }
        check_warm_start(self.n_estimators, len(self.train_score_), "rounds", same)
        return History(self.seed_, self.baseline_.tolist(), self.trees_, self.train_score_.tolist())

    def _scores(self, kernels: Kernels, X: Array) -> Array:
        """(rows, outputs), before the link function."""
        scores = baseline_table(kernels.space, self.baseline_, X.shape[0])
        self._predictor.add(kernels, X, scores)
        return scores

    def _staged(self, finish: Callable[[Kernels, Array], Array], X: Any) -> Iterator[Array]:
        """``finish(kernels, scores)`` after each round, delivered where X lives."""
        kernels, home, X = self._read(X)
        space, predictor, n_outputs = kernels.space, self._predictor, len(self.baseline_)
        X = space.call(move, X, home, space)
        scores = space.call(baseline_table, space, self.baseline_, X.shape[0])

        def advance(first: int) -> Array:
            predictor.add(kernels, X, scores, range(first, first + n_outputs))
            return move(finish(kernels, space.xp.asarray(scores, copy=True)), space, home)

        return (space.call(advance, first) for first in range(0, len(predictor.trees), n_outputs))


def check_validation(X: Any, y: Any, weights: Any) -> None:
    if (X is None) != (y is None) or (X is None and weights is not None):
        raise ValueError("X_val and y_val go together: pass both, or no validation data.")


@contextmanager
def in_validation_data() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the validation data: {error}") from None
