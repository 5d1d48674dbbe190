"""Boosting against slow references, and the promises that it keeps."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from gputree import DecisionTreeRegressor, GradientBoostingClassifier, GradientBoostingRegressor
from gputree.arrays import HOST
from gputree.columns import histograms
from gputree.ensemble import crew, progress, steps
from tests.equality import assert_same_bits, assert_same_trees
from tests.tables import column, mixed_table, weights_of

LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", 2, 4]
"""A number stands for log loss with so many classes."""


def problem(loss, n_rows=400, seed=0, **parameters):
    X, y = mixed_table(n_rows, seed)
    parameters = {"n_estimators": 4, "max_depth": 4, "min_samples_leaf": 5} | parameters
    if isinstance(loss, str):
        return GradientBoostingRegressor(loss=loss, **parameters), X, np.abs(y)
    labels = np.digitize(y, np.linspace(-1, 2, loss + 1)[1:-1])
    return GradientBoostingClassifier(**parameters), X, labels


def fitted(loss, weights=None, n_rows=400, **parameters):
    model, X, y = problem(loss, n_rows, **parameters)
    return model.fit(X, y, weights_of(weights, n_rows))


@pytest.mark.parametrize("max_bins", [None, 255])
def test_rounds_are_trees_on_the_residuals(backend, max_bins):
    model, X, y = problem("squared_error", 200, max_bins=max_bins, learning_rate=0.3, **backend)
    expected = np.full(200, y.mean())
    for stage in model.fit(X, y).staged_predict(X):
        tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=5).fit(X, y - expected)
        expected += 0.3 * tree.predict(X)
        assert_allclose(stage, expected, rtol=1e-12)
    assert_same_bits(stage, model.predict(X))


@pytest.mark.parametrize("l2", [0, 5])
@pytest.mark.parametrize("loss", ["squared_error", 2])
def test_newton_steps_are_those_of_scikit_learn(backend, loss, l2):
    shared = {"max_depth": 3, "min_samples_leaf": 10, "l2_regularization": l2}
    model, X, y = problem(loss, 250, **shared, **backend)
    peer = HistGradientBoostingClassifier if loss == 2 else HistGradientBoostingRegressor
    X = np.delete(X, 4, axis=1)
    ours, theirs = model.fit(X, y), peer(max_iter=4, **shared).fit(X, y)
    method = "decision_function" if loss == 2 else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "huber"])
def test_train_score_is_the_loss_of_the_predictions(loss, weights):
    model, X, y = problem(loss, subsample=0.7, max_leaf_nodes=6, random_state=0)
    weights = weights_of(weights, len(y))
    model.fit(X, y, weights)
    measure = {
        "squared_error": metrics.mean_squared_error,
        "absolute_error": metrics.mean_absolute_error,
        "quantile": lambda *args, **named: metrics.mean_pinball_loss(*args, alpha=0.9, **named),
        "poisson": lambda *args, **named: metrics.mean_poisson_deviance(*args, **named) / 2,
    }.get(loss, metrics.log_loss)
    stages = model.staged_predict(X) if isinstance(loss, str) else model.staged_predict_proba(X)
    expected = [measure(y, stage, sample_weight=weights) for stage in stages]
    assert_allclose(model.train_score_, expected, rtol=1e-10)
    assert (np.diff(expected) < 0).all()
    assert max(tree.n_leaves for tree in model.trees_) == 6


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize("loss", LOSSES)
def test_kernel_sets_and_row_order_change_no_bit(backend, loss, weights):
    model, X, y = problem(loss, max_bins=30, **backend)
    order, w = np.random.default_rng(0).permutation(len(y)), weights_of(weights, len(y))
    model.fit(X[order], y[order], None if w is None else w[order])
    expected = fitted(loss, weights, max_bins=30, device="cpu", kernels="fused")
    assert_same_trees(model, expected)
    assert_same_bits(model.train_score_, expected.train_score_)


@pytest.mark.parametrize("loss", ["squared_error", "huber", 2])
def test_threads_and_batches_change_no_bit(loss, monkeypatch):
    settings = {"n_rows": 40_000, "max_depth": 7, "n_estimators": 2, "device": "cpu"}
    expected = fitted(loss, n_jobs=1, **settings)
    assert_same_trees(fitted(loss, n_jobs=3, **settings), expected)
    monkeypatch.setattr(HOST, "histogram_bytes", 100_000)
    monkeypatch.setattr(histograms, "MAX_KEPT_BYTES", 300_000)
    assert_same_trees(fitted(loss, n_jobs=2, **settings), expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_whole_weights_are_repeated_rows(loss):
    model, X, y = problem(loss, max_bins=20, min_samples_leaf=1)
    counts = weights_of("whole", len(y)).astype(int)
    weighted = list(model.fit(X, y, counts).train_score_)
    assert_allclose(model.fit(X.repeat(counts, 0), y.repeat(counts)).train_score_, weighted, 1e-12)


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**600])
@pytest.mark.parametrize("loss", LOSSES[:4])
def test_the_unit_of_the_targets_does_not_matter(loss, scale):
    model, X, y = problem(loss)
    predicted, importances = model.fit(X, y).predict(X), model.feature_importances_
    assert_same_bits(model.fit(X, y * scale).predict(X), predicted * scale)
    assert_same_bits(model.feature_importances_, importances)


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0.1, [3, 103]), (0.5, [15, 115]), (0.9, [27, 127])]
)
def test_quantile_leaves_are_quantiles(backend, alpha, expected):
    X, y = column([0] * 30 + [1] * 30), np.r_[1:31, 101:131]
    model = GradientBoostingRegressor(loss="quantile", alpha=alpha, learning_rate=1, **backend)
    assert_array_equal(model.set_params(n_estimators=1).fit(X, y).predict([[0], [1]]), expected)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_ignore_wild_targets(loss):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 1))
    y = np.where(rng.random(2000) < 0.02, 1e30, X[:, 0])
    model = GradientBoostingRegressor(loss=loss, max_depth=3, n_estimators=60).fit(X, y)
    assert np.abs(model.predict(X) - X[:, 0]).mean() < 0.02


@pytest.mark.parametrize("outlier", [1e12, 1e15])
def test_an_outlier_does_not_hide_the_other_rows(backend, outlier):
    x = np.arange(20_000) // 100
    X, y = column(np.r_[x, 999]), np.r_[x >= 70, outlier]
    settings = {"n_estimators": 1, "learning_rate": 1, "min_samples_leaf": 1, "max_depth": 2}
    predicted = GradientBoostingRegressor(**settings, **backend).fit(X, y).predict(X)
    assert_allclose(predicted, y, atol=1e-4, rtol=1e-14)


def test_a_pure_node_is_not_split_and_later_trees_are_empty(backend):
    model = GradientBoostingRegressor(
        n_estimators=3, learning_rate=1, min_samples_leaf=1, **backend
    )
    model.fit(column(range(30)), [7.5] * 16 + [-7.5] * 14)
    assert model.trees_[0].n_leaves == 2
    assert model.trees_[-1].n_leaves == 1
    assert_array_equal(model.feature_importances_, [1])


@pytest.mark.parametrize("max_bins", [None, 255])
@pytest.mark.parametrize("loss", [*LOSSES[:5], 2])
def test_monotonic_constraints_hold_everywhere(loss, max_bins):
    model, X, y = problem(loss, n_estimators=10, max_bins=max_bins, learning_rate=0.5)
    model.set_params(monotonic_cst=[1, -1, 0, 0, 0, 0]).fit(X, y)
    predict = model.decision_function if loss == 2 else model.predict
    for feature, sign in enumerate([1, -1]):
        grid = np.repeat(X[:40], 50, axis=0)
        grid[:, feature] = np.tile(np.linspace(-3, 3, 50), 40)
        rises = sign * np.diff(predict(grid).reshape(40, 50))
        assert rises.min() >= 0
        assert feature == 1 or rises.max() > 0


def test_constraints_by_name():
    model, X, y = problem("squared_error")
    frame = pd.DataFrame(X, columns=list("abcdef"))
    by_name = model.set_params(monotonic_cst={"b": -1}).fit(frame, y).predict(frame)
    model.set_params(monotonic_cst=[0, -1, 0, 0, 0, 0])
    assert_same_bits(model.fit(frame, y).predict(frame), by_name)


@pytest.mark.parametrize("loss", ["squared_error", "quantile", 4])
def test_a_warm_start_is_the_same_fit(backend, loss):
    settings = {"subsample": 0.8, "max_features": 3, "random_state": 1, **backend}
    model, X, y = problem(loss, n_estimators=2, warm_start=True, **settings)
    model.fit(X, y).set_params(n_estimators=4).fit(X, y)
    expected = fitted(loss, **settings)
    assert_same_trees(model, expected)
    assert_same_bits(model.train_score_, expected.train_score_)


@pytest.mark.parametrize("warm_start", [True, False])
def test_an_interrupted_fit_keeps_its_rounds_only_for_a_warm_start(warm_start, monkeypatch):
    model, X, y = problem(4, n_estimators=1, warm_start=warm_start)
    model.fit(X, y).set_params(n_estimators=4)
    step, calls = steps.Stepper.step, iter(range(9, -1, -1))

    def interrupted(*args):
        if next(calls) == 0:
            raise KeyboardInterrupt
        return step(*args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(steps.Stepper, "step", interrupted)
        model.fit(X, y)
    assert model.n_estimators_ == (3 if warm_start else 1)
    assert_same_trees(model.fit(X, y), fitted(4))


@pytest.mark.parametrize("loss", ["squared_error", 4])
def test_early_stopping_keeps_the_best_round(backend, loss):
    model, X, y = problem(loss, n_estimators=99, learning_rate=0.5, n_iter_no_change=3, **backend)
    _, X_val, y_val = problem(loss, seed=1)
    model.set_params(tol=0).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_estimators_ == model.validation_score_.argmin() + 1
    assert len(model.validation_score_) == model.n_estimators_ + 3 < 99
    if loss == 4:
        best = metrics.log_loss(y_val, model.predict_proba(X_val))
    else:
        best = metrics.mean_squared_error(y_val, model.predict(X_val))
    assert best == pytest.approx(model.validation_score_.min())


def test_early_stopping_holds_out_a_fraction():
    model = fitted("squared_error", n_estimators=200, n_iter_no_change=5, validation_fraction=0.25)
    assert model.trees_[0].n_node_samples[0] == 300
    assert model.n_estimators_ < 200


def test_subsample_draws_new_rows_each_round():
    model = fitted("squared_error", n_rows=4000, subsample=0.25, n_estimators=9, random_state=0)
    sizes = [tree.n_node_samples[0] for tree in model.trees_]
    assert len(set(sizes)) > 5
    assert_allclose(sizes, 1000, rtol=0.12)


@pytest.mark.parametrize("labels", [[40, -2, 7], ["pear", "apple", "fig"], [True, False]])
def test_labels_come_back_as_given(backend, labels):
    X, y = column(np.repeat(range(len(labels)), 30)), np.repeat(labels, 30)
    model = GradientBoostingClassifier(n_estimators=5, **backend).fit(X, y)
    assert_array_equal(model.classes_, sorted(labels))
    assert_array_equal(model.predict(X), y)
    assert_array_equal(list(model.staged_predict(X))[-1], y)
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-15)
    assert_same_bits(list(model.staged_decision_function(X))[-1], model.decision_function(X))


def test_class_weight_is_a_sample_weight():
    model, X, y = problem(2)
    expected = model.fit(X, y, np.where(y == 1, 3, 1)).decision_function(X)
    model.set_params(class_weight={1: 3})
    assert_same_bits(model.fit(X, y).decision_function(X), expected)


def test_rare_classes_and_separable_data_do_not_diverge():
    X, y = mixed_table(3000)
    y = np.where(np.arange(3000) < 3, 2, X[:, 0] > 0)
    model = GradientBoostingClassifier(learning_rate=1, n_estimators=40).fit(X, y)
    assert model.train_score_[-1] < 1e-3


@pytest.mark.parametrize(
    ("loss", "parameters", "arguments", "message"),
    [
        ("poisson", {}, {"y": np.r_[-1.0, np.ones(399)]}, "Poisson.* row 0"),
        ("squared_error", {}, {"y": np.ones((400, 2))}, "MultiOutputRegressor"),
        ("squared_error", {}, {"X_val": np.ones((5, 6))}, "y_val"),
        ("squared_error", {}, {"X_val": np.ones((5, 2)), "y_val": np.ones(5)}, "validation.* 2 "),
        (2, {}, {"X_val": np.ones((1, 6)), "y_val": [9]}, "validation.* 9"),
        ("squared_error", {"monotonic_cst": [1, 0]}, {}, "each of the 6"),
        ("squared_error", {"monotonic_cst": {"age": 1}}, {}, "age"),
        (4, {"monotonic_cst": [1] * 6}, {}, "two classes"),
        ("squared_error", {"max_bins": 256}, {}, "max_bins"),
        ("squared_error", {"learning_rate": 1e99, "n_estimators": 9}, {}, "diverged"),
    ],
)
def test_bad_input_is_named(loss, parameters, arguments, message):
    model, X, y = problem(loss, **parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize(
    ("change", "message"), [({"n_estimators": 3}, "at least the 4"), ({"loss": "huber"}, "loss")]
)
def test_a_warm_start_that_cannot_go_on_is_refused(change, message):
    model, X, y = problem("squared_error", warm_start=True)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y).set_params(**change).fit(X, y)


@pytest.mark.parametrize(
    ("verbose", "is_terminal", "shows"),
    [(None, True, True), (None, False, False), (1, False, True), (0, True, False)],
)
def test_progress_shows_on_a_terminal_or_when_asked(verbose, is_terminal, shows, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    fitted("squared_error", verbose=verbose)
    assert ("4/4" in stream.getvalue() and "loss=" in stream.getvalue()) == shows
    assert bool(stream.getvalue()) == shows


@pytest.mark.parametrize("max_bins", [255, None])
def test_classes_grown_side_by_side_give_the_same_model(max_bins):
    rng = np.random.default_rng(0)
    X = rng.random((crew.ROWS.start + 1, 3))
    y = np.minimum(X.sum(axis=1) * 2, 4).astype(int)
    model = GradientBoostingClassifier(n_estimators=2, max_depth=3, max_bins=max_bins)
    model.set_params(subsample=0.8, max_features=2, random_state=0, device="cpu")
    alone, together = (clone(model).set_params(n_jobs=n).fit(X, y, X[:, 0]) for n in (1, 4))
    assert_same_trees(together, alone)
    assert_same_bits(together.train_score_, alone.train_score_)


@pytest.mark.parametrize(("loss", "shape"), [("squared_error", (3,)), (2, (3, 1)), (4, (3, 4))])
def test_apply_names_the_leaves_that_add_up_to_the_score(loss, shape):
    model, X, y = problem(loss, n_estimators=3)
    leaves = model.fit(X, y).apply(X)
    assert leaves.shape == (len(X), *shape)
    columns = leaves.reshape(len(X), -1).T
    values = np.array([t.value[c, 0, 0] for t, c in zip(model.trees_, columns, strict=True)])
    scores = values.T.reshape(len(X), 3, -1).sum(axis=1) + model.baseline_
    expected = getattr(model, "decision_function", model.predict)(X)
    np.testing.assert_allclose(scores.squeeze(), expected, atol=1e-12)


def test_class_weight_may_name_a_class_that_the_validation_rows_lack():
    model, X, y = problem(2, class_weight={1: 5})
    model.fit(X, y, X_val=X[y == 0], y_val=y[y == 0])
    expected = -model.predict_log_proba(X[y == 0])[:, 0].mean()
    assert model.validation_score_[-1] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [GradientBoostingRegressor, GradientBoostingClassifier])
def test_leaves_keep_their_share_of_the_weight(kind, backend):
    X, y = mixed_table(300)
    model = kind(n_estimators=4, min_samples_leaf=1, min_weight_fraction_leaf=0.1, **backend)
    for tree in model.fit(X, y > 0, weights_of("fractional", len(X))).trees_:
        share = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
        assert 0.1 * (1 - 1e-9) <= share.min() < 0.2
