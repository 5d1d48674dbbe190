"""One call of a boosting estimator's ``fit``: from checked inputs to fitted attributes."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import Array
from gputree.ensemble.boosting import (
    Part,
    Round,
    best_round,
    boost,
    predictor_of,
    start_scores,
    validation_rows,
)
from gputree.ensemble.losses import Loss
from gputree.ensemble.progress import progress_bar
from gputree.ensemble.steps import Settings, Stepper
from gputree.estimators.base import Training
from gputree.estimators.parameters import resolve_limits, resolve_max_features
from gputree.grow.statistics import weigh
from gputree.grow.weighted import WeightedRows
from gputree.inputs.features import Schema
from gputree.kernels import Kernels
from gputree.model.tree import Tree
from gputree.team import TeamBroken


class Table(NamedTuple):
    """Rows to learn from or to validate on."""

    X: Array
    targets: Array  # (rows,): float64 in multiples of `Problem.unit`, or int32 class codes
    weights: Array | None


class Problem(NamedTuple):
    train: Table
    validation: Table | None
    make_loss: Callable[[WeightedRows, Array], Loss]
    unit: float  # of targets and scores: a power of two that keeps their squares finite
    attributes: dict[str, Any]


class History(NamedTuple):
    """The rounds that a fit starts from."""

    seed: int
    baseline: list[float] | None
    trees: list[Tree]
    train_score: list[float]


class Start(NamedTuple):
    """What is known before the first round. It holds no rows."""

    history: History  # with its baseline
    attributes: dict[str, Any]
    loss_units: list[float]  # the factors that bring a loss into the user's units
    watched: list[float] | None  # the validation loss of the history, if any; None if unwatched


def start_rounds(
    training: Training, problem: Problem, history: History
) -> tuple[Start, Iterator[Round]]:
    """Prepare the rows. The rounds run as they are asked for, until early stopping ends them."""
    kernels, parameters, unit = training.kernels, training.parameters, problem.unit
    patience, table, held_out = parameters["n_iter_no_change"], problem.train, problem.validation
    if patience is not None and held_out is None:
        table, held_out = _hold_out(kernels, table, parameters["validation_fraction"], history.seed)
    reads_rows = parameters["subsample"] < 1 or parameters["max_bins"] is None
    X, rows, loss, weight_scale = _prepare(kernels, table, problem, reads_rows)
    baseline = history.baseline or [score * unit for score in loss.baseline()]
    train = Part(X, loss, start_scores(kernels, X, rows, baseline, history.trees, unit))
    stepper = Stepper(
        loss.data, X, rows, _settings(training, history.seed, loss.data.n_team_rows), weight_scale
    )
    validation, before = None, []
    if held_out is not None:
        X, rows, check, _ = _prepare(kernels, held_out, problem, True)
        validation = Part(X, check, start_scores(kernels, X, rows, baseline, history.trees, unit))
        before = [check.evaluate(validation.scores)] if history.trees else []

    def rounds() -> Iterator[Round]:
        watched, numbers = list(before), range(len(history.train_score), parameters["n_estimators"])
        for finished in boost(stepper, train, validation, numbers, unit):
            yield finished
            watched.append(finished.validation_loss)
            if patience and len(watched) - 1 - best_round(watched, parameters["tol"]) >= patience:
                return

    attributes = problem.attributes | {"max_features_": stepper.settings.n_drawn}
    history, units = history._replace(baseline=baseline), [unit] * loss.degree
    return Start(history, attributes, units, None if validation is None else before), rounds()


def collect_rounds(
    parameters: dict[str, Any], start: Start, source: Iterator[Round]
) -> tuple[dict[str, Any], BaseException | None]:
    """The fitted attributes, and what ended the rounds early but left some to keep.

    That is the loss of a team's member, or Ctrl-C with `warm_start`.
    """
    history, watched = start.history, list(start.watched or [])
    n_done, rounds, interruption = len(history.train_score), [], None

    def in_user_units(value: float) -> float:
        return math.prod([value, *start.loss_units])

    with progress_bar(parameters["verbose"], parameters["n_estimators"], n_done, "round") as bar:
        try:
            for finished in source:
                rounds.append(finished)
                shown = f"loss={in_user_units(finished.train_loss):.5g}"
                if start.watched is not None:
                    watched.append(finished.validation_loss)
                    shown += f", validation={in_user_units(finished.validation_loss):.5g}"
                bar.set_postfix_str(shown, refresh=False)
                bar.update()
        except (KeyboardInterrupt, TeamBroken) as error:
            if not (rounds and (parameters["warm_start"] or isinstance(error, TeamBroken))):
                raise
            interruption = error
    if parameters["n_iter_no_change"] and interruption is None:
        rounds = rounds[: best_round(watched, parameters["tol"]) + (n_done == 0)]

    trees = history.trees + [tree for finished in rounds for tree in finished.trees]
    train_score = history.train_score + [in_user_units(r.train_loss) for r in rounds]
    baseline = np.array(history.baseline)
    return {
        **start.attributes,
        "trees_": trees,
        "_predictor": predictor_of(trees, len(baseline)),
        "baseline_": baseline,
        "loss_": parameters["loss"],
        "seed_": history.seed,
        "n_estimators_": len(train_score),
        "n_trees_per_iteration_": len(baseline),
        "train_score_": np.array(train_score),
        "validation_score_": np.array([in_user_units(v) for v in watched[bool(n_done) :]]),
    }, interruption


def _hold_out(kernels: Kernels, table: Table, share: float, seed: int) -> tuple[Table, Table]:
    """Split the rows of positive weight. Held-out rows stay in the first table, at weight 0."""
    space, xp, team, (X, targets, weights) = kernels.space, kernels.space.xp, kernels.team, table
    used = weigh(space, xp.reshape(targets, (-1, 1)), weights, team)[1]
    n_used, chosen, first = team.sum(used.shape[0]), [], 0
    for span in team.spans(used, space):
        chosen.append(first + validation_rows(n_used, share, seed, span))
        first += len(span)
    held = space.take(used, space.from_host(np.concatenate(chosen)))
    kept = space.full(X.shape[0], 1.0, xp.float64) if weights is None else weights * 1.0
    held_out = Table(*(space.take(array, held) for array in (X, targets, kept)))
    space.put(kept, held, 0.0)
    return Table(X, targets, kept), held_out


def _prepare(
    kernels: Kernels, table: Table, problem: Problem, reads_rows: bool
) -> tuple[Array, Array, Loss, float]:
    """Drop rows of weight 0. Returns X, the rows of it that remain, their loss and weight scale.

    X is copied only if it loses rows and boosting `reads_rows` of it by their new numbers.
    """
    space, xp, (X, targets, weights) = kernels.space, kernels.space.xp, table
    column = xp.reshape(space.cast(targets, xp.float64), (-1, 1))
    samples, rows, weight_scale = weigh(space, column, weights, kernels.team)
    data = WeightedRows(kernels, samples, rows)
    if data.n_rows == X.shape[0]:
        return X, data.all, problem.make_loss(data, targets), weight_scale
    loss = problem.make_loss(data, space.take(targets, rows))
    X, rows = (space.take(X, rows), data.all) if reads_rows else (X, rows)
    return X, rows, loss, weight_scale


def _settings(training: Training, seed: int, n_rows: int) -> Settings:
    parameters, schema = training.parameters, training.schema
    share = parameters["min_weight_fraction_leaf"] * parameters["subsample"]
    fixed = {"min_samples_split": 2, "min_weight_fraction_leaf": share, "min_impurity_decrease": 0}
    return Settings(
        limits=resolve_limits(parameters | fixed, n_rows),
        learning_rate=float(parameters["learning_rate"]),
        l2=float(parameters["l2_regularization"]),
        max_bins=parameters["max_bins"],
        n_drawn=resolve_max_features(parameters["max_features"], schema.n_features),
        direction=resolve_direction(parameters["monotonic_cst"], schema),
        nominal=schema.nominal,
        subsample=float(parameters["subsample"]),
        seed=seed,
    )


def resolve_direction(constraints: Any, schema: Schema) -> np.ndarray | None:
    """``monotonic_cst`` as (features,) int8, or None if it constrains nothing."""
    if constraints is None:
        return None
    if isinstance(constraints, Mapping):
        names = schema.names or ()
        if unknown := [name for name in constraints if name not in names]:
            raise ValueError(
                f"monotonic_cst names {unknown}, which are not column names of X. Fit on a frame "
                "that has them, or give a list with one entry per feature."
            )
        constraints = [constraints.get(name, 0) for name in names] or [0] * schema.n_features
    values = np.asarray(constraints, object)
    if values.shape != (schema.n_features,) or not all(v in (-1, 0, 1) for v in values):
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {schema.n_features} features. "
            f"Got {constraints!r:.200}."
        )
    for feature in schema.nominal:
        if values[feature]:
            raise ValueError(
                f"monotonic_cst constrains {schema.labels[feature]!r}, whose levels have no order. "
                "Give it 0, or make it an ordered category."
            )
    return values.astype(np.int8) if any(values) else None
