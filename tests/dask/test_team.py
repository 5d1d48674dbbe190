"""However rows are dealt out to a team, every member gets the model of a single process."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from gputree import GradientBoostingClassifier, GradientBoostingRegressor
from gputree.arrays import HOST
from gputree.selection import Run, select
from tests.dask.teams import assert_same_model, fit_in_team, frame, in_team, numbers
from tests.strict import StrictSpace, as_the_card

X, Y = numbers()
FRAME, FRAME_Y = frame()
ROW = np.arange(len(Y))
CLASSES = np.digitize(Y, [-5, 0, 3])  # the first and the last are at the ends of the table
SETTINGS = {"n_estimators": 3, "max_depth": 4, "min_samples_leaf": 3, "random_state": 0}
SETTINGS |= {"n_jobs": 1, "verbose": 0}
WEIGHTS = {
    "whole": ROW % 4.0,
    "fractional": np.exp(Y / 2),
    "equal in each member": np.where(ROW < 700, 0.5, 0.25),
    "none in a member": np.where(ROW < 700, 0, 1 + ROW % 3 / 7),
}
TEAMS = [(2, [700]), (3, [1, 300, 301, 900])]


def regressor(**parameters):
    return GradientBoostingRegressor(**SETTINGS | parameters)


def classifier(**parameters):
    return GradientBoostingClassifier(**SETTINGS | parameters)


def check(model, X, y, weights=None, validation=(None, None, None), **more):
    held = dict(zip(("X_val", "y_val", "sample_weight_val"), validation, strict=True))
    expected = clone(model).fit(X, y, weights, **held)
    for team in TEAMS:
        for member in fit_in_team(model, *team, X, y, weights, validation, **more):
            assert_same_model(member, expected)
    return expected


@pytest.mark.parametrize("weights", [None, *WEIGHTS])
@pytest.mark.parametrize("loss", ["squared_error", "huber", "quantile", "poisson"])
def test_losses_and_weights(loss, weights, backend):
    check(regressor(loss=loss, **backend), X, np.abs(Y), WEIGHTS.get(weights))


@pytest.mark.parametrize("weights", [None, "none in a member"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"subsample": 0.5, "loss": "absolute_error"},
        {"subsample": 0.002, "min_samples_leaf": 1},
        {"max_features": 2, "l2_regularization": 3.0, "max_bins": 16},
        {"max_leaf_nodes": 6, "max_depth": None, "loss": "huber", "min_samples_leaf": 0.01},
        {"monotonic_cst": [1, -1, 0, 0], "categorical_features": [2]},
        {"n_iter_no_change": 1, "n_estimators": 20, "learning_rate": 1.0, "subsample": 0.8},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_parameters(parameters, weights):
    check(regressor(**parameters), X, Y, WEIGHTS.get(weights))


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("y", [Y > 3, CLASSES, np.array(list("dcba"), object)[CLASSES]])
def test_classes_that_a_member_lacks(y, weights):
    weights = WEIGHTS.get(weights)
    validation = X[::7], y[::7], None if weights is None else weights[::7]
    check(classifier(class_weight="balanced"), X, y, weights, validation)


def test_validation_rows_that_one_member_holds():
    model = regressor(loss="huber", n_iter_no_change=1, n_estimators=20, learning_rate=1.0)
    assert check(model, X, Y, None, (X[::9] + 0.3, Y[::9], ROW[::9] % 4)).n_estimators_ < 20


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
def test_an_outlier_that_one_member_holds(weights):
    check(regressor(learning_rate=1.0), X, np.where(ROW == 1001, 1e18, Y), WEIGHTS.get(weights))


def test_xor():
    X = np.column_stack([ROW % 2, ROW // 750]) * 1.0
    y = X.sum(axis=1) % 2
    assert check(regressor(learning_rate=1.0), X, y).score(X, y) == 1


@pytest.mark.parametrize("weights", [None, "none in a member"])
@pytest.mark.parametrize("max_bins", [4, 255])
def test_frames(max_bins, weights):
    def with_own_levels(rank, X):
        return X.assign(kind=X["kind"].cat.remove_unused_categories())

    model = regressor(max_bins=max_bins)
    model = check(model, FRAME, FRAME_Y, WEIGHTS.get(weights), alter=with_own_levels)
    assert any(len(tree.listed) for tree in model.trees_)


def test_objects_are_judged_over_the_whole_column():
    cells = {
        "text or nothing": np.where(ROW < 900, None, np.where(Y > 3, "high", "low").astype(object)),
        "numbers or nothing": np.where(ROW < 900, None, Y.astype(object)),
        "text or NaN": np.where(ROW < 900, np.nan, np.where(Y > 3, "high", "low").astype(object)),
        "text or a number": np.where(ROW == 0, 7, np.where(Y > 3, "high", "low").astype(object)),
        "dates or nothing": [None if i < 900 else pd.Timestamp(i * 10**12) for i in ROW],
    }
    check(regressor(), pd.DataFrame(cells, dtype=object), Y)


def test_members_may_hold_different_floats():
    single = X.astype(np.float32).astype(float)
    check(regressor(), single, Y, alter=lambda rank, X: X if rank else X.astype(np.float32))


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_many_distinct_values(weights):
    X, y = numbers(60_000)
    check(regressor(loss="quantile", max_depth=5), X, y, weights and np.exp(y / 2))


@pytest.mark.parametrize("weights", [None, "none in a member"])
def test_members_on_a_card(weights):
    space, weights = StrictSpace(), WEIGHTS.get(weights)
    space.tile_cells, space.activate = 1 << 16, HOST.activate  # its own is for one thread
    model = regressor(loss="huber", subsample=0.7, n_iter_no_change=5, n_estimators=2, max_depth=3)
    expected = clone(model).fit(FRAME, FRAME_Y, weights)
    with as_the_card(space):
        members = fit_in_team(model.set_params(device="cuda"), *TEAMS[0], FRAME, FRAME_Y, weights)
    assert members[0].device_ == space.name
    assert_same_model(members[0], expected)


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(-30, 30), max_size=200), min_size=2, max_size=3))
def test_selection_finds_every_rank(shares):
    expected = np.sort(np.concatenate(shares))

    def work(team):
        run = Run.of(np.array(shares[team.rank], float), None)
        return select(team, [run], [np.arange(len(expected)) + 1], 2)[0]

    for found in in_team(len(shares), work):
        np.testing.assert_array_equal(found, expected)
