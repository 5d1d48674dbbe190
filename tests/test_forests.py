"""Random forests."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, r2_score

import gputree
from gputree import RandomForestClassifier, RandomForestRegressor
from gputree.columns import ranked
from gputree.ensemble import bagging, progress
from tests.equality import assert_same_bits, assert_same_tree, assert_same_trees
from tests.tables import column, mixed_table, weights_of
from tests.test_criteria import bands


def problem(n_classes, n_rows=300, n_estimators=6, **parameters):
    X, y = mixed_table(n_rows)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    model = kind(n_estimators, **{"random_state": 0} | parameters)
    return model, X, bands(y, n_classes) if n_classes else y


def fitted(n_classes, weights=None, **parameters):
    model, X, y = problem(n_classes, **parameters)
    return model.fit(X, y, weights)


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (0, {}),
        (0, {"min_samples_leaf": 4, "max_bins": 16}),
        (0, {"bootstrap": False, "min_weight_fraction_leaf": 0.002}),
        (2, {"max_leaf_nodes": 50}),
        (7, {"class_weight": "balanced_subsample"}),
    ],
    ids=str,
)
def test_threads_batches_kernels_and_columns_change_no_bit(
    backend, n_classes, parameters, monkeypatch
):
    model, X, y = problem(n_classes, 2000, 3, max_features=3, **parameters)
    weights = weights_of("fractional", len(X))
    expected = fitted(
        n_classes, weights, n_rows=2000, **model.get_params() | {"kernels": "portable"}
    )
    model.set_params(**backend)
    monkeypatch.setattr(ranked, "CACHED_CELLS", 100)
    for n_jobs, batch_bytes, share in [(1, 1, 0), (2, 1 << 30, 1), (8, 1, 1)]:
        monkeypatch.setattr(bagging, "CPU_BATCH_BYTES", batch_bytes)
        monkeypatch.setattr(bagging, "DEVICE_BATCH_BYTES", batch_bytes)
        monkeypatch.setattr(ranked, "MAX_DRAWN_SHARE", share)
        assert_same_trees(model.set_params(n_jobs=n_jobs).fit(X, y, weights), expected)
        assert_same_bits(answers(model, X), answers(expected, X))


def awkward_table(n_rows, seed):
    """Columns of every span of ranks, with copies and mirrors, so that cuts tie."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(n, size=n_rows) for n in (2, 5, 300, 10**9)]).astype(float)
    y = X[:, 0] + np.sin(X[:, 2] / 40) + rng.normal(size=n_rows)
    X[:, 1:3][rng.random((n_rows, 2)) < [0.9, 0.1]] = np.nan
    return np.hstack([X, -X, X[:, 3:]]), y


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize("n_rows", [2, 3, 16, 17, 63, 64, 65, 130, 1000, 20_000])
@pytest.mark.parametrize("n_classes", [0, 9])
def test_fused_scans_of_every_size_of_node_find_the_portable_cuts(
    n_classes, n_rows, share, monkeypatch
):
    monkeypatch.setattr(ranked, "MAX_DRAWN_SHARE", share)
    monkeypatch.setattr(ranked, "CACHED_CELLS", 100)
    kind = gputree.DecisionTreeClassifier if n_classes else gputree.DecisionTreeRegressor
    for seed in range(1 if n_rows > 200 else 8):
        X, y = awkward_table(n_rows, seed)
        y = bands(y, n_classes) if n_classes else [y, y.round(), y + 1e12, y**15][seed % 4]
        spread = [0.5, 1, 3, 20][seed // 2]
        weights = np.random.default_rng(seed).lognormal(0, spread, n_rows)
        model = kind(max_features=7, random_state=seed, max_depth=8, min_samples_leaf=1 + seed % 3)
        expected = model.set_params(kernels="portable").fit(X, y, weights).tree_
        assert_same_tree(model.set_params(kernels="fused").fit(X, y, weights), expected)


@pytest.mark.parametrize(
    ("n_outputs", "criterion"), [*((n, "squared_error") for n in (1, 6, 7, 8, 17)), (2, "poisson")]
)
def test_many_outputs_and_columns_of_mostly_one_value_give_portable_trees(n_outputs, criterion):
    rng = np.random.default_rng(n_outputs)
    X = rng.normal(size=(700, 6))
    y = np.sin(X) ** 2 @ rng.random((6, n_outputs))
    X = np.where(rng.random(X.shape) < [0.7, 0.9, 0.99] * 2, [0.0] * 3 + [np.nan] * 3, X)
    model = gputree.RandomForestRegressor(2, max_features=3, max_depth=12, random_state=0)
    expected = clone(model.set_params(criterion=criterion, kernels="portable")).fit(X, y)
    assert_same_trees(model.set_params(kernels="fused").fit(X, y), expected)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_each_tree_is_the_single_tree_of_its_draws_and_the_forest_their_mean(backend, n_classes):
    model, X, y = problem(n_classes, max_features=2, **backend)
    model.fit(X, y)
    for tree, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        alone = type(tree)(**tree.get_params()).fit(X, y, np.bincount(drawn, minlength=len(X)))
        assert_same_tree(tree, alone, ignore=["gain"])
    assert_allclose(answers(model, X), np.mean([answers(t, X) for t in model], axis=0), atol=1e-14)
    assert_array_equal(model.apply(X).T, [tree.apply(X) for tree in model])
    paths, bounds = model.decision_path(X)
    assert (paths[:, bounds[1] : bounds[2]] != model[1].decision_path(X)).nnz == 0
    importances = np.mean([tree.feature_importances_ for tree in model], axis=0)
    assert_allclose(model.feature_importances_, importances)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_scikit_learns_parameters_give_its_accuracy(name):
    X, y = mixed_table(4000)
    y = y if name.endswith("Regressor") else bands(y, 2)
    theirs = getattr(sklearn.ensemble, name)(random_state=0)
    ours = getattr(gputree, name)(**theirs.get_params())
    changed = ours.get_params().items() ^ getattr(gputree, name)().get_params().items()
    assert {name for name, _ in changed} <= {"random_state", "verbose", "categorical_features"}
    scores = [model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for model in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.015)


@pytest.mark.parametrize("weights", [None, [0, 1, 2, 5], [0.1, 0, 0.3, 0.4]])
def test_rows_are_drawn_in_proportion_to_their_weights(backend, weights):
    model = RandomForestRegressor(4, max_samples=10_000, random_state=0, **backend)
    model.fit(column(np.arange(4.0)), np.arange(4.0), weights)
    counts = np.bincount(np.concatenate(model.estimators_samples_))
    expected = 40_000 * np.divide(weights or [1] * 4, np.sum(weights or 4))
    assert (np.abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_class_weights_decide_the_draws(backend):
    X, y = column(np.arange(1000.0)), np.arange(1000) < 100
    for class_weight, share in [(None, 0.1), ("balanced", 0.5), ({False: 1, True: 27}, 0.75)]:
        model = RandomForestClassifier(10, class_weight=class_weight, random_state=0, **backend)
        drawn = np.concatenate(model.fit(X, y).estimators_samples_)
        assert y[drawn].mean() == pytest.approx(share, abs=0.02)
        assert model[0].tree_.value[0, 0, 1] == y[drawn[:1000]].mean()


@pytest.mark.parametrize("bootstrap", [True, False])
def test_balanced_subsample_balances_each_tree(backend, bootstrap):
    model, X, y = problem(2, class_weight="balanced_subsample", bootstrap=bootstrap, **backend)
    y[50:] = 0
    for tree in model.fit(X, y):
        assert_allclose(tree.tree_.value[0], 0.5)
        assert tree.tree_.weighted_n_node_samples[0] == pytest.approx(len(X))


@pytest.mark.parametrize(
    ("max_samples", "weight", "n_draws"),
    [(None, 3, 300), (40, 3, 40), (0.5, 1, 150), (0.5, 3, 450), (2.0, 1, 600), (1e-9, 1, 1)],
)
def test_max_samples(max_samples, weight, n_draws):
    model = fitted(0, np.full(300, weight), max_samples=max_samples)
    assert {tree.tree_.weighted_n_node_samples[0] for tree in model} == {n_draws}
    assert {len(drawn) for drawn in model.estimators_samples_} == {n_draws}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bootstrap": False, "oob_score": True}, "oob_score needs bootstrap"),
        ({"bootstrap": False, "max_samples": 5}, "max_samples needs bootstrap"),
        ({"max_samples": 1e12}, "limit"),
        ({"max_samples": 0}, "max_samples must be"),
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"monotonic_cst": [1] * 6}, "boosting"),
    ],
)
def test_impossible_settings_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        fitted(2, **parameters)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_out_of_bag_answers_come_from_the_trees_that_lacked_the_row(backend, n_classes):
    model, X, y = problem(n_classes, 100, 30, oob_score=True, **backend)
    is_out = np.array([~np.isin(range(100), d) for d in model.fit(X, y).estimators_samples_])
    sums = np.einsum("tr,tr...->...r", is_out, [answers(tree, X) for tree in model])
    expected = (sums / is_out.sum(axis=0)).T
    if n_classes:
        assert_allclose(model.oob_decision_function_, expected)
        assert model.oob_score_ == np.mean(model.oob_decision_function_.argmax(axis=1) == y)
    else:
        assert_allclose(model.oob_prediction_, expected, atol=1e-14)
        assert model.oob_score_ == pytest.approx(r2_score(y, expected))
        model.set_params(oob_score=mean_absolute_error).fit(X, y)
        assert model.oob_score_ == pytest.approx(np.abs(y - expected).mean())


