"""Inputs with known answers in a single tree's `tree_`."""

import os
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gputree import DecisionTreeRegressor, export_text
from tests.equality import assert_same_tree
from tests.tables import column

X, Z = [1, 2, 3, 4, 5, 6], [1, 2, 4, 3, 5, 6]
A, B = [1, 2, 5, 5.2, 8, 9], [0, 0, 0, 10, 10, 10]


@pytest.fixture
def make(backend):
    return partial(DecisionTreeRegressor, **backend)


@pytest.mark.parametrize(
    ("columns", "y", "min_rows", "split", "errors", "gain"),
    [
        ([X, Z], A, 1, (0, 2.5), (50.0333, 0.5, 12.08), 37.4533),
        ([Z, X], A, 1, (0, 2.5), (50.0333, 0.5, 12.08), 37.4533),
        ([Z, X], A, 3, (1, 3.5), (50.0333, 8.6667, 7.76), 33.6067),
        ([Z], A, 3, (0, 3.5), (50.0333, 9.6267, 8.6667), 31.74),
        ([Z, X], B, 1, (1, 3.5), (150, 0, 0), 150),
        ([Z], B, 1, (0, 2.5), (150, 0, 75), 75),
        ([Z], B, 3, (0, 3.5), (150, 66.6667, 66.6667), 16.6667),
        ([[1, 2, 2, 2, 2, 2]], B, 1, (0, 1.5), (150, 0, 120), 30),
        ([[10, 20, 30, 40], [100, 200, 300, 400]], [2, 4, 8, 10], 1, (0, 25), (40, 2, 2), 36),
        ([[0, 0, 1, 1]], [1, 3, 7, 9], 1, (0, 0.5), (40, 2, 2), 36),
        ([[0, 1, 0, 1]], [1, 3, 7, 9], 1, (0, 0.5), (40, 18, 18), 4),
        ([range(10)], [2] * 4 + [7] * 6, 1, (0, 3.5), (60, 0, 0), 60),
    ],
)
def test_worked_splits(make, columns, y, min_rows, split, errors, gain):
    """`errors` are the sums of squared errors of the parent and its children."""
    tree = make(max_depth=1, min_samples_leaf=min_rows).fit(np.column_stack(columns), y).tree_
    assert (tree.feature[0], tree.threshold[0]) == split
    assert_allclose(tree.impurity * tree.n_node_samples, errors, atol=1e-4)
    falls = tree.compute_feature_importances(normalize=False)
    assert falls.sum() * len(y) == pytest.approx(gain, abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_published_threshold_is_the_one_used(make, dtype):
    model = make().fit(column([0.3, 1.1], dtype), [0, 1])
    cut = model.tree_.threshold[0]
    assert model.predict(column([cut, np.nextafter(cut, np.inf)])).tolist() == [0, 1]


def test_a_float64_threshold_is_not_narrowed_for_float32_rows(make):
    x = float(np.float32(0.1))
    model = make().fit(column([x - 3e-12, x - 1e-12]), [0, 1])
    assert model.predict(column([x], np.float32)) == 1


def test_each_output_keeps_its_own_precision(make):
    y = np.column_stack([[1e10, 1e10, 3e10, 3e10], [1e-10, 2e-10, 4e-10, 7e-10]])
    tree = make(max_depth=1).fit(column(range(4)), y).tree_
    assert_allclose(tree.value[1:, :, 0], [[1e10, 1.5e-10], [3e10, 5.5e-10]], rtol=1e-15)
    assert_allclose(make().fit(column(range(4)), y).predict(column(range(4))), y, rtol=0)


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 30)])
def test_pure_nodes_are_leaves(make, weights):
    tree = make().fit(column(range(30)), [7.3] * 17 + [-7.3] * 13, weights).tree_
    assert tree.value[1:].ravel().tolist() == [7.3, -7.3]
    assert tree.impurity[1:].tolist() == [0, 0]


def test_a_row_of_weight_zero_moves_no_threshold(make):
    with_row = make().fit(column([0, 1, 10]), [0, 5, 1], [1, 0, 1])
    assert_same_tree(with_row, make().fit(column([0, 10]), [0, 1]))


def test_a_chain_deeper_than_the_recursion_limit_prints_and_prunes(make):
    X, y = column(range(1100), float), np.arange(1100) % 2
    model = make().fit(X, y)
    assert model.get_depth() == 1099
    assert len(export_text(model).splitlines()) == 2199
    assert model.decision_path(X).sum(axis=1).max() == 1100
    assert make(ccp_alpha=1e-3).fit(X, y).get_n_leaves() == 1


@pytest.mark.skipif(os.name == "nt", reason="needs a sparse file")
def test_cell_numbers_pass_32_bits(tmp_path):
    """X is a file of holes. Only rows past cell 2^31 have weight, so only they are read."""
    X = np.memmap(tmp_path / "X", np.float32, "w+", shape=(2**19 + 4, 2**12))
    X[-4:, -1] = range(4)
    y, weights = np.zeros((2, len(X)))
    y[-4:], weights[-4:] = [0, 0, 1, 1], 1
    model = DecisionTreeRegressor(device="cpu", kernels="fused").fit(X, y, weights)
    (tmp_path / "X").unlink()
    assert_allclose(model.predict(X[-4:]), [0, 0, 1, 1], atol=1e-14)


@pytest.mark.parametrize("scale", [1.0, 1e-100])
@pytest.mark.parametrize("limit", ["min_impurity_decrease", "ccp_alpha", "max_leaf_nodes"])
def test_small_gains_count_beside_an_outlier(make, limit, scale):
    y = np.array([0, 0, 1, 1, 50, 50, 90, 90, 1e170]) * scale
    model = make(**{limit: 4 if limit == "max_leaf_nodes" else scale**2})
    predicted = model.fit(column(range(9)), y).predict(column(range(9)))
    assert_allclose(predicted, np.array([0.5] * 4 + [50, 50, 90, 90, 1e170]) * scale)


@pytest.mark.parametrize("weights", [[0.1, 0.2, 0.3], [0.3, 0.1, 0.2], [0.7, 0.1, 0.6]])
def test_a_new_missing_value_goes_right_when_weights_tie_but_for_rounding(make, weights):
    x = [0, 0, 1] if weights[2] == 0.3 else [0, 1, 1]
    assert make().fit(column(x), x, weights).predict(column([np.nan])) == 1
