"""Splits into two sets of levels."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, GradientBoostingRegressor
from tests.equality import assert_same_bits, assert_same_trees
from tests.tables import weights_of

ONE_ROUND = {"n_estimators": 1, "learning_rate": 1, "min_samples_leaf": 1}


def frame_of(levels, **others):
    return pd.DataFrame({"level": pd.Categorical(levels), **others})


def table(n_rows, n_levels, seed=0):
    rng = np.random.default_rng(seed)
    levels, x = rng.integers(0, n_levels, n_rows), rng.normal(size=n_rows).round(1)
    y = rng.normal(size=n_levels)[levels] * 2 + x + rng.normal(size=n_rows)
    other = pd.Categorical(rng.integers(0, 3, n_rows))
    return frame_of(np.where(rng.random(n_rows) < 0.1, np.nan, levels), x=x, other=other), y


def error_of(groups, y, weights):
    means = np.bincount(groups, weights * y) / np.maximum(np.bincount(groups, weights), 1e-300)
    return np.sum(weights * (y - means[groups]) ** 2)


@pytest.mark.parametrize("kind", ["tree", "binned tree", "two classes", "boosting"])
@pytest.mark.parametrize("seed", range(6))
def test_the_set_is_the_best_of_all_sets(backend, kind, seed):
    frame, y = table(80, 7, seed)
    X, weights = frame[["level"]], weights_of(["whole", "fractional"][seed % 2], 80, seed)
    model = {
        "tree": DecisionTreeRegressor(),
        "binned tree": DecisionTreeRegressor(max_bins=9),
        "two classes": DecisionTreeClassifier(),
        "boosting": GradientBoostingRegressor(**ONE_ROUND),
    }[kind].set_params(max_depth=1, **backend)
    y = y > np.median(y) if kind == "two classes" else y
    groups = np.unique(model.fit(X, y, weights).apply(X).ravel(), return_inverse=True)[1]
    sets = (np.array(sides)[X["level"].cat.codes] for sides in product([0, 1], repeat=8))
    best = min(error_of(sides, y, weights) for sides in sets)
    assert error_of(groups, y, weights) == pytest.approx(best, rel=1e-10)


MODELS = {
    "tree": DecisionTreeRegressor(max_leaf_nodes=40),
    "drawn features": DecisionTreeRegressor(max_features=1, random_state=0, ccp_alpha=0.01),
    "shared bin": DecisionTreeRegressor(max_bins=20, max_depth=6),
    "classes": DecisionTreeClassifier(max_depth=6, criterion="entropy"),
    "forest": gputree.RandomForestClassifier(n_estimators=3, max_depth=5, random_state=0),
    "boosting": GradientBoostingRegressor(n_estimators=2, max_bins=20, max_leaf_nodes=9),
    "exact boosting": gputree.GradientBoostingClassifier(n_estimators=2, max_bins=None),
}


@pytest.mark.parametrize("name", MODELS)
def test_kernel_sets_and_threads_change_no_bit(backend, name):
    X, y = table(3000, 150)
    model = clone(MODELS[name])
    y = np.digitize(y, [-2, 0, 2]) if hasattr(model, "predict_proba") else y
    expected = clone(model).set_params(device="cpu", kernels="fused", n_jobs=1).fit(X, y)
    order = np.arange(3000) if name == "forest" else np.random.default_rng(0).permutation(3000)
    model.set_params(n_jobs=3, **backend).fit(X.iloc[order], y[order])
    assert_same_trees(model, expected)
    assert_same_bits(model.predict(X), expected.predict(X))


@pytest.mark.parametrize("name", ["tree", "drawn features", "shared bin", "classes"])
def test_training_rows_reach_the_leaves_that_they_made(backend, name):
    X, y = table(3000, 150)
    model = clone(MODELS[name]).set_params(**backend).fit(X, y.round() if name == "classes" else y)
    tree = model.tree_
    assert len(tree.listed) > 0
    assert np.isnan(tree.threshold[tree.feature == 0]).all()
    expected = np.where(tree.children_left < 0, tree.n_node_samples, 0)
    assert_array_equal(np.bincount(model.apply(X), minlength=tree.node_count), expected)


@pytest.mark.parametrize("max_bins", [None, 20, 255])
def test_boosting_predicts_what_it_trained_on(max_bins):
    X, y = table(3000, 150)
    model = GradientBoostingRegressor(n_estimators=3, max_bins=max_bins, max_leaf_nodes=9).fit(X, y)
    assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(model.train_score_[-1])


def test_the_most_levels():
    y = np.random.default_rng(0).integers(0, 2, 65_535)
    X = frame_of(range(65_535))
    assert_array_equal(DecisionTreeRegressor(max_depth=1).fit(X, y).predict(X), y)


@pytest.mark.parametrize("n_levels", [65, 2000])
@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_both_kernel_sets_route_any_level_alike(name, n_levels):
    """Near the root the sets are dense, and near the leaves they hold a few high levels."""
    (X, y), model = table(3000, n_levels), getattr(gputree, name)(random_state=0)
    model.set_params(**{"n_estimators": 2} if "Forest" in name else {}).fit(X, y)
    new = table(3000, n_levels + 9, seed=1)[0]
    fused = model.set_params(kernels="fused").predict(new)
    assert_same_bits(model.set_params(kernels="portable").predict(new), fused)


def test_an_unseen_level_goes_as_missing(backend):
    model = DecisionTreeRegressor(**backend).fit(
        frame_of(["a", "b", "b", "c", None]), [0, 1, 1, 2, 3]
    )
    assert_array_equal(model.predict(frame_of(["new", None, "a"])), [3, 3, 0])


def test_the_rarest_levels_share_a_bin(backend):
    levels = [*"aaaabbbcd", None]
    y = [0, 0, 0, 0, 1, 1, 1, 2, 4, 9]
    model = DecisionTreeRegressor(max_bins=3, **backend).fit(frame_of(levels), y)
    assert_allclose(model.predict(frame_of([*"abcd", None])), [0, 1, 3, 3, 9])


@pytest.mark.parametrize("max_bins", [None, 255])
def test_boosting_does_not_sort_rare_levels_by_their_noise(backend, max_bins):
    rng = np.random.default_rng(0)
    X = frame_of(np.r_[np.repeat(range(200), 3), [200] * 100])
    y = np.r_[rng.normal(size=600), np.full(100, 5)]
    model = GradientBoostingRegressor(n_estimators=3, max_bins=max_bins, **backend).fit(X, y)
    assert len(np.unique(model.predict(X))) == 2


def test_levels_have_no_direction():
    with pytest.raises(ValueError, match=r"'level'.*no order"):
        GradientBoostingRegressor(monotonic_cst={"level": 1}).fit(*table(50, 4))
