"""The printed rules of a tree."""

import re

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from gputree import DecisionTreeRegressor, export_text
from tests.tables import column, mixed_table


def fit(X, y, **parameters):
    return DecisionTreeRegressor(kernels="portable", **parameters).fit(X, y)


def printed_threshold(x):
    return re.search(r"<= ([^:\s]+)", export_text(fit(column(x), [0, 1])))[1]


def test_each_node_has_its_rule_size_and_value():
    model = fit(column([1, 3, 5, 7]), [0, 2, 10, 10])
    assert export_text(model, feature_names=["age"]).splitlines() == [
        "all rows: n=4, value=5.5",
        "|-- age <= 4: n=2, value=1",
        "|   |-- age <= 2: n=1, value=0",
        "|   |-- age > 2: n=1, value=2",
        "|-- age > 4: n=2, value=10",
    ]


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([0.001, 0.003], "0.002"),
        ([0.99, 1.0], "0.99"),
        ([0, 100], "50"),
        ([1234.5, 1236.1], "1235"),
    ],
)
def test_thresholds_are_short(x, expected):
    assert printed_threshold(x) == expected


@pytest.mark.parametrize(("width", "dtype"), [(32, np.float32), (64, np.float64)])
@given(data=st.data())
def test_a_printed_threshold_separates_its_neighbours(width, dtype, data):
    pairs = st.lists(st.floats(allow_nan=False, width=width), min_size=2, max_size=2, unique=True)
    x = np.sort(np.array(data.draw(pairs), dtype))
    with np.errstate(over="ignore"):
        for pair in (x, np.array([x[0], np.nextafter(x[0], x[1])])):
            cut = float(printed_threshold(pair))
            assert float(pair[0]) <= cut < float(pair[1])
            assert (pair <= cut).tolist() == [True, False]


def test_following_the_printed_rules_gives_the_printed_sizes():
    X, y = mixed_table(200)
    reached = {0: np.ones(len(X), bool)}
    for line in export_text(fit(X, y)).splitlines()[1:]:
        feature, rule, size = re.search(r"x(\d) (.*): n=(\d+)", line).groups()
        x, words, depth = X[:, int(feature)], rule.split(), line.count("|")
        if words[0] == "is":
            holds = np.isnan(x) != (words[1] == "not")
        else:
            holds = x <= float(words[1]) if words[0] == "<=" else x > float(words[1])
            holds |= np.isnan(x) & rule.endswith("or missing")
        reached[depth] = reached[depth - 1] & holds
        assert reached[depth].sum() == int(size), line


@pytest.mark.parametrize("name", ["R&D <5", 'pipe 3" wide', "$a_b$", "{größe}"])
def test_names_are_shown_as_typed(name):
    assert f"{name} <= 2" in export_text(fit(pd.DataFrame({name: [1, 3]}), [0, 1]))


@pytest.mark.parametrize("y", [[4e9, 4e9 + 1], [1e-30, 3e-30], [1.00001, 1.00002], [1e170, 2e170]])
def test_printed_values_tell_the_leaves_apart(y):
    values = re.findall(r"value=(\S+)", export_text(fit(column([0, 1]), y)))
    assert [float(value) for value in values[1:]] == y


def test_max_depth_sums_up_what_it_hides():
    lines = export_text(fit(column(range(8)), range(8)), max_depth=1).splitlines()
    assert ["4 leaves" in line for line in lines] == [False, True, True]


def test_bad_arguments():
    model = fit([[0], [1]], [0, 1])
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeRegressor())
    with pytest.raises(TypeError, match="gputree"):
        export_text(sklearn.tree.DecisionTreeRegressor().fit([[0], [1]], [0, 1]))
    with pytest.raises(ValueError, match="feature_names"):
        export_text(model, feature_names=["a", "b"])
    with pytest.raises(ValueError, match="max_depth"):
        export_text(model, max_depth=-1)
