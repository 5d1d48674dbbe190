"""The same trees as scikit-learn's, and a place in its tools.

scikit-learn narrows X to float32 and breaks ties at random. So X is float32 here, and trees are
compared by their partitions, with leaves large enough to keep different partitions from tying.
"""

import copy
import pickle

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gputree import DecisionTreeRegressor
from tests.equality import ARRAYS, assert_same_bits, assert_same_tree
from tests.tables import mixed_table, weights_of


def bundled(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X.astype(np.float32), y


def fit_both(backend, X, y, weights=None, **parameters):
    ours = DecisionTreeRegressor(**parameters, **backend)
    theirs = sklearn.tree.DecisionTreeRegressor(**parameters, random_state=0)
    return ours.fit(X, y, weights), theirs.fit(X, y, weights)


@pytest.mark.parametrize(
    "name", ["diabetes", "linnerud", "iris", "wine", "breast_cancer", "digits"]
)
@pytest.mark.parametrize("max_depth", [1, 2, 3, None])
def test_training_loss_on_bundled_sets(backend, name, max_depth):
    X, y = bundled(name)
    ours, theirs = fit_both(backend, X, y, max_depth=max_depth)
    losses = [np.mean((model.predict(X) - y) ** 2) for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-12)


@pytest.mark.parametrize("weighting", [None, "fractional"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 5},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 40},
        {"min_samples_split": 0.15},
        {"min_samples_split": 1.0},
        {"min_weight_fraction_leaf": 0.04},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 30},
        {"max_leaf_nodes": 12, "max_depth": 4},
        {"max_leaf_nodes": 40, "min_impurity_decrease": 30},
        {"max_leaf_nodes": 40, "ccp_alpha": 50},
        {"min_impurity_decrease": 15.0},
        {"ccp_alpha": 25.0},
        {"ccp_alpha": 1e9},
    ],
    ids=str,
)
def test_limits_mean_the_same(backend, weighting, parameters):
    X, y = bundled("diabetes")
    y = y + np.random.default_rng(0).random(len(y))  # sums of whole numbers tie
    weights = weighting and weights_of(weighting, len(X)) + 0.1
    ours, theirs = fit_both(backend, X, y, weights, **parameters)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-10)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("weighting", [None, "whole", "fractional"])
@pytest.mark.parametrize("limit", [{}, {"min_impurity_decrease": 0.03}, {"ccp_alpha": 0.03}])
def test_node_arrays_paths_and_importances(backend, n_outputs, weighting, limit):
    X, y = mixed_table(600, 1, np.float32, n_outputs)
    X = np.delete(X, 4, axis=1)
    ours, theirs = fit_both(backend, X, y, weights_of(weighting, 600), min_samples_leaf=20, **limit)
    order = [0]  # scikit-learn's nodes, level by level
    for node in order:
        if theirs.tree_.children_left[node] >= 0:
            order += [theirs.tree_.children_left[node], theirs.tree_.children_right[node]]
    for name in ("node_count", "n_leaves", "max_depth", "n_features", "n_outputs", "max_n_classes"):
        assert getattr(ours.tree_, name) == getattr(theirs.tree_, name), name
    for name in (*ARRAYS, "n_classes"):
        mine, other = getattr(ours.tree_, name), getattr(theirs.tree_, name)
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype), name
    for name in ("feature", "n_node_samples", "weighted_n_node_samples", "value", "impurity"):
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name)[order], 1e-9)
    assert_allclose(ours.tree_.threshold, theirs.tree_.threshold[order])
    assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths()[order])
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    complete = X[~np.isnan(X).any(axis=1)]
    assert_array_equal(np.take(order, ours.apply(complete)), theirs.apply(complete))
    paths = ours.decision_path(complete), theirs.decision_path(complete)
    assert_array_equal(paths[0].toarray(), paths[1].toarray()[:, order], strict=True)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("weighting", [None, "fractional"])
def test_pruning_path(backend, n_outputs, weighting):
    X, y = mixed_table(300, 0, np.float32, n_outputs)
    data = X[:, [0, 1, 5]], y, weights_of(weighting, len(X))
    models = fit_both(backend, *data, min_samples_leaf=3, ccp_alpha=0.5)
    ours, theirs = (model.cost_complexity_pruning_path(*data) for model in models)
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, rtol=1e-7)
    assert_allclose(ours.impurities, theirs.impurities, rtol=1e-9)


def test_defaults_are_scikit_learns():
    ours = DecisionTreeRegressor().get_params()
    theirs = sklearn.tree.DecisionTreeRegressor().get_params()
    shared = ours.keys() - {"categorical_features", "device", "kernels", "max_bins", "n_jobs"}
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_the_same_frozen_model(backend, duplicate):
    X, y = mixed_table(200)
    model = DecisionTreeRegressor(**backend).fit(X, y)
    predictions, twin = model.predict(X), duplicate(model)
    assert_same_tree(twin, model)
    assert_same_bits(twin.predict(X), predictions)
    assert not any(getattr(twin.tree_, name).flags.writeable for name in ARRAYS)


def test_a_clone_is_unfitted_and_fits_the_same(backend):
    X, y = mixed_table(200)
    model = DecisionTreeRegressor(max_features=2, random_state=1, **backend).fit(X, y)
    twin = clone(model)
    assert not hasattr(twin, "tree_")
    assert_same_tree(twin.fit(X, y), model)


def test_grid_search_over_a_pipeline(backend):
    X, y = bundled("diabetes")
    grid = {"decisiontreeregressor__max_depth": np.arange(1, 4)}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, y)
        for model in fit_both(backend, X, y, min_samples_leaf=20)
    )
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("ensemble", [BaggingRegressor, AdaBoostRegressor])
def test_as_the_base_of_scikit_learns_ensembles(backend, ensemble):
    X, y = bundled("diabetes")
    ours, theirs = (
        ensemble(model, n_estimators=3, random_state=0).fit(X, y).score(X, y)
        for model in fit_both(backend, X, y, max_depth=2, min_samples_leaf=20)
    )
    assert ours == pytest.approx(theirs, abs=1e-3)