def test_rows_that_every_tree_drew_are_left_out_of_the_score():
    with pytest.warns(UserWarning, match="drawn by every tree") as caught:
        model = fitted(0, n_estimators=2, oob_score=True)
    assert caught[0].filename == __file__
    known = ~np.isnan(model.oob_prediction_)
    y = mixed_table(300)[1]
    assert model.oob_score_ == r2_score(y[known], model.oob_prediction_[known])


def test_several_outputs_of_labels():
    X, y = mixed_table(200)
    labels = np.column_stack([np.where(y > 0, "up", "down"), np.array(list("abc"))[bands(y, 3)]])
    model = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, labels)
    assert_array_equal(model.predict(X), labels)
    assert [shares.shape for shares in model.predict_proba(X)] == [(200, 2), (200, 3)]
    assert model.oob_decision_function_.shape == (200, 3, 2)
    assert 0.3 < model.oob_score_ < 1


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_warm_start_gives_the_forest_of_one_fit(backend, n_classes):
    model, X, y = problem(n_classes, 100, 4, warm_start=True, **backend)
    first = model.fit(X, y).estimators_[0].tree_
    model.set_params(n_estimators=30, oob_score=True).fit(X, y)
    expected = fitted(n_classes, n_rows=100, n_estimators=30, oob_score=True, **backend)
    assert_same_trees(model, expected)
    assert (model[0].tree_, len(model), model.oob_score_) == (first, 30, expected.oob_score_)


