"""The boosting estimators for Dask collections."""

import os
from contextlib import ExitStack, closing
from typing import Any, ClassVar, Self

import numpy as np
from dask import is_dask_collection
from distributed import get_client

from gputree.arrays import Array, Space
from gputree.dask import answers
from gputree.dask.shares import Table
from gputree.dask.supervision import run_members
from gputree.estimators import boosting
from gputree.estimators.boosting_base import Boosting, check_validation
from gputree.estimators.boosting_fit import collect_rounds
from gputree.inputs.features import MAX_ROWS
from gputree.kernels import Kernels
from gputree.team import TeamBroken


class DaskBoosting(Boosting):
    """Methods that get a Dask collection use the cluster. For other X they are the local ones."""

    _local: ClassVar[type[Boosting]]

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
        """Fit on the workers of the current client that hold the partitions of X.

        X is a Dask array or frame. The other arguments may be partitioned in any way, or be in
        memory. If a worker is lost, this raises a RuntimeError and keeps the finished rounds.
        """
        check_validation(X_val, y_val, sample_weight_val)
        tables = [{"X": X, "y": y, "sample_weight": sample_weight}]
        if X_val is not None:
            tables.append({"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val})
        with ExitStack() as lifetime:
            self._fit_on_cluster(tables, lifetime)
        return self

    def to_local(self) -> Any:
        """The estimator of the same name in `gputree`, with these parameters and fitted state."""
        local: Any = object.__new__(self._local)
        vars(local).update(vars(self))
        return local

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save `to_local`, which `gputree.load` opens without Dask."""
        self.to_local().save(path)

    def predict(self, X: Any) -> Array:
        """Lazy for a Dask array or frame: an array or a series, with the same partitions."""
        return self._by_partition("predict", X)

    def out_of_range(self, X: Any) -> Array:
        return self._by_partition("out_of_range", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 or accuracy. For a Dask collection X, only a few sums leave the workers."""
        self._check_fitted()
        if not is_dask_collection(X):
            return self.to_local().score(X, y, sample_weight)
        return answers.score(get_client(), self.to_local(), X, y, sample_weight)

    def _fit_on_cluster(self, inputs: list[dict[str, Any]], lifetime: ExitStack) -> None:
        parameters, name = self._checked_parameters(), type(self).__name__
        if not is_dask_collection(X := inputs[0]["X"]):
            raise TypeError(
                f"X must be a Dask array or frame, not a {type(X).__name__}. For rows in memory, "
                f"use gputree.{name}."
            )
        if parameters["max_bins"] is None:
            raise ValueError(
                "max_bins=None sorts whole columns, which needs all rows in one process. Give a "
                f"number of bins, or use gputree.{name}."
            )
        client = get_client()
        tables = [Table(client, lifetime, **each) for each in inputs]
        if (n_rows := max(table.n_rows for table in tables)) > MAX_ROWS:
            raise ValueError(f"X has {n_rows:,} rows; the limit is {MAX_ROWS:,}. Fit on fewer.")
        if self.warm_start and self.__sklearn_is_fitted__():
            model = self.to_local()
        else:  # all members need the same seed
            model = self._local(**parameters).set_params(random_state=self._new_seed())
        with closing(run_members(client, model, tables)) as log:
            attributes, interruption = collect_rounds(parameters, next(log), log)
        self._set_fitted(attributes)
        if isinstance(interruption, TeamBroken):
            raise TeamBroken(
                f"{interruption} The model keeps its {len(self.train_score_)} finished rounds. To "
                "go on from them, set warm_start=True and fit again."
            )
        if interruption is not None:
            raise interruption

    def _by_partition(self, method: str, X: Any) -> Array:
        self._check_fitted()
        if is_dask_collection(X):
            return answers.answer_lazily(self.to_local(), method, X)
        return getattr(self._local, method)(self, X)

    def _read(self, X: Any, unseen: float = np.nan) -> tuple[Kernels, Space, Array]:
        if is_dask_collection(X):  # NumPy would quietly fetch the whole table
            raise TypeError("apply and the staged methods take rows in memory. Pass X.compute().")
        return super()._read(X, unseen)


class GradientBoostingRegressor(DaskBoosting, boosting.GradientBoostingRegressor):
    """`gputree.GradientBoostingRegressor` on a Dask cluster: the same parameters, the same model.

    `device`, `kernels` and `n_jobs` apply on each worker. By default it fits with its own threads.
    """

    _local = boosting.GradientBoostingRegressor


class GradientBoostingClassifier(DaskBoosting, boosting.GradientBoostingClassifier):
    """`gputree.GradientBoostingClassifier` on a Dask cluster. See `GradientBoostingRegressor`."""

    _local = boosting.GradientBoostingClassifier

    def predict_proba(self, X: Any) -> Array:
        return self._by_partition("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Array:
        return self._by_partition("predict_log_proba", X)

    def decision_function(self, X: Any) -> Array:
        return self._by_partition("decision_function", X)
