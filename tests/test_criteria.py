"""Gini, entropy and Poisson trees, against brute force and against scikit-learn."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from tests.equality import assert_same_bits, assert_same_tree
from tests.oracle import Oracle
from tests.tables import column, mixed_table, weights_of
from tests.test_oracle import LIMITS, problems

NAN, INF = np.nan, np.inf
STEP = [0, 0, 1, 1]


class LogOracle(Oracle):
    """Its `sse` is half the Poisson deviance, which for one-hot targets is the entropy in nats."""

    def sse(self, rows):
        pairs = zip(self.outputs, self.means(rows), strict=True)
        terms = ((row, y[row], mean) for y, mean in pairs for row in rows if y[row])
        return math.fsum(self.weights[row] * y * math.log(y / mean) for row, y, mean in terms)


def bands(y, n_classes):
    return np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))


def assert_best_cuts(model, oracle, is_allowed=lambda rows, left: True):
    least = model.min_weight_fraction_leaf * (1 - 1e-12) * oracle.weight(oracle.root)
    for node, depth, rows, left in oracle.walk(model.tree_):
        loss = oracle.sse(rows)
        is_open = loss > 0 and depth != model.max_depth and len(rows) >= model.min_samples_split
        cuts = oracle.cuts(rows, model.min_samples_leaf, least) if is_open else []
        cuts = [cut for cut in cuts if is_allowed(rows, cut.left)]
        assert (left is not None) == bool(cuts)
        assert_allclose(model.tree_.value[node].ravel(), np.array(oracle.means(rows), float), 1e-12)
        if cuts:
            assert left in [cut.left for cut in cuts]
            assert oracle.gain(rows, left) >= max(cut.gain for cut in cuts) - 1e-11 * loss


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@settings(max_examples=50)
@given(problems(), LIMITS, st.sampled_from([2, 6]))
def test_classes_take_the_best_allowed_cut(backend, criterion, problem, limits, n_classes):
    X, _, weights = problem
    y = np.random.default_rng(len(X)).integers(n_classes, size=len(X))
    model = DecisionTreeClassifier(criterion=criterion, **limits, **backend).fit(X, y, weights)
    one_hot = (y[:, None] == model.classes_).astype(int)
    assert_best_cuts(model, (Oracle if criterion == "gini" else LogOracle)(X, one_hot, weights))


@settings(max_examples=50)
@given(problems(), LIMITS)
def test_counts_take_the_best_cut_that_leaves_no_mean_at_zero(backend, problem, limits):
    X, _, weights = problem
    y = np.append(np.random.default_rng(len(X)).poisson(1.5, len(X) - 1), 2)
    model = DecisionTreeRegressor(criterion="poisson", **limits, **backend).fit(X, y, weights)
    assert_best_cuts(
        model,
        LogOracle(X, y, weights),
        lambda rows, left: all(y[list(side)].any() for side in (left, rows - left)),
    )


@pytest.mark.parametrize("limit", [{}, {"min_impurity_decrease": 0.004}, {"ccp_alpha": 0.004}])
@pytest.mark.parametrize(
    ("criterion", "n_classes", "n_outputs", "class_weight"),
    [
        ("gini", 2, 1, None),
        ("gini", 7, 1, "balanced"),
        ("gini", 3, 2, None),
        ("entropy", 2, 1, {0: 3, 1: 0.5}),
        ("log_loss", 7, 1, None),
        ("poisson", 0, 1, None),
    ],
)
def test_the_trees_are_scikit_learns(backend, criterion, n_classes, n_outputs, class_weight, limit):
    """Fractional weights keep different partitions from tying."""
    X, y = mixed_table(600, 1, np.float32, n_outputs)
    X, weights = X[:, [0, 1, 5]], weights_of("fractional", 600) + 0.1
    parameters = {"criterion": criterion, "min_samples_leaf": 25, **limit}
    if n_classes:
        y = bands(y, n_classes)
        theirs = sklearn.tree.DecisionTreeClassifier(class_weight=class_weight, **parameters)
        ours = DecisionTreeClassifier(**theirs.get_params(), **backend)
    else:
        y = np.exp(y / 3)
        theirs = sklearn.tree.DecisionTreeRegressor(**parameters)
        ours = DecisionTreeRegressor(**theirs.get_params(), **backend)
    if class_weight == "balanced":  # ours balances the weights, not the rows
        totals = np.bincount(y, weights)
        theirs.set_params(class_weight=dict(enumerate(totals.mean() / totals)))
    ours.fit(X, y, weights, check_input=False), theirs.fit(X, y, weights)
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    assert_allclose(ours.tree_.predict(X), theirs.tree_.predict(X), atol=1e-12, strict=True)
    assert_allclose(ours.predict(X, check_input=False), theirs.predict(X), strict=True)
    assert_allclose(
        ours.tree_.impurity[ours.tree_.apply(X)], theirs.tree_.impurity[theirs.apply(X)], atol=1e-12
    )
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert_array_equal(ours.apply(X, check_input=False), ours.tree_.apply(X))
    assert ours.decision_path(X, check_input=False).nnz == theirs.decision_path(X).nnz
    if n_classes:
        assert_allclose(ours.predict_proba(X, check_input=False), theirs.predict_proba(X), 0, 1e-12)


def test_a_bare_tree_refuses_the_wrong_columns():
    with pytest.raises(ValueError, match=r"shape \(rows, 1\)"):
        DecisionTreeClassifier().fit(column(range(4)), STEP).tree_.apply(np.zeros((3, 0)))


@pytest.mark.parametrize("weighting", [None, "fractional"])
@pytest.mark.parametrize("n_classes", [2, 6, 40])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "poisson"])
def test_the_same_bits_whatever_the_kernels_and_row_order(criterion, n_classes, weighting):
    kind = DecisionTreeRegressor if criterion == "poisson" else DecisionTreeClassifier
    make = partial(kind, criterion=criterion)
    X, y = mixed_table(1500)
    data = [X, bands(y, n_classes), *[weights_of(weighting, len(X))] * bool(weighting)]
    order = np.random.default_rng(0).permutation(len(X))
    expected = make(kernels="portable").fit(*data)
    assert_same_tree(make(n_jobs=2).fit(*(a[order] for a in data)), expected)


@pytest.mark.parametrize("y", [[1, -1, 2, 3], [0, 0, 0, 0]])
def test_poisson_refuses_negative_or_all_zero_targets(y):
    with pytest.raises(ValueError, match="poisson"):
        DecisionTreeRegressor(criterion="poisson").fit(column(range(4)), y)


@pytest.mark.parametrize("scale", [1e-300, 1e170])
def test_counts_of_any_size(backend, scale):
    y = np.array([1, 1, 3, 3]) * scale
    model = DecisionTreeRegressor(criterion="poisson", **backend).fit(column(range(4)), y)
    assert_allclose(model.predict(column(range(4))), y, 1e-14)
    assert_array_equal(model.feature_importances_, [1])


ONE_TREE = {
    "gini": DecisionTreeClassifier,
    "entropy": partial(DecisionTreeClassifier, criterion="entropy"),
    "binned": partial(DecisionTreeClassifier, max_bins=255),
    "forest": partial(RandomForestClassifier, 2, bootstrap=False, random_state=0),
}


@pytest.fixture(params=ONE_TREE)
def make(request, backend):
    return partial(ONE_TREE[request.param], **backend)


@pytest.mark.parametrize(
    ("X", "y", "weights", "parameters"),
    [
        (1.9e9 + np.arange(4), STEP, None, {}),
        (np.arange(1, 5) * 1e-36, STEP, None, {}),
        (np.array([0.7, 0.9]) * np.finfo(float).max, [0, 1], None, {}),
        ([-INF, INF, NAN], [0, 1, 0], None, {}),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], None, {}),
        (range(4), STEP, [1e-12] * 4, {}),
        (range(6), [0, 0, 0, 1, 1, 1], [1e12] + [1] * 5, {"max_depth": 1}),
        (range(6), [0, 0, 0, 1, 1, 1], [1e280] + [1] * 5, {}),
        ([1, 2, 3, 4, NAN, NAN], [0, 0, 1, 1, 0, 0], None, {"max_depth": 1}),
        ([1, 2, 3, 4, NAN, NAN], [0, 0, 1, 1, 1, 1], None, {"max_depth": 1}),
        ([1, 2, 3, 4, NAN, NAN], [0, 0, 0, 0, 1, 1], None, {"max_depth": 1}),
        ([-1] + [0] * 2000 + [1], [1] + [0] * 2000 + [1], None, {}),
        (np.c_[np.ones((8, 11)), range(8)], [0, 1] * 4, None, {"max_features": 1}),
        (np.arange(100_000) // 500, np.arange(100_000) // 50_000, None, {"max_depth": 1}),
    ],
)
def test_awkward_inputs_are_fitted(make, X, y, weights, parameters):
    X = np.array(X, float).reshape(len(y), -1)
    assert_array_equal(make(**parameters).fit(X, y, weights).predict(X), y)


@pytest.mark.parametrize("labels", [[40, -2, 7], ["pear", "apple", "fig"]])
def test_labels_come_back_as_given_and_probabilities_sorted(make, labels):
    frame = pd.DataFrame({"x": [0.0, 1, 2], "z": 1.0})
    model = make().fit(frame, labels)
    assert model.predict(frame[["z", "x"]]).tolist() == labels
    assert_array_equal(model.predict_proba(frame), np.eye(3)[[2, 0, 1]])


def test_a_row_of_weight_zero_is_absent(make):
    grid = column(np.arange(11.0))
    with_row = make().fit(column([0.0, 1, 10]), [0, 1, 1], [1, 0, 1])
    assert_same_bits(with_row.predict(grid), make().fit(column([0.0, 10]), [0, 1]).predict(grid))


def test_one_class_gives_one_leaf_and_no_importance(make):
    model = make().fit(column(np.arange(4.0)), ["a"] * 4)
    assert (model.predict_proba([[9.0]]).tolist(), model.feature_importances_[0]) == ([[1]], 0)
