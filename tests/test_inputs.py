"""Data as users hold it works, and bad data is refused with its cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gputree import DecisionTreeRegressor
from tests.equality import assert_same_bits, assert_same_tree
from tests.tables import mixed_table, weights_of

COLUMNS = {
    "count": [3, 1, None, 2, 0],
    "flag": [True, None, False, True, False],
    "size": [0.5, 1.5, None, 0.5, 0.5],
}
X = np.array(list(COLUMNS.values()), float).T.copy()
Y = [1.0, 2, 4, 8, 16]


@pytest.fixture
def model(backend):
    return DecisionTreeRegressor(**backend)


HOLDERS = {
    "lists with None": lambda: list(zip(*COLUMNS.values(), strict=True)),
    "objects": lambda: X.astype(object),
    "decimals": lambda: [[Decimal(x) for x in row] for row in X],
    "float16": lambda: X.astype(np.float16),
    "long double": lambda: X.astype(np.longdouble),
    "masked": lambda: np.ma.array(np.nan_to_num(X).copy(), mask=np.isnan(X)),
    "sparse": lambda: scipy.sparse.coo_array(X),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas, unnamed": lambda: pd.DataFrame(X, index=[4, 4, 2, 1, 0]),
    "pandas, nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas, arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects with NA": lambda: pd.DataFrame(COLUMNS).convert_dtypes().astype(object),
    "pandas, sparse": lambda: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "objects with NA": lambda: pd.DataFrame(COLUMNS).convert_dtypes().to_numpy(),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_any_holder_of_the_same_numbers_gives_the_same_model(model, holder):
    expected = model.fit(X, Y).tree_
    assert_same_tree(model.fit(HOLDERS[holder](), Y), expected)
    assert_array_equal(model.predict(HOLDERS[holder]()), Y)


@pytest.mark.parametrize("hold", [tuple, np.uint8, np.float32, pd.Series, pl.Series, pa.array])
def test_any_holder_of_targets_and_weights(model, hold):
    expected = model.fit(X, Y, Y).tree_
    assert_same_tree(model.fit(X, hold(Y), hold(Y)), expected)


def test_one_row(model):
    assert model.fit([[1, np.nan]], [5]).predict([[0, 0]]) == 5


@pytest.mark.parametrize("weighting", [None, "whole", "fractional"])
@pytest.mark.parametrize("shape", [(60, 6), (60, 1), (1, 6)])
def test_inputs_are_not_modified(model, weighting, shape):
    X, y = mixed_table(60)
    X[0], y[0] = -0.0, -0.0
    weights = weighting and weights_of(weighting, shape[0]) + 1
    given = X[: shape[0], : shape[1]].copy(), y[: shape[0]], weights
    before = [np.copy(array) for array in given]
    model.fit(*given).decision_path(given[0])
    for array, original in zip(given[: 2 + bool(weighting)], before, strict=False):
        assert_same_bits(array, original)
        assert array.flags.writeable


def test_the_model_keeps_no_view_of_its_inputs(model):
    features, targets = X.copy(), np.array(Y)
    model.fit(features, targets)
    features[:], targets[:] = 0, 0
    assert_array_equal(model.predict(X), Y)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (([1, 2], [0, 1]), "X must be 2D.*reshape"),
        ((np.zeros((2, 2, 2)), [0, 1]), "X must be 2D"),
        ((None, [0, 1]), "X must be an array"),
        ((np.zeros((0, 2)), []), "X has 0 sample"),
        ((np.zeros((2, 0)), [0, 1]), "X has 0 feature"),
        (([[1, 2], [3]], [0, 1]), "X is not rectangular"),
        (([[1j], [2]], [0, 1]), "Complex.*X"),
        (([[None, 1], [2, "n/a"]], [0, 1]), "Column 1 .* 'n/a'"),
        (([[1], [10**400]], [0, 1]), "Column 0 .* row 1"),
        ((pd.DataFrame({"a": [1, 2], "b": [1, {}]}), [0, 1]), "'b'"),
        ((pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1]), "duplicate"),
        ((pd.DataFrame([[1, 2], [3, 4]], columns=["a", 0]), [0, 1]), "column names"),
        ((X, None), "y is None"),
        ((X, Y[:4]), "X and y .* 5 and 4"),
        ((X, list("abcde")), "y must hold numbers"),
        ((X, np.zeros((5, 0))), "y must have shape"),
        ((X, np.zeros((5, 1, 1))), "y must have shape"),
        ((X, pd.Series([1, 2, None, 4, 5], dtype="Int64")), "y .* row 2"),
        ((X, Y, [1, 1]), "X and sample_weight .* 5 and 2"),
        ((X, Y, np.ones((5, 2))), "sample_weight must have shape"),
    ],
)
def test_bad_data_is_refused_with_its_cause(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DecisionTreeRegressor().fit(*data)


@pytest.mark.parametrize("shape", [(2**31, 1), (1, 2**31)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_sizes_past_the_limit_are_refused_before_any_copy(shape, dtype):
    with pytest.raises(ValueError, match="limit"):
        DecisionTreeRegressor().fit(np.broadcast_to(dtype(0), shape), np.broadcast_to(0, shape[0]))


def test_a_sparse_matrix_too_large_to_make_dense_is_refused():
    with pytest.raises(ValueError, match=r"sparse.*GiB"):
        DecisionTreeRegressor().fit(scipy.sparse.coo_array((10**6, 10**6)), np.zeros(10**6))


def test_columns_at_predict(model):
    frame = pd.DataFrame(COLUMNS)
    assert model.fit(frame, Y).feature_names_in_.tolist() == list(COLUMNS)
    assert_array_equal(model.predict(frame.assign(note="text")), Y)
    assert_array_equal(model.predict(pl.DataFrame(COLUMNS)[:, ::-1]), Y)
    with pytest.raises(ValueError, match="flag"):
        model.predict(frame.drop(columns="flag"))
    with pytest.raises(ValueError, match=r"2 features.*expecting 3"):
        model.predict(X[:, :2])
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(model.predict(X), Y)
    assert not hasattr(model.fit(X, Y), "feature_names_in_")
