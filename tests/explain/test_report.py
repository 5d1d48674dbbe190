import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError

from bench.check_rpart import compare
from gputree import DecisionTreeRegressor
from gputree.cli import main

XZ = pd.DataFrame({"X": [1, 2, 3, 4, 5, 6], "Z": [1, 2, 4, 3, 5, 6]})
A, B = [1, 2, 5, 5.2, 8, 9], [0, 0, 0, 10, 10, 10]
DIABETES = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


def report_of(X, y, weights=None, options=None, **parameters):
    model = DecisionTreeRegressor(**parameters).fit(X, y, weights)
    return model.split_report(X, y, weights, **options or {})


def root_of(X, y, options=None, **parameters):
    return report_of(X, y, None, options, max_depth=1, **parameters).to_frame().set_index("feature")


def test_same_partition(backend):
    root = root_of(XZ, A, **backend)
    assert list(root.threshold) == [2.5, 2.5]
    assert list(root.chosen) == [True, False]
    assert root.gain.X == root.gain.Z == approx(37.4533, abs=1e-4)
    assert approx((0.5, 12.08)) == (root.sse_left.Z, root.sse_right.Z)
    assert (root.gap.Z, root.rows_moved.Z, root.agree.Z, root.adj.Z) == (0, 0, 1, 1)
    assert set(root.verdict) == {"same_partition"}


def test_leaf_limit_binds_every_feature(backend):
    root = root_of(XZ, A, min_samples_leaf=3, **backend)
    assert root.threshold.X == 3.5
    assert approx(1.8667, abs=1e-4) == root.gain.X - root.gain.Z
    assert approx(1.8667 / 33.6067, abs=1e-5) == root.gap.Z
    assert root.rows_moved.Z == 2


@pytest.mark.parametrize(("min_samples_leaf", "gain"), [(1, 75), (3, 50 / 3)])
def test_correlation_is_not_a_tie(backend, min_samples_leaf, gain):
    root = root_of(XZ, B, {"n_resamples": 0}, min_samples_leaf=min_samples_leaf, **backend)
    assert list(root.gain) == approx([150, gain])
    assert set(root.verdict) == {"clear"}
    assert root.win_share.isna().all()


@pytest.mark.parametrize("factor", [10, -10])
def test_rescaled_and_mirrored_columns(backend, factor):
    u = np.array([10, 20, 30, 40])
    root = root_of(np.c_[u, factor * u], [2, 4, 8, 10], **backend)
    assert list(root.index) == ["x0", "x1"]
    assert list(root.threshold) == [25, 25 * factor]
    assert list(root.gain) == [36, 36]
    assert list(root.win_share) == [0.5, 0.5]
    assert (root.mean_left.x0, root.mean_right.x0, root.rows_moved.x1) == (3, 9, 0)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e170])
def test_equal_gain_of_different_partitions(backend, scale):
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    for y in ([0.1, 0.4, 0.4, 0.7], [0.1, 0.7, 0.7, 0.1]):
        report = report_of(X, np.multiply(y, scale), max_depth=1, **backend)
        root = report.to_frame()
        assert list(root.verdict) == ["equal_gain"] * 2
        assert list(root.gap) == [0, 0]
        assert root.win_share.sum() == approx(1)
        json.dumps(report.to_dict(), allow_nan=False)


def test_either_kind_of_evidence_makes_a_near_tie():
    def verdict(**options):
        return root_of(*DIABETES, options).verdict.s5

    assert verdict() == "near_tie"
    assert verdict(n_resamples=0) == "clear"
    assert verdict(n_resamples=0, tolerance=0.05) == "near_tie"


def test_gap_is_negative_where_sampling_hid_a_feature():
    root = root_of(*DIABETES, max_features=1, random_state=1)
    assert not root.chosen.s5
    assert root.gap.s5 < 0
    assert root.verdict.s5 == "near_tie"


def test_matches_rpart(backend):
    counts, differences = compare(Path(__file__).with_name("rpart_diabetes.json"), **backend)
    assert differences == []
    assert counts == {"splits": 7, "competitors": 28, "surrogates": 29}


