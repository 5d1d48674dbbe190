"""Every node of a fitted tree, checked against brute force in exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gputree import DecisionTreeRegressor
from tests.oracle import Oracle

ROUNDING = Fraction(1, 10**12)
FEATURE_VALUES = [
    [0.0, 1.0],
    [-2.0, -0.0, 0.0, 1.0, 2.0, 3.0, np.nan],
    [-np.inf, -1e30, 1e-40, 0.1, np.inf, np.nan],
    [1.0, np.nan],
    list(range(30)),
]


@st.composite
def problems(draw):
    """Hypothesis picks the kind of problem and NumPy its cells, so that few trees are trivial."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n_rows = 16 - draw(st.integers(0, 15))
    pools = draw(st.lists(st.sampled_from(FEATURE_VALUES), min_size=1, max_size=3))
    X = np.column_stack([rng.choice(pool, n_rows) for pool in pools])
    shape = n_rows, draw(st.integers(1, 3))
    y = rng.integers(0, 3, shape) if draw(st.booleans()) else rng.normal(size=shape)
    y = (y + draw(st.sampled_from([0, 1e9]))) * draw(st.sampled_from([1, 1e-100, 1e100]))
    pool = draw(st.sampled_from([None, [0, 1, 2, 7], [0, 0.1, 0.3, 2.5, 40]]))
    weights = None if pool is None else np.append(rng.choice(pool, n_rows - 1), pool[-1])
    return X.astype(draw(st.sampled_from([np.float64, np.float32]))), y, weights


LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "max_depth": st.integers(1, 4),
        "min_samples_split": st.integers(2, 6),
        "min_samples_leaf": st.integers(1, 3),
        "min_weight_fraction_leaf": st.sampled_from([0.05, 0.1, 0.25, 0.5]),
    },
)


@settings(max_examples=120)
@given(problems(), LIMITS)
def test_each_node_takes_the_best_allowed_cut_or_has_none(backend, problem, limits):
    model = DecisionTreeRegressor(**limits, **backend).fit(*problem)
    oracle = Oracle(*problem)
    share = Fraction(model.min_weight_fraction_leaf) * (1 - ROUNDING)
    least = model.min_samples_leaf, share * oracle.weight(oracle.root)
    for _, depth, rows, left in oracle.walk(model.tree_):
        sse = oracle.sse(rows)
        is_open = sse > 0 and depth != model.max_depth and len(rows) >= model.min_samples_split
        cuts = list(oracle.cuts(rows, *least)) if is_open else []
        assert (left is not None) == bool(cuts)
        if cuts:
            assert left in [cut.left for cut in cuts]
            assert oracle.gain(rows, left) >= max(cut.gain for cut in cuts) - ROUNDING * sse


@settings(max_examples=60)
@given(problems())
def test_node_arrays_describe_the_rows_that_reach_them(backend, problem):
    X, y, _ = problem
    model = DecisionTreeRegressor(max_depth=3, **backend).fit(*problem)
    tree, oracle, leaves = model.tree_, Oracle(*problem), model.apply(X)
    gains = np.zeros(X.shape[1])
    for node, _, rows, left in oracle.walk(tree):
        weight = oracle.weight(rows)
        assert tree.n_node_samples[node] == len(rows)
        assert tree.weighted_n_node_samples[node] == pytest.approx(float(weight), 1e-14)
        error = np.abs(tree.value[node, :, 0] - np.array(oracle.means(rows), float))
        assert (error <= 1e-14 * np.abs(y[list(rows)]).max(axis=0)).all()
        impurity = float(oracle.sse(rows) / weight / y.shape[1])
        assert tree.impurity[node] == pytest.approx(impurity, rel=1e-11, abs=0)
        if left is None:
            assert (leaves[list(rows)] == node).all()
        else:
            share = oracle.weight(oracle.root) * y.shape[1]
            gains[tree.feature[node]] += float(oracle.gain(rows, left) / share)
    importances = tree.compute_feature_importances(normalize=False)
    np.testing.assert_allclose(importances, gains, rtol=0, atol=1e-11 * tree.impurity[0])


@settings(max_examples=60)
@given(problems())
def test_of_cuts_into_the_same_two_sets_the_first_is_taken(backend, problem):
    X, y, weights = problem
    X = np.hstack([X, -X, X])
    tree = DecisionTreeRegressor(max_depth=3, **backend).fit(X, y, weights).tree_
    oracle = Oracle(X, y, weights)
    for node, _, rows, left in oracle.walk(tree):
        if left is not None:
            first = next(cut for cut in oracle.cuts(rows) if cut.left in (left, rows - left))
            assert (tree.feature[node], left) == (first.feature, first.left)


def test_equal_gains_go_to_the_lowest_threshold(backend):
    model = DecisionTreeRegressor(max_depth=1, **backend).fit([[0], [1], [2], [3]], [1, 0, 0, 1])
    assert model.tree_.threshold[0] == 0.5


def test_equal_gains_send_missing_values_right(backend):
    model = DecisionTreeRegressor(max_depth=1, **backend).fit([[0], [1], [np.nan]], [0, 2, 1])
    assert (model.tree_.threshold[0], model.tree_.missing_go_to_left[0]) == (0.5, 0)
