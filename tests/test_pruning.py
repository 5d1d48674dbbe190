"""Smaller trees: `ccp_alpha`, `max_leaf_nodes` and `min_impurity_decrease`."""

from functools import partial

import numpy as np
import pytest

from gputree import DecisionTreeRegressor
from tests.equality import assert_same_tree
from tests.oracle import Oracle
from tests.tables import column, mixed_table, weights_of

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.fixture
def make(backend):
    return partial(DecisionTreeRegressor, **backend)


def cheapest(tree, alpha, node=0):
    """The least impurity plus alpha per leaf of any subtree from `node`."""
    weight = tree.weighted_n_node_samples
    as_leaf = tree.impurity[node] * weight[node] / weight[0] + alpha
    if tree.children_left[node] < 0:
        return as_leaf
    children = tree.children_left[node], tree.children_right[node]
    return min(as_leaf, sum(cheapest(tree, alpha, child) for child in children))


def test_each_alpha_of_the_path_gives_the_cheapest_subtree(make):
    X, y = mixed_table(40)
    y = y.round()  # many equal gains
    full, path = make().fit(X, y).tree_, make().cost_complexity_pruning_path(X, y)
    assert (np.diff(path.ccp_alphas) >= 0).all()
    for alpha, impurity in dict(zip(path.ccp_alphas, path.impurities, strict=True)).items():
        model = make(ccp_alpha=alpha).fit(X, y)
        assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(impurity)
        assert impurity + alpha * model.get_n_leaves() == pytest.approx(cheapest(full, alpha))
    assert model.get_n_leaves() == 1


def test_the_path_leaves_the_estimator_as_it_was(make):
    model = make(ccp_alpha=5.0)
    path = model.cost_complexity_pruning_path(column([1, 2]), [3, 3])
    assert (path.ccp_alphas.tolist(), path.impurities.tolist()) == ([0], [0])
    assert model.ccp_alpha == 5
    assert not hasattr(model, "tree_")


@pytest.mark.parametrize(("alpha", "n_leaves"), [(0.083, 4), (0.084, 1)])
def test_a_split_without_gain_lasts_as_long_as_those_below_it(make, alpha, n_leaves):
    assert make(ccp_alpha=alpha).fit(*XOR).get_n_leaves() == n_leaves


@pytest.mark.parametrize("limit", ["ccp_alpha", "min_impurity_decrease"])
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_limits_on_gain_are_in_squared_target_units(make, limit, scale):
    X, y = mixed_table(100)
    scaled = make(**{limit: 0.02 * scale**2}).fit(X, y * scale)
    plain = make(**{limit: 0.02}).fit(X, y)
    assert_same_tree(scaled, plain, ignore=["value", "impurity", "gain"])


@pytest.mark.parametrize(("least", "n_leaves"), [(0.0225, 2), (0.022501, 1)])
def test_a_decrease_that_just_reaches_its_limit_is_enough(make, least, n_leaves):
    model = make(min_impurity_decrease=least).fit(column([0, 1]), [0.4, 0.7])
    assert model.get_n_leaves() == n_leaves


@pytest.mark.parametrize("weighting", [None, "fractional"])
def test_max_leaf_nodes_keeps_the_best_first_tree(make, weighting):
    X, y = mixed_table(40, n_outputs=2)
    data = X, y, weights_of(weighting, len(X))
    oracle = Oracle(*data)
    cuts = {rows: left for *_, rows, left in oracle.walk(make().fit(*data).tree_) if left}
    gains = {rows: oracle.gain(rows, left) for rows, left in cuts.items()}
    leaves = {oracle.root}
    while leaves & cuts.keys():
        best = max(leaves & cuts.keys(), key=gains.get)
        leaves ^= {best, cuts[best], best - cuts[best]}
        tree = make(max_leaf_nodes=len(leaves)).fit(*data).tree_
        assert {rows for *_, rows, left in oracle.walk(tree) if not left} == leaves


@pytest.mark.parametrize("max_leaves", [2, 3, 5, 11, 16, 17, 10**30])
def test_max_leaf_nodes_is_met_exactly_when_gains_tie(make, max_leaves):
    bits = (np.arange(16)[:, None] >> np.arange(4)) & 1
    for y in (bits.sum(axis=1) % 2, np.arange(16)):
        assert make(max_leaf_nodes=max_leaves).fit(bits, y).get_n_leaves() == min(max_leaves, 16)