@pytest.mark.parametrize("sign", [1, -1])
def test_copies_divide_one_importance(sign):
    X, y = DIABETES
    options = {"n_resamples": 30}
    single = report_of(X, y, None, options).importances()
    model = DecisionTreeRegressor().fit(wider := X.assign(copy=sign * np.exp(X.s5)), y)
    double = model.split_report(wider, y, **options).importances()
    assert list(double.importance) == list(model.feature_importances_)
    shared = double.shared_importance
    assert shared.sum() == approx(1)
    assert shared["s5"] == shared["copy"] == approx(single.shared_importance.s5 / 2)


def test_shared_importance_of_a_stump_is_its_win_share():
    report = report_of(*DIABETES, max_depth=1)
    shares = report.to_frame().set_index("feature").win_share
    assert dict(report.importances().shared_importance) == approx(dict(shares))


def test_depth_and_seed():
    model = DecisionTreeRegressor(max_leaf_nodes=40).fit(*DIABETES)
    top, whole, reseeded = (
        model.split_report(*DIABETES, n_resamples=20, **options).to_frame()
        for options in ({"max_depth": 2}, {"max_depth": None}, {"max_depth": 2, "random_state": 1})
    )
    assert list(top.node.unique()) == [0, 1, 2]
    assert list(whole.node.unique()) == list(model.tree_.split_nodes)
    pd.testing.assert_frame_equal(top, whole[: len(top)])
    assert not top.win_share.equals(reseeded.win_share)


def test_a_tree_without_splits():
    report = report_of(XZ, [3] * 6)
    assert str(report).startswith("The tree has no splits.")
    assert report.to_frame().shape == (0, 20)
    assert not report.importances().any(axis=None)


def test_text_html_and_dict():
    report = pickle.loads(pickle.dumps(report_of(*DIABETES, max_depth=2)))
    text, as_dict = str(report), json.loads(json.dumps(report.to_dict(), allow_nan=False))
    headline = "2 of 3 splits have a close rival; s5 and bmi stand in for each other."
    assert text.splitlines()[0] == as_dict["summary"] == headline
    for shown in (text, report._repr_html_().replace("&gt;", ">")):
        assert "Node 2, s5 > 4.6 (224 rows): near tie" in shown
        assert "not what causes" in shown
    assert as_dict["nodes"][2]["path"] == ["s5 > 4.6"]
    assert as_dict["nodes"][0]["candidates"][1]["condition"] == "bmi <= 27.2"


def test_demo_shows_the_contest_at_the_root(capsys):
    assert main(["demo"]) == 0
    assert "s5 and bmi stand in for each other" in capsys.readouterr().out


def test_columns_are_matched_by_name_and_rows_may_be_shuffled():
    X, y = DIABETES
    model = DecisionTreeRegressor(max_depth=3).fit(X, y)
    assert (
        model.split_report(X.iloc[::-1, ::-1], y[::-1], n_resamples=0).to_dict()
        == model.split_report(X, y, n_resamples=0).to_dict()
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X[1:], y[1:]),
        lambda X, y: (X, y + 1e-3 * (y.index == 7)),
        lambda X, y: (X, np.c_[y, y]),
        lambda X, y: (X, y, 1 + y.index % 2),
        lambda X, y: (X.assign(bmi=X.bmi + 1), y),
        lambda X, y: (X.assign(s5=X.s5 + 1e-7), y),
        lambda X, y: (X.assign(age=y), y),
    ],
    ids=["rows", "target", "outputs", "weights", "feature", "threshold", "unused feature"],
)
def test_other_data_is_refused(change):
    model = DecisionTreeRegressor(max_depth=2).fit(*DIABETES)
    with pytest.raises(ValueError, match="does not reproduce the tree"):
        model.split_report(*change(*DIABETES), max_depth=1, n_resamples=0)


@pytest.mark.parametrize(
    "option", [{"max_depth": 0}, {"n_resamples": 2.5}, {"tolerance": -1}, {"random_state": "a"}]
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        report_of(XZ, A, None, option)


def test_unfitted():
    with pytest.raises(NotFittedError):
        DecisionTreeRegressor().split_report(XZ, A)
