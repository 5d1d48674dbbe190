"""Gradient boosting."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gputree.arrays import Array, Space
from gputree.elementary import exp, sigmoid
from gputree.ensemble import losses
from gputree.estimators.base import Regressor, Training
from gputree.estimators.boosting_base import Boosting, Validation, in_validation_data
from gputree.estimators.boosting_fit import Problem, Table, resolve_direction
from gputree.estimators.classifier import Classifier, likeliest
from gputree.estimators.parameters import FORMS, one_of, parameters
from gputree.grow.weighted import unit_above
from gputree.inputs.labels import Labels, read_labels, weigh_classes
from gputree.inputs.targets import read_single_target
from gputree.kernels import Kernels


def _vector(space: Space, like: Array) -> Array:
    return space.empty(like.shape[0], space.xp.float64)


@parameters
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
    min_weight_fraction_leaf : float
        The least share of all rows' weighted Hessians that a leaf needs.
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

    loss: str = "squared_error"
    alpha: float = 0.9

    _forms = FORMS | {
        "loss": (one_of("squared_error", "absolute_error", "huber", "quantile", "poisson"),)
    }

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
            with in_validation_data():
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


@parameters
class GradientBoostingClassifier(Classifier, Boosting):
    """Gradient-boosted trees for log loss: one tree per round, or one per class if over two.

    Parameters
    ----------
    loss : "log_loss"
    class_weight : dict, "balanced" or None
        Multiplies ``sample_weight``, in the validation data too.

    The other parameters and the attributes are those of `GradientBoostingRegressor`.
    """

    loss: str = "log_loss"
    class_weight: Any = None

    _forms = FORMS | {"loss": (one_of("log_loss"),)}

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
            with in_validation_data():
                own = read_labels(space, y, X.shape[0], several_outputs=False).pooled(space, team)
                code_of = {label: code for code, label in enumerate(classes.tolist())}
                if unknown := [label for label in own.classes[0].tolist() if label not in code_of]:
                    raise ValueError(f"y holds {unknown[0]!r}, which no training row has.")
                recode = np.array([code_of[label] for label in own.classes[0].tolist()], np.int32)
                codes = space.take(space.from_host(recode), own.codes[:, 0])
                own = Labels([classes], codes[:, None])
                weights = weigh_classes(space, own, self.class_weight, weights, team)
                held_out = Table(X, codes, weights)
        make_loss: Any = partial(losses.MulticlassLogLoss, n_classes=len(classes))
        make_loss = losses.BinaryLogLoss if len(classes) == 2 else make_loss
        return Problem(train, held_out, make_loss, 1.0, labels.attributes())


def _both_chances(score: Any) -> Any:
    return sigmoid(-score), sigmoid(score)


def _squeezed(kernels: Kernels, scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores
