"""Rules, pictures and reports of trees on categories and dates."""

import datetime as dt
import itertools
import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, score_split
from tests.cuda.emulator import emulated
from tests.inputs.holders import shop
from tests.strict import strict

X, Y = shop()


def rules(cells, y, **parameters):
    """The conditions of a stump on one column."""
    model = DecisionTreeRegressor(max_depth=1, **parameters).fit(pd.DataFrame({"a": cells}), y)
    return re.findall(r"-- (.*): n=", export_text(model))


def holds(condition, table):
    """Follow a printed condition with pandas alone."""
    name, test = condition.split(" ", 1)
    column, or_missing = table[name], test.endswith(" or missing")
    test = test.removesuffix(" or missing")
    if test in ("is missing", "is not missing"):
        return column.isna() == (test == "is missing")
    if test.startswith("is"):
        is_true = column == (test == "is True")
    elif "{" in test:
        is_true = column.isin(test[test.index("{") + 1 : -1].split(", ")) != test.startswith("not")
    else:
        sign, text = test.split(" ", 1)
        parse = {"sold": pd.Timestamp, "grade": str, "wait": pd.Timedelta}.get(name, float)
        is_true = column <= parse(text) if sign == "<=" else column > parse(text)
    return is_true.mask(column.isna(), or_missing).astype(bool)


@pytest.mark.parametrize("max_bins", [None, 4])
def test_following_the_printed_rules_gives_the_printed_sizes(max_bins):
    reached = {0: pd.Series(True, X.index)}
    text = export_text(DecisionTreeRegressor(max_depth=7, max_bins=max_bins).fit(X, Y))
    for line in text.splitlines()[1:]:
        (condition, size), depth = re.search(r"-- (.*): n=(\d+)", line).groups(), line.count("|")
        reached[depth] = reached[depth - 1] & holds(condition, X)
        assert reached[depth].sum() == int(size), line
    assert all(f"{name} " in text for name in X)


def test_sets_name_the_levels_that_new_ones_do_not_join():
    assert rules(list("abcdd"), [0, 1, 0, 1, 1]) == ["a in {a, c}", "a not in {a, c}"]
    assert rules(["a", "b", None], [0, 1, 0]) == ["a not in {b} or missing", "a in {b}"]
    assert rules(["a", "b", None], [0, 0, 1]) == ["a is not missing", "a is missing"]
    assert rules(["x, y", "", "z", "z", "z"], [0, 0, 1, 1, 1])[0] == "a in {'', 'x, y'}"
    assert rules([7, 8, 9], [1, 0, 1], categorical_features=["a"])[0] == "a in {8}"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.Categorical(["S", "XL"], ["S", "M", "L", "XL"], ordered=True), "M"),
        ([dt.date(2019, 3, 5), dt.date(2020, 8, 1)], "2020-01-01"),
        ([dt.date(1920, 3, 5), dt.date(1920, 4, 9)], "1920-04-01"),
        ([dt.date(2020, 3, 5), dt.date(2020, 3, 6)], "2020-03-05"),
        (pd.to_datetime(["2020-03-05 10:10", "2020-03-05 11:50"]), "2020-03-05 11:00"),
        (pd.to_datetime(["2020-03-05 10:10Z", "2020-03-05 11:50Z"]), "2020-03-05 11:00 UTC"),
        (np.array([10**18 + 1, 10**18 + 2], "M8[ns]"), "2001-09-09 01:46:40.000000001"),
        (pd.to_timedelta(["26h", "27h"]), "1d 2h"),
        (pd.to_timedelta(["-0.55s", "-0.45s"]), "-0.5s"),
        ([dt.time(9, 29, 30), dt.time(9, 30, 20)], "09:30"),
    ],
)
def test_thresholds_are_in_the_columns_own_terms(cells, expected):
    assert rules(cells, [0, 1])[0] == f"a <= {expected}"


def test_each_output_is_printed_to_its_own_precision():
    model = DecisionTreeRegressor().fit([[0], [1]], [[0, 1.00001], [1000, 1.00002]])
    assert "[1000, 1.00002]" in export_text(model)


def test_pictures_shorten_long_sets_and_text_does_not():
    table, y = pd.DataFrame({"a": [f"$level_{i}$" for i in range(41)]}), np.arange(41) % 2
    model = DecisionTreeRegressor().fit(table, y)
    assert "$level_39$" in export_text(model)
    assert r"a not in\n{$level_1$, $level_11$, $level_13$ and 17 more}" in gputree.export_graphviz(
        model
    )
    assert any("17 more" in text.get_text() for text in gputree.plot_tree(model).texts)
    plt.close("all")


def best_set_gain(column, y, weights):
    levels = column.fillna("gap").to_numpy()
    distinct = sorted(set(levels))
    sets = (s for n in range(1, len(distinct)) for s in itertools.combinations(distinct, n))
    return max(score_split(levels, y, chosen, weights).gain for chosen in sets)


@pytest.mark.parametrize("weights", [np.ones(300), np.arange(300) % 3 + 0.5])
def test_a_report_finds_each_nodes_best_set(backend, weights):
    model = DecisionTreeRegressor(max_depth=2, **backend).fit(X, Y + X["area"].fillna(0), weights)
    report = model.split_report(X, Y + X["area"].fillna(0), weights, n_resamples=0).to_frame()
    paths = model.decision_path(X).toarray().astype(bool)
    for city in report[report.feature == "city"].itertuples():
        here = paths[:, city.node]
        y = (Y + X["area"].fillna(0))[here]
        assert city.gain == approx(best_set_gain(X["city"][here], y, weights[here]))
        assert holds(city.condition, X[here]).sum() == city.n_left
        assert np.isnan(city.threshold) and not city.chosen


