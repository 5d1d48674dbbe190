"""shap's values add up to our answers, and are the Shapley values of our trees."""

import functools
import itertools
import math
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from scipy.special import expit

import gputree
from gputree.export.shap_explainer import MAX_BACKGROUND_NODES
from gputree.inputs.features import read_features
from tests.export.models import KINDS, labels, table

X, Y = table(300)
UNSEEN = table(25, seed=1, n_shops=7)[0]
NUMBERS = X[["x", "size", "day", "step"]]


def scores(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    found = getattr(model, "predict_proba", model.predict)(X)
    if getattr(model, "loss", None) == "poisson":
        return np.log(found)
    return np.hstack(found) if isinstance(found, list) else found


@pytest.mark.parametrize("kind", KINDS)
def test_values_add_up(kind):
    model = KINDS[kind](X, Y)
    explainer, expected = gputree.to_shap(model), scores(model, UNSEEN)
    assert isinstance(explainer, shap.TreeExplainer)
    explanation = explainer(UNSEEN)
    totals = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(totals.reshape(expected.shape), expected, atol=1e-11)
    pairs = explainer.shap_interaction_values(UNSEEN[:3])
    np.testing.assert_allclose(pairs.sum(axis=2), explanation.values[:3], atol=1e-11)


def expectation(tree, row, known, node=0):
    """The mean prediction, if only the `known` features are."""
    left, right, feature = tree.children_left[node], tree.children_right[node], tree.feature[node]
    if left < 0:
        return tree.value[node, 0, 0]
    if feature not in known:
        means = [expectation(tree, row, known, child) for child in (left, right)]
        weight = tree.weighted_n_node_samples
        return (means[0] * weight[left] + means[1] * weight[right]) / weight[node]
    value, goes_left = row[feature], bool(tree.missing_go_to_left[node])
    if np.isnan(tree.threshold[node]):
        goes_left ^= value in tree.listed_levels(left // 2)
    elif not np.isnan(value):
        goes_left = value <= tree.threshold[node]
    return expectation(tree, row, known, left if goes_left else right)


def test_values_are_those_of_the_definition():
    columns = ["town", "shop", "x", "day"]
    model = gputree.DecisionTreeRegressor(max_depth=6).fit(X[columns], Y)
    rows, expected = UNSEEN[columns][:8], np.zeros((8, 4))
    for i, row in enumerate(read_features(rows, model.schema_, "")):
        mean_given = functools.cache(functools.partial(expectation, model.tree_, row))
        for order in itertools.permutations(range(4)):
            means = [mean_given(frozenset(order[:n])) for n in range(5)]
            expected[i, list(order)] += np.diff(means) / math.factorial(4)
    np.testing.assert_allclose(gputree.to_shap(model).shap_values(rows), expected, atol=1e-12)


def test_values_follow_the_columns_as_given(models):
    explainer = pickle.loads(pickle.dumps(gputree.to_shap(models["RandomForestRegressor"])))
    values = explainer.shap_values(UNSEEN)
    other = UNSEEN.assign(note="a").iloc[:, ::-1]
    for frame in (other, pl.from_pandas(other)):
        explanation = explainer(frame)
        assert explanation.feature_names == list(other.columns)
        np.testing.assert_array_equal(explanation.values, np.c_[np.zeros(25), values[:, ::-1]])
    np.testing.assert_array_equal(explainer.shap_values(UNSEEN.iloc[2]), values[2])
    pairs = explainer.shap_interaction_values(other[:2])
    np.testing.assert_allclose(pairs.sum(axis=1), explanation.values[:2], atol=1e-12)
    assert explainer.shap_values(UNSEEN[:0]).shape == (0, 6)


def test_plots_name_the_levels(models):
    explanation = gputree.to_shap(models["GradientBoostingRegressor"])(UNSEEN)
    axes = shap.plots.waterfall(explanation[1], show=False)
    texts = [text.get_text() for each in axes.figure.axes for text in each.get_yticklabels()]
    assert f"{UNSEEN['town'][1]} = town" in texts
    plt.close("all")
    assert len(shap.plots.beeswarm(explanation, show=False).get_yticklabels()) == 6
    plt.close("all")


@pytest.mark.parametrize("with_background", [False, True])
def test_features_keep_their_precision(with_background):
    x = np.c_[1.9e9 + np.arange(8), [-np.inf, 1e-300, 2e-300, np.inf, np.nan, 0, 0, 0]]
    model = gputree.RandomForestRegressor(8, max_features=1, random_state=0).fit(x, np.arange(8))
    explainer = gputree.to_shap(model, x if with_background else None)
    totals = explainer.shap_values(x).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, model.predict(x), atol=1e-5)
    np.testing.assert_array_equal(explainer.shap_values(x[3]), explainer.shap_values(x)[3])


def test_background_data_explains_probabilities():
    model = gputree.GradientBoostingClassifier(n_estimators=5).fit(NUMBERS, labels(Y, ("a", "b")))
    explainer = gputree.to_shap(model, NUMBERS[:50], model_output="probability")
    chances = expit(model.decision_function(NUMBERS))
    assert explainer.expected_value == pytest.approx(chances[:50].mean())
    totals = explainer.shap_values(NUMBERS).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, chances, atol=1e-6)


def test_background_data_with_sets_of_levels_is_refused(models):
    with pytest.raises(ValueError, match=r"sets of levels.*Leave data out"):
        gputree.to_shap(models["DecisionTreeRegressor"], X)


def test_background_data_with_a_huge_tree_is_right_or_refused():
    x = np.c_[np.arange(2.0**15)]
    model = gputree.DecisionTreeRegressor().fit(x, x[:, 0])
    if model.tree_.node_count > MAX_BACKGROUND_NODES:
        with pytest.raises(ValueError, match="up to 32,767 nodes, but one has 65,535"):
            gputree.to_shap(model, x[:5])
    else:
        np.testing.assert_allclose(gputree.to_shap(model, x[:5]).shap_values(x[-3:]), x[-3:] - 2)


def test_many_levels_and_deep_trees():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 30))).add_prefix("x")
    frame["shop"] = pd.Categorical(rng.integers(0, 200, 2000))
    model = gputree.RandomForestRegressor(2, max_features=3, random_state=0)
    explainer = gputree.to_shap(model.fit(frame, rng.standard_cauchy(2000).clip(-99, 99)))
    totals = explainer.shap_values(frame[:20]).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, model.predict(frame[:20]), atol=1e-6)
