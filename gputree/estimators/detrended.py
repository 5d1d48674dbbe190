"""A linear trend under any regressor, so that predictions move outside the training range."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gputree.arrays import HOST, Array
from gputree.estimators.placement import locate, move, on_host
from gputree.estimators.saving import Saveable
from gputree.inputs.card_frames import is_cudf
from gputree.inputs.features import as_table, positions_of, read_features, read_training_features
from gputree.inputs.targets import read_targets, read_weights


class DetrendedRegressor(MetaEstimatorMixin, RegressorMixin, Saveable, BaseEstimator):
    """Fits a linear trend on some columns, and `estimator` on what the trend leaves.

    Parameters
    ----------
    estimator : regressor
        It is cloned, and sees every column of X, those of the trend included.
    columns : str, int, or a list of them
        The trend's columns, by name or position. A missing value counts as its column's mean.
        Dates and durations count in seconds, and ordered categories by rank.

    Attributes
    ----------
    estimator_ : regressor
        Fitted on the residuals.
    coef_, intercept_
        The weighted least-squares trend, shaped as in scikit-learn's ``LinearRegression``.
    columns_ : list of int
        The positions of the trend's columns.
    feature_names_in_, n_features_in_
        As in scikit-learn.
    """

    def __init__(self, estimator: Any, columns: Any) -> None:
        self.estimator = estimator
        self.columns = columns

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, names = _as_table(X, is_training=True)
        positions = _positions(self.columns, names, table.shape[1])
        values, schema = read_training_features(_trend_columns(table, positions))
        for feature in schema.nominal[:1]:
            key = names[positions[feature]] if names else positions[feature]
            raise ValueError(
                f"Column {key!r} of X holds levels that have no order, so it has no linear trend. "
                "Name columns of numbers, dates or ordered categories."
            )
        values = _finite(values, positions)
        targets = read_targets(HOST, on_host(y), len(values))
        weights = read_weights(HOST, on_host(sample_weight), len(values))
        centre, slopes, level = _least_squares(values, targets, weights)
        if targets.shape[1] == 1:
            targets, slopes, level = targets[:, 0], slopes[:, 0], level[0]
        residuals = targets - (_centred(values, centre) @ slopes + level)
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.estimator_ = clone(self.estimator).fit(X, residuals, **weighted)
        self.coef_, self.intercept_ = slopes.T, level - centre @ slopes
        self._centre, self._level = centre, level
        self._trend_schema = replace(schema, names=None)  # `predict` matches the names itself
        self.columns_, self.n_features_in_ = positions, table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, object)
        return self

    def predict(self, X: Any) -> Array:
        """The trend plus the estimator's prediction."""
        check_is_fitted(self)
        home, residuals = locate(self.estimator_.predict(X))  # first, because it checks X
        if residuals.shape[0] == 0:
            return residuals
        (table, names), positions = _as_table(X, is_training=False), self.columns_
        if names and hasattr(self, "feature_names_in_"):
            positions = _positions(self.feature_names_in_[positions], names, len(names))
        columns = _trend_columns(table, positions)
        values = read_features(columns, self._trend_schema, type(self).__name__)
        trend = _centred(_finite(values, positions), self._centre) @ self.coef_.T + self._level
        return residuals + move(trend, HOST, home)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 of the predictions for X."""
        return r2_score(on_host(y), on_host(self.predict(X)), sample_weight=on_host(sample_weight))

    @available_if(lambda self: hasattr(self.estimator, "out_of_range"))
    def out_of_range(self, X: Any) -> Array:
        """The estimator's answer. In a trend column, True means that the trend is extended."""
        check_is_fitted(self)
        return self.estimator_.out_of_range(X)


def _as_table(X: Any, is_training: bool) -> tuple[Any, tuple[str, ...] | None]:
    """A frame or a host array, and its names. Most columns are the estimator's business."""
    return as_table(X if is_cudf(X) else on_host(X), HOST, is_training)


def _positions(columns: Any, names: tuple[str, ...] | None, n_features: int) -> list[int]:
    keys = list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
    positions = positions_of(keys, names, n_features, "columns")
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"columns must name one column or more, each once. Got {columns!r}.")
    return positions


def _trend_columns(table: Any, positions: list[int]) -> Any:
    columns = table[:, positions]
    return columns if isinstance(columns, np.ndarray) else on_host(columns.to_native())


def _finite(values: np.ndarray, positions: list[int]) -> np.ndarray:
    """(rows, trend columns) float64"""
    values = values.astype(np.float64)
    for row, column in np.argwhere(np.isinf(values))[:1]:
        raise ValueError(
            f"Column {positions[column]} of X is infinite in row {row}, so it has no linear trend. "
            "Replace the value with a number or NaN."
        )
    return values


def _centred(values: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0.0, values - centre)


def _least_squares(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns' means, the slopes (columns, outputs), and the targets' means."""
    weights = np.ones(len(values)) if weights is None else weights / weights.max()
    values, targets, weights = values[weights > 0], targets[weights > 0], weights[weights > 0]
    # Measured from one of its own values, a constant column is exactly zero and gets no slope.
    origin = np.nan_to_num(np.fmin.reduce(values))
    present = weights @ ~np.isnan(values)
    centre = origin + weights @ _centred(values, origin) / np.where(present > 0, present, 1.0)
    level = weights / weights.sum() @ targets
    root = np.sqrt(weights)[:, None]
    design = _centred(values, centre) * root
    # On one scale, so that a column in small units is not mistaken for rounding noise.
    scale = np.where(design.any(axis=0), np.abs(design).max(axis=0), 1.0)
    slopes = np.linalg.lstsq(design / scale, (targets - level) * root)[0]
    return centre, slopes / scale[:, None], level