def test_a_surrogate_sends_each_level_with_its_majority():
    table = pd.DataFrame({"x": range(10), "kind": [*"aabbc", *"bccc", None]})
    y = np.arange(10) >= 5
    report = DecisionTreeRegressor().fit(table, y).split_report(table, y, n_resamples=0)
    kind = report.to_frame().set_index("feature").loc["kind"]
    assert (kind.surrogate_condition, kind.agree, kind.adj) == ("kind in {a, b}", 0.7, 0.4)


def test_every_surrogate_agrees_as_often_as_it_says():
    table = X.assign(region=X["city"].replace({"Lima": "Oslo"}), paid=X["sold"] + X["wait"] * 99)
    table = table.assign(paid=-table["paid"].astype("int64") / 1e12)
    model = DecisionTreeRegressor(max_depth=3).fit(table, Y)
    report = model.split_report(table, Y, n_resamples=0).to_frame().dropna(subset="agree")
    paths = model.decision_path(table).toarray().astype(bool)
    assert {"region", "paid"} <= set(report.feature)
    for row in report.itertuples():
        here, left = paths[:, row.node], paths[:, model.tree_.children_left[row.node]]
        agrees = (holds(row.surrogate_condition, table) == left) & table[row.feature].notna()
        assert agrees[here].mean() == approx(row.agree)


def test_resamples_order_the_levels_anew(backend):
    """Against a plain bootstrap. With the order held fixed, the levels would win far less."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.random(80), "kind": rng.choice(list("abcdefghijkl"), 80)})
    y = rng.normal(size=80) + table["x"]
    model = DecisionTreeRegressor(max_depth=1, **backend)
    draws = rng.integers(80, size=(200, 80))
    expected = np.mean([model.fit(table.iloc[r], y[r]).tree_.feature[0] for r in draws])
    report = model.fit(table, y).split_report(table, y, n_resamples=1000).to_frame()
    assert report.set_index("feature").win_share["kind"] == approx(expected, abs=0.07)


def test_renamed_levels_are_a_copy_and_their_numbers_are_not():
    city = X["city"].fillna("Oslo")
    table = pd.DataFrame({"a": city, "b": city.str[::-1], "c": pd.factorize(city, sort=True)[0]})
    model = DecisionTreeRegressor(max_depth=1).fit(table, Y)
    report = model.split_report(table, Y, n_resamples=0)
    assert report.contests[0].verdict == "same_partition"
    assert report.importances().shared_importance.tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (DecisionTreeRegressor(), Y),
        (DecisionTreeRegressor(max_bins=4, max_features=3, random_state=0), np.c_[Y, Y % 2]),
        (DecisionTreeClassifier(), np.digitize(Y, [3, 6])),
        (DecisionTreeClassifier(criterion="entropy", class_weight="balanced"), Y > 6),
    ],
)
def test_both_kernel_sets_give_one_report(model, y):
    fits = (model.set_params(max_depth=3, kernels=k).fit(X, y) for k in ("portable", "fused"))
    portable, fused = (fit.split_report(X, y, n_resamples=8) for fit in fits)
    assert str(portable) == str(fused)
    assert "city " in json.dumps(fused.to_dict(), allow_nan=False)
    shares = fused.to_frame().groupby("node").win_share.sum().tolist()
    assert shares == approx([1] * (model.get_n_leaves() - 1))


@pytest.mark.parametrize("card", [strict, emulated])
def test_a_card_gives_the_cpus_report(card):
    def report(device):
        model = DecisionTreeRegressor(max_depth=2, device=device).fit(X[:60], Y[:60])
        return model.split_report(X[:60], Y[:60], n_resamples=3).to_dict()

    with card():
        found = report("cuda")
    assert found == report("cpu")


def test_curves_are_drawn_in_each_columns_terms():
    table = X.iloc[:, :4]
    figure = (
        DecisionTreeRegressor(max_depth=1).fit(table, Y).split_report(table, Y).plot(n_features=4)
    )
    figure.canvas.draw()
    ticks = {ax.get_xlabel(): [t.get_text() for t in ax.get_xticklabels()] for ax in figure.axes}
    assert ticks["threshold of grade"] == ["poor", "fair", "good", "best"]
    assert "2021" in ticks["threshold of sold"]
    assert "5h" in ticks["threshold of wait"]
    assert "3" in ticks["levels of city on the left"]
    plt.close(figure)


@pytest.mark.parametrize(
    ("name", "threshold", "condition"),
    [
        ("city", {"Oslo", "Rome"}, "city in {Oslo, Rome}"),
        ("grade", "fair", "grade <= fair"),
        ("grade", ["poor", "best"], "grade in {poor, best}"),
        ("sold", dt.date(2020, 6, 1), "sold <= 2020-06-01"),
        ("wait", pd.Timedelta("2h"), "wait <= 2h"),
        ("rooms", 2, "rooms <= 2"),
    ],
)
def test_score_split_takes_sets_levels_and_dates(name, threshold, condition):
    expected = score_split(~holds(condition, X), Y, 0.5)
    assert score_split(X[name], Y, threshold, missing_left=False) == expected


@pytest.mark.parametrize(
    ("name", "threshold", "message"),
    [
        ("city", "Oslo", "pass a set"),
        ("city", {"Olso"}, "'Olso'"),
        ("sold", 5, "kind that x holds"),
    ],
)
def test_a_threshold_that_does_not_suit_x(name, threshold, message):
    with pytest.raises(ValueError, match=message):
        score_split(X[name], Y, threshold)
