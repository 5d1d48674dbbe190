"""Questions about splits: a fitted tree's report, and the score of any one cut."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from gputree.arrays import HOST, Array, Space
from gputree.ensemble.bootstrap import Bootstrap, fill_bags
from gputree.estimators.base import Training
from gputree.estimators.growth import Growth
from gputree.estimators.parameters import (
    FLAG,
    FORMS,
    NON_NEGATIVE,
    check_parameter,
    number,
    resolve_seed,
    whole,
)
from gputree.estimators.placement import (
    choose_kernels,
    locate,
    locate_targets,
    move,
    on_host,
    space_to_predict,
)
from gputree.explain.level import TrainingRows
from gputree.explain.replay import other_data
from gputree.explain.report import SplitReport, make_report
from gputree.explain.scoring import score_sides
from gputree.explain.text import tree_and_schema
from gputree.grow.stopping import Limits
from gputree.inputs.features import read_features, read_training_features
from gputree.inputs.frames import as_frame, series_as_frame
from gputree.inputs.numbers import as_array
from gputree.inputs.targets import read_targets, read_weights
from gputree.kernels.structures import Weighting

THRESHOLD = number("a number other than NaN", lambda v: not math.isnan(v))


class SplitReportMixin(Growth):
    """For single trees."""

    limits_: Limits
    max_features_: int
    device_: str
    _bag_: tuple[Bootstrap, int, bool]  # in a forest's tree: its draws, seed and class balancing

    def split_report(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        max_depth: int | None = 4,
        n_resamples: int = 200,
        tolerance: float = 0.01,
        random_state: int | np.random.RandomState | None = 0,
        feature_names: Sequence[str] | None = None,
    ) -> SplitReport:
        """Which other features could have made each split, and how often they would have.

        Parameters
        ----------
        X, y, sample_weight
            The training data. For a tree of a forest, pass the forest's. Data that does not
            reproduce the tree is refused.
        max_depth : int or None
            How many levels of splits to cover.
        n_resamples : int
            Bootstrap resamples of each node's rows. With 0, verdicts rest on gains alone.
        tolerance : float
            A feature whose gain is within this fraction of the chosen one is a close rival.
        random_state : int, RandomState or None
            Seeds the resamples, which are the same on every device.
        feature_names : sequence of str or None
            Names to show in place of the fitted ones.
        """
        tree, schema = tree_and_schema(self, feature_names)
        check_parameter("max_depth", max_depth, FORMS["max_depth"])
        check_parameter("n_resamples", n_resamples, (whole(0),))
        check_parameter("tolerance", tolerance, (NON_NEGATIVE,))
        check_parameter("random_state", random_state, FORMS["random_state"])
        home, X = self._report_features(X)
        others = locate_targets(y), locate_targets(sample_weight)
        space = space_to_predict(self.device_ if self.device == "auto" else self.device, home)
        kernels = choose_kernels(space, self.kernels, self.n_jobs, X.size * (1 + n_resamples))

        def run() -> SplitReport:
            y, weights = (value if at is HOST else move(value, at, space) for at, value in others)
            weights = read_weights(space, weights, X.shape[0])
            data = self.schema_, move(X, home, space), y, weights
            return make_report(
                self._training_rows(Training(kernels, self._checked_parameters(), *data)),
                tree,
                self.limits_,
                schema,
                saw_all_features=self.max_features_ == tree.n_features,
                max_depth=max_depth,
                n_resamples=int(n_resamples),
                tolerance=float(tolerance),
                seed=resolve_seed(random_state),
            )

        return space.call(run)

    def _report_features(self, X: Any) -> tuple[Space, Array]:
        """Where X lives, and X as the grower took it."""
        home, X = locate(X)
        X = read_features(X, self.schema_, type(self).__name__, home)
        if X.shape[0] == 0:
            raise ValueError("X has no rows. Pass the data that the tree was fitted on.")
        return home, X

    def _training_rows(self, training: Training) -> TrainingRows:
        kernels, space, X = training.kernels, training.kernels.space, training.X
        task, _ = self._task(training)
        samples, rows, scale = task.samples, task.rows, task.weight_scale
        if hasattr(self, "_bag_"):
            bootstrap, seed, balances = self._bag_
            if bootstrap.n_rows != X.shape[0] or bootstrap.n_draws < 0:
                raise other_data("these are not the rows that its forest drew from")
            samples, rows, _ = fill_bags(kernels, task, bootstrap.on(space), [seed], balances)
            scale = 1.0
        weights = space.full(X.shape[0], 0.0, space.xp.float64)
        is_equal = samples.weighting is Weighting.EQUAL
        space.put(weights, rows, scale if is_equal else space.take(samples.weights, rows) * scale)
        binned = None if task.edges is None else (task.X, task.edges)
        kind = {"criterion": samples.criterion, "n_classes": samples.n_classes}
        return TrainingRows(
            kernels, X, samples.targets, weights, binned, training.schema.nominal, **kind
        )


def score_split(
    x: Any, y: Any, threshold: Any, sample_weight: Any = None, *, missing_left: bool | None = None
) -> Bunch:
    """Score the cut ``x <= threshold`` of one feature, as a regression tree would.

    `threshold` is a value of the kind that x holds, such as a number, a date or an ordered level.
    If it is a set or a list, the cut is ``x in threshold``.

    Returns ``n_left``, ``n_right``, ``mean_left``, ``mean_right``, ``sse_parent``, ``sse_left``,
    ``sse_right`` and ``gain``, as keys and as attributes. Rows where x is NaN join the side that
    gains more, unless `missing_left` names one. An empty side has a mean of NaN.
    """
    column, threshold = _read_cut(on_host(x), threshold)
    targets = read_targets(HOST, on_host(y), len(column))
    weights = read_weights(HOST, on_host(sample_weight), len(column))
    kernels = choose_kernels(HOST, "portable", 1, len(column))  # one cut does not repay compiling
    sides = [bool(missing_left)]
    if missing_left is None and np.isnan(column).any():
        sides.append(True)
    with HOST.activate():
        ways = (HOST.rules.goes_left(column, threshold, side) for side in sides)
        scores = [score_sides(kernels, go_left, targets, weights) for go_left in ways]
    return max(scores, key=lambda score: score.gain)


def _read_cut(x: Any, threshold: Any) -> tuple[np.ndarray, float]:
    """The user's cut as (rows,) floats and a threshold on them."""
    table = series_as_frame(x)
    if as_frame(table) is None:
        table = as_array(table, "x")
        table = table.reshape(-1, 1) if table.ndim == 1 else table
    if table.shape[1:] != (1,):
        raise ValueError(f"x must be one feature, of shape (rows,), not {table.shape}.")
    is_set = isinstance(threshold, Set | list | tuple)
    matrix, schema = read_training_features(table, HOST, [0] if is_set else "from_dtype")
    column = matrix[:, 0]
    if schema.is_numeric and not is_set:
        threshold = float(threshold) if isinstance(threshold, Decimal) else threshold
        check_parameter(
            "threshold", threshold, (THRESHOLD, FLAG) if schema.codings else (THRESHOLD,)
        )
        return column, float(threshold)
    if schema.nominal and not is_set:
        raise ValueError("The levels of x have no order. As threshold, pass a set of them.")
    cells = np.fromiter(threshold if is_set else [threshold], object)[:, None]
    try:
        if isinstance(threshold, str) and schema.coding_of[0].kind in ("datetime", "instant"):
            cells[0, 0] = datetime.fromisoformat(threshold.replace(" UTC", "Z"))
        values = read_features(cells, replace(schema, names=None), "score_split")[:, 0]
    except ValueError:
        raise ValueError(
            f"threshold must be of the kind that x holds. Got {threshold!r}."
        ) from None
    for cell in cells[np.isnan(values), 0][:1]:
        raise ValueError(f"threshold names {cell!r}, which is not among the values of x.")
    if is_set:
        return np.where(np.isnan(column), np.nan, ~np.isin(column, values)), 0.5
    return column, float(values[0])
