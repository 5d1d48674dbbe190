"""Predictions and scores for Dask collections, partition by partition."""

from contextlib import ExitStack
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from distributed import Client
from sklearn.base import is_classifier

from gputree.arrays import HOST
from gputree.dask.shares import Share, Table, by_rows, join
from gputree.dask.watching import Watch
from gputree.estimators.boosting_base import Boosting
from gputree.estimators.placement import on_host
from gputree.inputs.targets import read_single_target, read_weights


def answer_lazily(model: Boosting, method: str, X: Any) -> Any:
    """A collection of the kind of X, with its partitions. Its columns are checked at once."""
    X, shared = by_rows(X), _one_task(model)
    if not isinstance(X, da.Array):
        meta = _indexed_answer(X._meta, model, method)
        return X.map_partitions(_indexed_answer, shared, method, meta=meta)
    no_rows = np.empty((0, *X.shape[1:]) if X.ndim == 2 else (0,) * X.ndim)
    empty = _answer(no_rows, model, method)
    axes = "ik"[: empty.ndim]
    return da.blockwise(
        _answer,
        axes,
        *(X, "ij", shared, None, method, None),
        new_axes=dict(zip("k", empty.shape[1:], strict=False)),
        concatenate=True,
        meta=empty,
    )


def score(client: Client, model: Boosting, X: Any, y: Any, sample_weight: Any) -> float:
    """Accuracy or R^2, from a few sums per partition."""
    with ExitStack() as lifetime:
        table = Table(client, lifetime, X=X, y=y, sample_weight=sample_weight)
        shared = client.compute(_one_task(model))
        lifetime.callback(shared.release)
        bounds = pairwise(table.X.bounds)
        shares = [table.share([range(first, last)]) for first, last in bounds if first < last]
        tasks = [client.submit(_sums, shared, share, pure=False) for share in shares]
        weight, error, mean, variance = np.array(Watch(client).gather(tasks)).T
    if not weight.any():
        raise ValueError("sample_weight is zero for all rows. Give some row a positive weight.")
    error = np.average(error, weights=weight)
    if is_classifier(model):
        return float(1 - error)
    mean = mean - mean[weight.argmax()]  # so that a constant target has no variance at all
    variance = np.average(variance + (mean - np.average(mean, weights=weight)) ** 2, weights=weight)
    return float(1 - error / variance) if variance else float(error == 0)


def _one_task(model: Boosting) -> Any:
    """The model stands in a graph once. It gets one thread, as Dask runs a task in each."""
    model.set_params(n_jobs=model.n_jobs or 1)
    return dask.delayed(model, name=f"gputree-model-{uuid4().hex}", traverse=False)


def _answer(X: Any, model: Boosting, method: str) -> Any:
    return getattr(model, method)(X)


def _indexed_answer(X: Any, model: Any, method: str) -> Any:
    """A series or frame with the index of X, by which Dask lines it up with other columns."""
    values = _answer(X, model, method)
    if values.ndim == 1:
        return type(X)({method: values}, index=X.index)[method]
    names = model.schema_.labels if method == "out_of_range" else model.classes_
    return type(X)(values, index=X.index, columns=list(names))


def _sums(model: Any, share: Share) -> tuple[float, float, float, float]:
    """The rows' weight, their mean error, and their targets' mean and variance."""
    X, y, weights = map(join, share)
    y, weights = on_host(y), on_host(weights)
    if weights is not None and not np.any(weights):
        return 0, 0, 0, 0
    weights = read_weights(HOST, weights, X.shape[0])
    total = X.shape[0] if weights is None else weights.sum()
    if is_classifier(model):
        return total, 1 - model.score(X, y, weights), 0, 0
    y = read_single_target(HOST, y, X.shape[0], non_negative=False)
    mean = y[0] + np.average(y - y[0], weights=weights)
    squares = np.stack([y - on_host(model.predict(X)), y - mean]) ** 2
    error, variance = np.average(squares, axis=1, weights=weights)
    return total, error, mean, variance
