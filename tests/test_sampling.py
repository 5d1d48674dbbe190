"""`max_features` and `random_state`."""

import numpy as np
import pytest
from scipy.stats import chisquare

from gputree import DecisionTreeRegressor
from tests.equality import assert_same_bits, assert_same_tree
from tests.tables import mixed_table

UNLIKELY = 1e-4


def copies(n_rows, n_features):
    """Equal columns: every node is a tie, so its feature shows what was drawn first."""
    x = np.arange(float(n_rows))
    return np.tile(x[:, None], n_features), x


def split_features(model):
    return model.tree_.feature[model.tree_.feature >= 0]


@pytest.mark.parametrize(
    ("max_features", "count"),
    [
        (None, 40),
        (7, 7),
        (99, 40),
        (1, 1),
        (1.0, 40),
        (0.29, 11),
        (1e-9, 1),
        ("sqrt", 6),
        ("log2", 5),
    ],
)
def test_how_many_features_are_drawn(backend, max_features, count):
    model = DecisionTreeRegressor(max_features=max_features, **backend).fit(*copies(4, 40))
    assert model.max_features_ == count


@pytest.mark.parametrize("max_features", [1, 3, 6])
def test_column_order_gives_no_feature_an_edge(backend, max_features):
    model = DecisionTreeRegressor(max_features=max_features, random_state=0, **backend)
    counts = np.bincount(split_features(model.fit(*copies(4096, 7))), minlength=7)
    assert chisquare(counts).pvalue > UNLIKELY


def test_siblings_and_parents_draw_independently(backend):
    model = DecisionTreeRegressor(max_features=1, random_state=0, **backend)
    drawn = split_features(model.fit(*copies(4096, 3)))  # a full tree: node i has 2i + 1, 2i + 2
    families = 9 * drawn[:2047] + 3 * drawn[1::2] + drawn[2::2]
    assert chisquare(np.bincount(families, minlength=27)).pvalue > UNLIKELY


def test_draws_past_constant_features_are_uniform(backend):
    X, y = copies(4096, 12)
    varying = [0, 5, 6, 11]
    X[:, np.setdiff1d(range(12), varying)] = 1
    model = DecisionTreeRegressor(max_features=1, random_state=0, **backend).fit(X, y)
    counts = np.bincount(split_features(model), minlength=12)[varying]
    assert counts.sum() == 4095
    assert chisquare(counts).pvalue > UNLIKELY


def test_the_best_feature_is_drawn_in_its_share_of_seeds(backend):
    X = np.column_stack([[0, 1, 0, 1]] * 4 + [[0, 0, 1, 1]])
    stump = DecisionTreeRegressor(max_depth=1, max_features=2, **backend)
    roots = [
        stump.set_params(random_state=seed).fit(X, X[:, 4]).tree_.feature[0] for seed in range(200)
    ]
    assert chisquare(np.bincount(roots), [30, 30, 30, 30, 80]).pvalue > UNLIKELY


@pytest.mark.parametrize("state", [int, np.int64, np.random.RandomState])
def test_the_seed_decides_the_tree(backend, state):
    first, again, other = (
        DecisionTreeRegressor(max_features=2, random_state=state(seed), **backend).fit(
            *copies(64, 9)
        )
        for seed in (1, 1, 2**32 - 1)
    )
    assert_same_tree(first, again)
    assert not np.array_equal(first.tree_.feature, other.tree_.feature)


def test_with_all_features_the_seed_is_idle(backend):
    X, y = mixed_table(100)
    models = [DecisionTreeRegressor(random_state=s, **backend).fit(X, y) for s in (None, 0, 1)]
    assert_same_tree(models[0], models[1])
    assert_same_tree(models[0], models[2])


def test_a_node_draws_the_same_whatever_else_is_grown(backend):
    X, y = mixed_table(300)
    model = DecisionTreeRegressor(max_features=2, random_state=0, **backend)
    full = model.fit(X, y).tree_
    part = model.set_params(min_samples_split=30).fit(X, y).tree_
    is_large = (full.n_node_samples >= 30) & (full.feature >= 0)
    assert_same_bits(part.threshold[part.feature >= 0], full.threshold[is_large])