def test_a_warm_start_goes_on_with_other_rows_but_not_other_columns_or_classes():
    model, X, y = problem(2, warm_start=True)
    with pytest.warns(UserWarning, match="no trees are added"):
        model.fit(X, y).fit(X, y)
    for n_estimators, data, message in [
        (2, (X, y), "at least the 6"),
        (8, (X[:, :3], y), "columns"),
        (8, (X, y + 1), "classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(n_estimators=n_estimators).fit(*data)
    assert len(model.fit(X[:50], y[:50])) == 8


def test_members_print_and_plot_with_the_forests_names():
    frame = pd.DataFrame({"R&D <5": np.arange(40.0), "kind": ["x", "y"] * 20})
    model = RandomForestClassifier(2, max_features=None, random_state=0)
    tree = model.fit(frame, np.where(frame["R&D <5"] < 20, "low", "high")).estimators_[0]
    assert isinstance(tree, gputree.DecisionTreeClassifier)
    assert all(word in gputree.export_text(tree) for word in ("R&D <5", "low", "high"))
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    gputree.plot_tree(tree, ax=axes)
    assert any("R&D <5" in text.get_text() for text in axes.texts)


@pytest.mark.parametrize("max_features", [None, 2])
def test_copies_of_a_column_share_its_importance(max_features):
    x = np.random.default_rng(0).random(100)
    model = RandomForestRegressor(2000, max_features=max_features, random_state=0)
    model.fit(np.column_stack([x, x, -x]), np.sin(9 * x))
    assert_allclose(model.feature_importances_, 1 / 3, atol=0.025)


def test_max_bins_limits_the_cuts_of_the_whole_forest(backend):
    splits = [tree.splits for tree in fitted(0, max_bins=4, **backend).trees_]
    assert len({value for s in splits for value in s.below[s.feature == 0]}) == 3


@pytest.mark.parametrize("scale", [1e-300, 1e170, 1e298])
def test_targets_of_any_size_keep_their_importances(backend, scale):
    model, X, y = problem(0, max_depth=3, **backend)
    expected, predicted = model.fit(X, y).feature_importances_, model.predict(X)
    assert_allclose(model.fit(X, y * scale).feature_importances_, expected, atol=1e-12)
    assert_allclose(model.predict(X) / scale, predicted, atol=1e-12)


def test_a_seed_decides_the_forest():
    X = mixed_table(300)[0]
    assert not np.allclose(fitted(0).predict(X), fitted(0, random_state=1).predict(X))
    assert len({drawn.tobytes() for drawn in fitted(0).estimators_samples_}) == 6


@pytest.mark.parametrize(
    ("verbose", "is_terminal", "shows"),
    [(None, True, True), (None, False, False), (1, False, True), (0, True, False)],
)
def test_progress_counts_trees(verbose, is_terminal, shows, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    fitted(0, verbose=verbose)
    assert ("6/6" in stream.getvalue(), bool(stream.getvalue())) == (shows, shows)
