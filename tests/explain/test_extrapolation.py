import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import DecisionTreeRegressor, DetrendedRegressor
from gputree.estimators.ranges import is_outside, training_range
from gputree.kernels.portable import PortableKernels
from tests.strict import StrictSpace

nan, inf = np.nan, np.inf


def detrended(columns, **parameters):
    return DetrendedRegressor(DecisionTreeRegressor(**parameters), columns)


def test_a_tree_is_flat_where_it_is_out_of_range(backend):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10, 120))
    y = np.sin(x) + rng.normal(0, 0.1, 120)
    model = DecisionTreeRegressor(max_depth=5, **backend).fit(x[:, None], y)
    assert model.predict([[10], [20]]) == approx([-0.647939] * 2, abs=1e-6)
    outside = model.out_of_range([[-1], [x[0]], [nan], [x[-1]], [10], [20]])
    assert outside.dtype == bool
    assert outside.tolist() == [[True], [False], [False], [False], [True], [True]]


def test_weightless_rows_and_missing_values_set_no_range(backend):
    X = [[1, nan, -inf], [2, nan, 0], [9, 5, 7]]
    model = DecisionTreeRegressor(**backend).fit(X, [0, 1, 2], [1, 1, 0])
    outside = model.out_of_range([[9, 5, 7], [2, nan, -inf], [-inf, inf, -1e300]])
    assert outside.tolist() == [[True] * 3, [False] * 3, [True, True, False]]


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-2]])
@pytest.mark.parametrize("n_rows", [9, 400_001])
def test_range_in_every_layout(backend, layout, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3)).astype(np.float32)
    X[::4, 1] = nan
    X = layout(X)
    model = DecisionTreeRegressor(n_jobs=2, **backend).fit(X, np.zeros(len(X)))
    np.testing.assert_array_equal(model.feature_range_, [np.nanmin(X, 0), np.nanmax(X, 0)])


def test_range_in_strict_array_code():
    space, X = StrictSpace(), np.float32(np.arange(600).reshape(200, 3))
    with space.activate():
        kernels, there = PortableKernels(space), space.from_host(X)
        bounds = training_range(kernels, there, space.from_host(np.arange(200.0) % 199))
        outside = space.to_host(is_outside(bounds, kernels, there))
    assert np.flatnonzero(outside.all(axis=1)).tolist() == [0, 199]
    assert outside.sum() == 6


def test_unfitted():
    for model in (DecisionTreeRegressor(), detrended(0)):
        with pytest.raises(NotFittedError):
            model.out_of_range([[0]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("columns", ["year", ["year"], 1, [-1]])
def test_the_trend_carries_on(frame, columns):
    month = np.arange(600)
    table = {"month": month % 12, "year": 1960 + month / 12}
    X, y = frame(table), 1.5 * table["year"] + 3 * np.cos(month * np.pi / 6)
    model = detrended(columns).fit(X[:480], y[:480])
    future = X[480:][["year", "month"]]
    assert model.predict(future) == approx(y[480:], abs=0.5)
    assert model.out_of_range(future).mean(axis=0).tolist() == [0, 1]


def test_the_trend_is_weighted_least_squares_in_any_units():
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(50, 3)), rng.normal(size=(50, 2)), rng.integers(0, 4, 50)
    line = LinearRegression().fit(X[:, :2], y, w)
    model = detrended([0, 1]).fit(X, y, w)
    assert model.coef_ == approx(line.coef_)
    assert model.intercept_ == approx(line.intercept_)
    rescaled = detrended([0, 1, 2]).fit(X * [1e20, 1e-20, 0] + [0, 0, 0.1], y, w)
    assert rescaled.coef_ * [1e20, 1e-20, 1] == approx(np.c_[line.coef_, [0, 0]])


def test_a_missing_value_takes_the_mean_trend():
    model = detrended(0).fit([[0], [1], [2], [nan]], [0, 2, 4, 2])
    assert model.predict([[10], [nan]]) == approx([20, 2])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("t", "no column 't'"),
        (2, "below 2"),
        ([], "one column or more"),
        ([0, 0], "each once"),
        (None, "Got None"),
        (1, "infinite in row 0"),
    ],
)
def test_bad_columns(columns, message):
    with pytest.raises(ValueError, match=message):
        detrended(columns).fit([[0, inf], [1, 2]], [0, 1])


@parametrize_with_checks([detrended([0])])
def test_estimator_checks(estimator, check):
    check(estimator)
