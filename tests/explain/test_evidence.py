"""The report's numbers against brute force, with weights, NaN and several outputs."""

from itertools import product

import numpy as np
import pytest
from pytest import approx

from gputree import DecisionTreeRegressor, score_split
from gputree.arrays import HOST
from gputree.explain import bootstrap
from gputree.explain.level import TrainingRows
from gputree.explain.report import make_report
from gputree.kernels.portable import PortableKernels
from tests.strict import StrictSpace

N_RESAMPLES = 12


@pytest.fixture(params=[("equal", 1), ("whole", 2), ("fractional", 1)], ids=str)
def data(request):
    kind, n_outputs = request.param
    rng = np.random.default_rng(3)
    X = (rng.normal(size=(70, 1)) + rng.normal(size=(70, 4)) * 0.6).round(1)
    y = X[:, :n_outputs] + X[:, 2:3] + rng.normal(size=(70, n_outputs))
    X[:, 1:3][rng.random((70, 2)) < 0.2] = np.nan
    X[:, 3] = X[:, 3] > 1.3
    weights = {
        "equal": np.ones(70),
        "whole": rng.integers(0, 5, 70),
        "fractional": rng.lognormal(0, 1, 70),
    }
    return X, y, weights[kind].astype(float)


def fit(data, **parameters):
    limits = {"max_depth": 3, "min_samples_leaf": 4, "min_weight_fraction_leaf": 0.05}
    return DecisionTreeRegressor(**limits, **parameters).fit(*data)


def sse(y, w):
    return w @ ((y - np.average(y, 0, w)) ** 2).sum(axis=1)


def best_gain(x, y, w, min_weight):
    ways = product(np.unique(x[~np.isnan(x)]), (False, True))
    sides = [(x <= value) | (np.isnan(x) & missing_left) for value, missing_left in ways]
    gains = [
        sse(y, w) - sse(y[left], w[left]) - sse(y[~left], w[~left])
        for left in sides
        if all(side.sum() >= 4 and w[side].sum() >= min_weight for side in (left, ~left))
    ]
    return max(gains, default=-1)


def contests(model, data):
    """Each contest, the data of its node, and the rows among those that go left."""
    reached = model.decision_path(data[0]).toarray().astype(bool)
    for node, contest in model.split_report(*data, n_resamples=N_RESAMPLES).contests.items():
        rows = reached[:, node] & (data[2] > 0)
        yield contest, [a[rows] for a in data], reached[rows, model.tree_.children_left[node]]


def test_cuts(data, backend):
    for contest, (X, y, w), chosen_left in contests(fit(data, **backend), data):
        gains = {f: best_gain(X[:, f], y, w, 0.05 * data[2].sum()) for f in range(4)}
        assert {c.feature: c.gain for c in contest.candidates} == approx(
            {f: gain for f, gain in gains.items() if gain >= 0}
        )
        for c, curve in zip(contest.candidates, contest.curves, strict=True):
            x = X[:, c.feature]
            left = (x <= c.threshold) | (np.isnan(x) & c.cut.missing_left)
            assert (c.n_left, c.n_right) == (left.sum(), (~left).sum())
            assert c.rows_moved == min((left != chosen_left).sum(), (left == chosen_left).sum())
            assert np.ravel(c.mean_right) == approx(np.average(y[~left], 0, w[~left]))
            assert c.sse_left == approx(sse(y[left], w[left]))
            assert (curve.threshold[curve.gain.argmax()], curve.gain.max()) == (c.threshold, c.gain)
            score = score_split(x, y, c.threshold, w, missing_left=c.cut.missing_left)
            assert (score.gain, score.sse_right) == approx((c.gain, c.sse_right))


def test_surrogates(data, backend):
    for contest, (X, _, w), left in contests(fit(data, **backend), data):
        majority = max(w[left].sum(), w[~left].sum())
        for c in contest.candidates[1:]:
            x = X[:, c.feature]
            values = np.unique(x[~np.isnan(x)])
            agreement = {
                t: max(
                    w[(x <= t) & side].sum() + w[(x > t) & ~side].sum() for side in (left, ~left)
                )
                for t in values[:-1] / 2 + values[1:] / 2
                if min((x <= t).sum(), (x > t).sum()) >= 2
            }
            most, expected = max(agreement.values(), default=0), (np.nan,) * 3
            if most > majority + 1e-9:
                adj = (most - majority) / (w.sum() - majority)
                expected = max(agreement, key=agreement.get), most / w.sum(), adj
            assert (c.surrogate_threshold, c.agree, c.adj) == approx(expected, nan_ok=True)


def test_win_shares_are_those_of_the_resampled_rows(data, backend):
    rules = HOST.rules
    for contest, (X, y, w), _ in contests(fit(data, **backend), data):
        features, wins = [c.feature for c in contest.candidates], []
        node_key = rules.keyed_hash(rules.mix(0), contest.node)
        for resample in range(N_RESAMPLES):
            rows = rules.draw_below(rules.keyed_hash(node_key, resample), np.arange(len(y)), len(y))
            rest = y[rows], w[rows], 0.05 * data[2].sum()
            gains = np.array([best_gain(X[rows, f], *rest) for f in features])
            if gains.max() >= 0:
                is_best = np.isclose(gains, gains.max(), rtol=1e-10, atol=0)
                wins.append(is_best / is_best.sum())
        assert [c.win_share for c in contest.candidates] == approx(np.mean(wins, axis=0))


def test_pure_resamples_do_not_count(backend):
    """Only x0 parts the odd row from the rest. Without that row there is nothing to win."""
    X, y = np.c_[np.arange(40), np.arange(1, 41) * 7 % 40 == 14], np.arange(40) == 0
    report = DecisionTreeRegressor(**backend).fit(X, y).split_report(X, y)
    assert [c.win_share for c in report.contests[0].candidates] == [1, 0]


def test_every_device_and_batch_size_gives_the_same_report(data, monkeypatch):
    model, space = fit(data), StrictSpace()
    expected = model.split_report(*data, n_resamples=5).to_dict()
    monkeypatch.setattr(bootstrap, "MIN_BATCH_CELLS", 600)
    with space.activate():
        report = make_report(
            TrainingRows(PortableKernels(space), *map(space.from_host, data)),
            model.tree_,
            model.limits_,
            model.schema_,
            saw_all_features=True,
            max_depth=4,
            n_resamples=5,
            tolerance=0.01,
            seed=0,
        )
    assert report.to_dict() == expected


def test_threads_change_nothing_and_long_curves_keep_their_peak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 3)), rng.normal(size=5000)
    one, three = (
        DecisionTreeRegressor(max_depth=2, n_jobs=n).fit(X, y).split_report(X, y, n_resamples=30)
        for n in (1, 3)
    )
    assert one.to_dict() == three.to_dict()
    root = one.contests[0]
    assert len(root.curves[0].gain) <= 500
    assert root.curves[0].gain.max() == root.chosen.gain
