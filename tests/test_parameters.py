"""Unsupported values are refused by name, and supported ones work in any numeric type."""

import numpy as np
import pytest

from gputree import DecisionTreeRegressor
from tests.equality import assert_same_tree
from tests.tables import mixed_table

UNSUPPORTED = {
    "criterion": ["gini", "mse", None],
    "splitter": ["worst", None],
    "max_depth": [0, -1, 2.0, True, "3"],
    "min_samples_split": [1, 0.0, 3.5, None, np.nan],
    "min_samples_leaf": [0, 1.0, 2.5, True],
    "min_weight_fraction_leaf": [-0.1, 0.6, np.nan, None],
    "max_features": [0, 0.0, 1.5, "auto", True, [1]],
    "random_state": [-1, 2**32, 0.5, "seed"],
    "max_leaf_nodes": [1, -1, 4.0],
    "min_impurity_decrease": [-1e-9, np.nan, np.inf, 10**400],
    "ccp_alpha": [-1, np.nan, np.inf, np.zeros(2), 10**400],
    "monotonic_cst": [[1]],
    "device": ["tpu", "cuda:", "cuda:-1", "cuda:0\n", 0, None],
    "kernels": ["numba", None],
    "n_jobs": [0, 1.5, "all"],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name, values in UNSUPPORTED.items() for value in values],
    ids=lambda value: f"{value!s:.30}",
)
def test_an_unsupported_value_is_refused_at_fit(name, value):
    model = DecisionTreeRegressor(**{name: value})
    with pytest.raises(ValueError, match=f"{name} must be .* Got"):
        model.fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_depth", np.uint8(3)),
        ("max_depth", np.int64(2**62)),
        ("min_samples_split", np.int8(100)),
        ("min_samples_split", np.float32(0.125)),
        ("min_samples_leaf", np.int8(100)),
        ("min_samples_leaf", np.float32(0.125)),
        ("min_weight_fraction_leaf", np.float32(0.1)),
        ("max_features", np.uint8(2)),
        ("max_features", np.float32(0.5)),
        ("max_leaf_nodes", np.uint8(9)),
        ("min_impurity_decrease", np.float32(0.01)),
        ("ccp_alpha", np.float32(0.01)),
    ],
)
def test_numpy_scalars_are_the_numbers_that_they_hold(backend, name, value):
    X, y = mixed_table(300)
    numpy, python = (
        DecisionTreeRegressor(**{name: v}, random_state=0, **backend).fit(X, y)
        for v in (value, value.item())
    )
    assert_same_tree(numpy, python)


@pytest.mark.parametrize("name", ["min_samples_split", "min_samples_leaf"])
@pytest.mark.parametrize("value", [51, 2**31, 10**30])
def test_a_limit_beyond_the_rows_leaves_one_leaf(backend, name, value):
    model = DecisionTreeRegressor(**{name: value}, **backend).fit(*mixed_table(50))
    assert (model.get_n_leaves(), model.get_depth()) == (1, 0)


def test_fractions_count_only_rows_of_positive_weight(backend):
    X, y = mixed_table(100)
    model = DecisionTreeRegressor(min_samples_leaf=0.1, **backend)
    assert_same_tree(model.fit(X, y, np.arange(100) < 40).tree_, model.fit(X[:40], y[:40]))


def test_more_threads_than_any_machine_has_cost_no_memory():
    X = np.random.default_rng(0).random((20_000, 1))
    assert DecisionTreeRegressor(max_depth=2, n_jobs=10**9).fit(X, X[:, 0]).get_n_leaves() == 4
