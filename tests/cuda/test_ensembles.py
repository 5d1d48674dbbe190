"""How often boosting and forests wait for a card, and what travels, with the strict namespace."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from gputree import (
    DecisionTreeClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from gputree.columns.binning import N_CANDIDATES
from tests.cuda.cases import Case, table
from tests.equality import assert_same_bits, assert_same_trees, trees_of
from tests.strict import OnCard, download, strict

X, Y = table(2 * N_CANDIDATES + 100, missing=0.05)
X[:, 1] = np.abs(X[:, 1])  # so that it can be taken for levels
LABELS, WEIGHTS = np.digitize(Y, [-1, 1]), np.linspace(0, 2, len(Y))
TRANSFERS_PER_TREE = 30
"""In boosting, beside one per level."""

common = {"n_estimators": 2, "max_depth": 2, "random_state": 0, "kernels": "portable"}
boost = partial(GradientBoostingRegressor, max_bins=8, **common)
classify = partial(GradientBoostingClassifier, max_bins=8, **common)
BOOSTING = {
    **{
        loss: Case(boost(loss=loss), X, np.abs(Y))
        for loss in ("squared_error", "absolute_error", "huber", "quantile", "poisson")
    },
    "two classes": Case(classify(class_weight="balanced"), X, Y > 0),
    "three classes": Case(classify(), X, LABELS, WEIGHTS),
    "samples": Case(boost(subsample=0.5, max_features=3), X, Y),
    "early stopping": Case(boost(n_iter_no_change=5), X, Y),
    "levels": Case(boost(categorical_features=[1]), X, Y + 3 * (X[:, 1] == 1)),
    "exact": Case(boost(max_bins=None), X, Y),
}
FORESTS = {
    "regression": Case(RandomForestRegressor(**common), X, Y),
    "binned counts": Case(
        RandomForestRegressor(criterion="poisson", max_bins=8, **common), X, Y**2
    ),
    "classes": Case(RandomForestClassifier(criterion="entropy", **common), X, LABELS),
    "balanced": Case(
        RandomForestClassifier(class_weight="balanced_subsample", **common), X, LABELS
    ),
    "forest on levels": Case(RandomForestRegressor(categorical_features=[1], **common), X, Y),
}
ENSEMBLES = BOOSTING | FORESTS


def fit_on_card(case, **parameters):
    """The model, and the space that counted its transfers."""
    with strict() as space:
        space.tile_cells = 1 << 16
        inputs = [None if values is None else OnCard(values) for values in case[1:]]
        model = clone(case.model).set_params(**parameters).fit(*inputs)
    return model, space


def count_transfers(case, n_estimators, max_depth):
    """An upload waits for the card too."""
    model, space = fit_on_card(case, n_estimators=n_estimators, max_depth=max_depth)
    trees = [getattr(tree, "tree_", tree) for tree in trees_of(model)]
    assert {tree.max_depth for tree in trees} == {max_depth}
    return space.n_waits + len(space.uploads), len(trees)


@pytest.mark.parametrize("name", BOOSTING)
def test_boosting_waits_once_per_level_and_a_few_times_per_tree(name):
    (first, n_trees), (deeper, _), (longer, _) = (
        count_transfers(BOOSTING[name], *size) for size in [(1, 2), (1, 3), (2, 2)]
    )
    assert deeper - first == n_trees
    assert longer - first <= n_trees * (2 + TRANSFERS_PER_TREE)


@pytest.mark.parametrize("name", FORESTS)
def test_the_trees_of_a_forest_share_one_wait_per_level(name):
    first, deeper, longer = (
        count_transfers(FORESTS[name], *size)[0] for size in [(2, 2), (2, 3), (4, 2)]
    )
    per_tree = 6 if "levels" in name else 0  # to list a tree's levels
    assert deeper - first <= 1 + 2 * per_tree
    assert longer - first <= 2 * per_tree


@pytest.mark.parametrize("name", ENSEMBLES)
def test_training_data_stays_on_the_card(name):
    model, space = fit_on_card(ENSEMBLES[name])
    sizes = {*space.downloads, *map(np.prod, space.uploads)}
    assert max(sizes - {1 << 16}) <= N_CANDIDATES  # the other is one weight per possible level
    assert model.device_ == space.name
    assert_same_trees(model, ENSEMBLES[name].fit(device="cpu"))


def test_validation_data_stays_on_the_card():
    expected = boost(n_iter_no_change=1, device="cpu").fit(X, Y, X_val=X[::-1], y_val=Y[::-1])
    with strict() as space:
        space.tile_cells = 1 << 16
        held_out = {"X_val": OnCard(X[::-1]), "y_val": OnCard(Y[::-1])}
        model = boost(n_iter_no_change=1).fit(OnCard(X), OnCard(Y), **held_out)
    assert max(space.downloads) <= N_CANDIDATES
    assert_same_bits(model.validation_score_, expected.validation_score_)


METHODS = [
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "apply"),
    *("staged_predict", "staged_predict_proba", "staged_decision_function", "out_of_range"),
]
PREDICTORS = {
    "tree": Case(DecisionTreeClassifier(max_depth=2, kernels="portable"), X, LABELS),
    **{name: BOOSTING[name] for name in ("poisson", "two classes", "three classes")},
    **{name: FORESTS[name] for name in ("classes", "forest on levels")},
}


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize("name", PREDICTORS)
def test_every_answer_is_where_the_rows_are(name, device):
    model, rows = PREDICTORS[name].fit(device="cpu"), X[:50]
    for method in filter(partial(hasattr, model), METHODS):

        def answers(rows, device, method=method):
            answer = getattr(model.set_params(device=device), method)(rows)
            return list(answer) if method.startswith("staged") else [answer]

        expected = answers(rows, "cpu")
        with strict() as space:
            on_card = answers(OnCard(rows), device)
            assert max(space.downloads, default=0) < len(rows), method
            on_host = answers(rows, device)
        for card, host, wanted in zip(on_card, on_host, expected, strict=True):
            assert type(host) is np.ndarray, method
            assert_same_bits(host, wanted, method)
            assert_same_bits(download(card), wanted, method)


def test_labels_that_a_card_cannot_hold_come_back_on_the_host():
    y = pd.Series(np.array(["low", "middle", "high"])[LABELS])
    model = classify(device="cpu").fit(X, y)
    with strict():
        assert list(model.predict(OnCard(X[:50]))) == list(model.predict(X[:50]))
