"""Gradient boosting."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.elementary import exp, sigmoid
from gputree.ensemble import losses
from gputree.ensemble.boosting import Round, baseline_table
from gputree.estimators.base import Estimator, Regressor, Training
from gputree.estimators.boosting_fit import (
    History,
    Problem,
    Start,
    Table,
    collect_rounds,
    resolve_direction,
    start_rounds,
)
from gputree.estimators.classifier import Classifier, likeliest
from gputree.estimators.parameters import FORMS, one_of, resolve_seed
from gputree.estimators.placement import locate, move
from gputree.grow.weighted import unit_above
from gputree.inputs.features import read_features
from gputree.inputs.labels import read_labels, weigh_classes
from gputree.inputs.targets import read_single_target, read_weights
from gputree.kernels import Kernels
from gputree.model.prediction import ForestPredictor
from gputree.model.tree import Tree

Validation = tuple[Array, Any, Array | None]
"""X as the model reads it, y unchecked, and checked weights."""


class Boosting(Estimator):
    """Trees fitted in turn to the gradients of a loss. See docs/boosting.md for the parameters."""

    loss: str
    monotonic_cst: Any
    n_estimators: int
    subsample: float
    max_features: float | str | None
    n_iter_no_change: int | None
    warm_start: bool
    random_state: Any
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
        with _in_validation_data():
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
        if self.n_estimators < len(self.train_score_):
            raise ValueError(
                f"With warm_start, n_estimators={self.n_estimators} must be at least the "
                f"{len(self.train_score_)} rounds that are fitted already."
            )
        classes = getattr(self, "classes_", None), problem.attributes.get("classes_")
        same = {
            "columns of X": self.schema_ == training.schema,
            "loss": self.loss_ == self.loss,
            "classes": np.array_equal(*classes),  # type: ignore[arg-type]
        }
        if changed := [name for name, is_same in same.items() if not is_same]:
            raise ValueError(
                f"warm_start cannot go on: the {changed[0]} changed since the last fit. Undo that, "
                "or set warm_start=False."
            )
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
def _in_validation_data() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the validation data: {error}") from None


def _vector(space: Space, like: Array) -> Array:
    return space.empty(like.shape[0], space.xp.float64)


class GradientBoostingRegressor(Regressor, Boosting):
    """Gradient-boosted regression trees.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber", "quantile" or "poisson"
    alpha : float
        The quantile to predict, or the share of errors that "huber" treats as squared.
    n_estimators, learning_rate : int, float
        The most rounds, and the factor on each round's step.
    max_depth, max_leaf_nodes, min_samples_leaf, max_features, max_bins, categorical_features
        As for `DecisionTreeRegressor`.
    l2_regularization : float
        Added to a leaf's sum of Hessians.
    subsample : float
        Each row's chance to take part in a round.
    monotonic_cst : sequence or dict of -1, 0 and 1, or None
        Per feature or column name: predictions may only fall, are free, or may only rise.
    n_iter_no_change, tol, validation_fraction : int or None, float, float
        Stop once the validation loss has not fallen by the share `tol` for this many rounds, and
        keep the best round. Without ``X_val``, that fraction of the rows is held out.
    warm_start : bool
        Add rounds to those of the last fit.
    verbose : int or None
        A progress bar: always, never (0), or for long fits on a terminal or in a notebook (None).
    random_state, device, kernels, n_jobs
        As for `DecisionTreeRegressor`.

    Attributes
    ----------
    trees_, baseline_
        The score is ``baseline_`` plus the trees' leaf values, which include the learning rate.
    n_estimators_ : int
        The rounds kept.
    train_score_, validation_score_
        The mean loss after each round kept, and after each round that the last fit ran.
    """

    alpha: float
    _forms: ClassVar = FORMS | {
        "loss": (one_of("squared_error", "absolute_error", "huber", "quantile", "poisson"),)
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        alpha: float = 0.9,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_depth: int | None = 8,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int | None = None,
        device: str = "auto",
        kernels: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        return self._answer(self._predictions, X)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return self._staged(self._linked, X)

    def _predictions(self, kernels: Kernels, X: Array) -> Array:
        return self._linked(kernels, self._scores(kernels, X))

    def _linked(self, kernels: Kernels, scores: Array) -> Array:
        if self.loss_ == "poisson":
            return kernels.apply(exp, _vector(kernels.space, scores), scores[:, 0])
        return scores[:, 0]

    def _problem(self, training: Training, validation: Validation | None) -> Problem:
        space, xp, alpha = training.kernels.space, training.kernels.space.xp, self.alpha
        is_count = self.loss == "poisson"

        def read(X: Array, y: Any, weights: Array | None) -> Table:
            return Table(
                X, read_single_target(space, y, X.shape[0], non_negative=is_count), weights
            )

        tables = [read(training.X, training.y, training.weights)]
        if validation is not None:
            with _in_validation_data():
                tables.append(read(*validation))
        unit = 1.0
        if not is_count:
            _, targets, weights = tables[0]
            sizes = xp.abs(targets if weights is None else xp.where(weights > 0, targets, 0.0))
            unit = unit_above(training.kernels.team.largest(sizes, space) or 1.0)
        train, *held_out = (table._replace(targets=table.targets / unit) for table in tables)
        make_loss: dict[str, Any] = {
            "squared_error": losses.SquaredError,
            "absolute_error": partial(losses.Quantile, alpha=0.5, factor=2.0),
            "quantile": partial(losses.Quantile, alpha=float(alpha)),
            "huber": partial(losses.Huber, alpha=float(alpha)),
            "poisson": losses.Poisson,
        }
        return Problem(train, next(iter(held_out), None), make_loss[self.loss], unit, {})


class GradientBoostingClassifier(Classifier, Boosting):
    """Gradient-boosted trees for log loss: one tree per round, or one per class if over two.

    Parameters
    ----------
    loss : "log_loss"
    class_weight : dict, "balanced" or None
        Multiplies ``sample_weight``, in the validation data too.

    The other parameters and the attributes are those of `GradientBoostingRegressor`.
    """

    class_weight: Any
    _forms: ClassVar = FORMS | {"loss": (one_of("log_loss"),)}

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        class_weight: Any = None,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_depth: int | None = 8,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int | None = None,
        device: str = "auto",
        kernels: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> Array:
        """Log odds: (rows,) of the second class if there are two, else (rows, classes)."""
        return self._answer(lambda kernels, X: _squeezed(kernels, self._scores(kernels, X)), X)

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        return self._staged(_squeezed, X)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        return self._staged(self._linked, X)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        return map(self._labels, self._staged(self._likeliest, X))

    def _codes(self, kernels: Kernels, X: Array) -> Array:
        return self._likeliest(kernels, self._scores(kernels, X))

    def _likeliest(self, kernels: Kernels, scores: Array) -> Array:
        space = kernels.space
        if len(self.classes_) == 2:
            return space.cast(scores > 0, space.xp.int64)
        return likeliest(space, self._classes, scores)

    def _probabilities(self, kernels: Kernels, X: Array) -> Array:
        return self._linked(kernels, self._scores(kernels, X))

    def _linked(self, kernels: Kernels, scores: Array) -> Array:
        space, xp = kernels.space, kernels.space.xp
        if len(self.classes_) == 2:
            table = space.empty((scores.shape[0], 2), xp.float64)
            return kernels.apply(_both_chances, table, scores[:, 0])
        gaps = xp.reshape(scores - xp.max(scores, axis=1, keepdims=True), (-1,))
        odds = xp.reshape(kernels.apply(exp, _vector(space, gaps), gaps), scores.shape)
        # Integers add up to the same in any order, and so on any device.
        steps = 2.0 ** (62 - scores.shape[1].bit_length())
        total = xp.sum(space.cast(odds * steps, xp.int64), axis=1, keepdims=True)
        return odds / (space.cast(total, xp.float64) / steps)

    def _problem(self, training: Training, validation: Validation | None) -> Problem:
        space, team, n_rows = training.kernels.space, training.kernels.team, training.X.shape[0]
        labels = read_labels(space, training.y, n_rows, several_outputs=False).pooled(space, team)
        (classes,) = labels.classes
        if len(classes) > 2 and resolve_direction(self.monotonic_cst, training.schema) is not None:
            raise ValueError("monotonic_cst needs two classes: more have no order. Leave it out.")
        weights = weigh_classes(space, labels, self.class_weight, training.weights, team)
        train, held_out = Table(training.X, labels.codes[:, 0], weights), None
        if validation is not None:
            X, y, weights = validation
            with _in_validation_data():
                own = read_labels(space, y, X.shape[0], several_outputs=False).pooled(space, team)
                code_of = {label: code for code, label in enumerate(classes.tolist())}
                if unknown := [label for label in own.classes[0].tolist() if label not in code_of]:
                    raise ValueError(f"y holds {unknown[0]!r}, which no training row has.")
                recode = np.array([code_of[label] for label in own.classes[0].tolist()], np.int32)
                codes = space.take(space.from_host(recode), own.codes[:, 0])
                weights = weigh_classes(space, own, self.class_weight, weights, team)
                held_out = Table(X, codes, weights)
        make_loss: Any = partial(losses.MulticlassLogLoss, n_classes=len(classes))
        make_loss = losses.BinaryLogLoss if len(classes) == 2 else make_loss
        return Problem(train, held_out, make_loss, 1.0, labels.attributes())


def _both_chances(score: Any) -> Any:
    return sigmoid(-score), sigmoid(score)


def _squeezed(kernels: Kernels, scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores
