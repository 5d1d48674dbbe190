"""Text and categories become levels that are known by their labels."""

import datetime
import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gputree import DecisionTreeRegressor
from gputree.inputs import frames
from tests.inputs.holders import HOLDERS, learned, reread

WORDS = ["pear", "fig", None, "Plum", "fig"]
SPARE = ["zzz", "pear", "fig", "Plum"]


def pandas_of(values, dtype=None):
    return pd.DataFrame({"a": pd.Series(values, dtype=dtype)})


def dictionary(ordered):
    array = pa.DictionaryArray.from_arrays(pa.array([1, 2, None, 3, 2]), SPARE, ordered=ordered)
    return pa.table({"a": array})


UNORDERED = {
    **{name: lambda hold=hold: hold({"a": WORDS}) for name, hold in HOLDERS.items()},
    "pandas, python strings": lambda: pandas_of(WORDS, "string[python]"),
    "pandas, category": lambda: pandas_of(WORDS, pd.CategoricalDtype(SPARE)),
    "pandas, dictionary": lambda: dictionary(False).to_pandas(types_mapper=pd.ArrowDtype),
    "polars, category": lambda: pl.DataFrame({"a": ["other", *WORDS]}, {"a": pl.Categorical})[1:],
    "polars, enum": lambda: pl.DataFrame({"a": WORDS}, {"a": pl.Enum(SPARE)}),
    "polars, bytes": lambda: pl.DataFrame({"a": WORDS}).cast(pl.Binary),
    "arrow, dictionary": lambda: dictionary(False),
    "arrow, views": lambda: pa.table({"a": pa.array(WORDS, pa.string_view())}),
    "arrow, chunks that differ": lambda: pa.concat_tables(
        pa.table({"a": pa.array(part).dictionary_encode()}) for part in (WORDS[:2], WORDS[2:])
    ),
    "lists": lambda: [[word] for word in WORDS],
    "masked text": lambda: np.ma.masked_equal([[word or ""] for word in WORDS], ""),
}
ORDERED = {
    "pandas": lambda: pandas_of(WORDS, pd.CategoricalDtype(SPARE, ordered=True)),
    "arrow": lambda: dictionary(True),
}


@pytest.mark.parametrize("few_rows", [0, frames.FEW_ROWS])
@pytest.mark.parametrize("holder", UNORDERED)
def test_levels_depend_only_on_the_labels_that_occur(holder, few_rows, monkeypatch):
    monkeypatch.setattr(frames, "FEW_ROWS", few_rows)
    values, coding = learned(UNORDERED[holder]())
    assert (coding.kind, coding.levels) == ("nominal", ("Plum", "fig", "pear"))
    assert values == [2, 1, None, 0, 1]


@pytest.mark.parametrize("holder", ORDERED)
def test_ordered_categories_keep_their_declared_ranks(holder):
    values, coding = learned(ORDERED[holder]())
    assert (coding.kind, coding.levels) == ("ordered", tuple(SPARE))
    assert values == [1, 2, None, 3, 2]
    assert reread(ORDERED[holder](), pandas_of(["zzz", "new", "Plum"])) == [0, None, 3]
    assert learned(ORDERED[holder](), ["a"])[1].kind == "nominal"


@pytest.mark.parametrize("given", [*UNORDERED.values(), *ORDERED.values()])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_levels_are_matched_by_label(given):
    assert reread(pandas_of(["pear", "apple", "fig"]), given()) == [2, 1, None, None, 1]


def test_a_set_of_levels_is_one_split(backend):
    X, y = pandas_of(list("abcd")), [0, 1, 0, 1]
    model = DecisionTreeRegressor(max_depth=1, **backend).fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.predict(pandas_of(["new"])) == model.predict(pandas_of([None]))


def test_a_batch_whose_text_is_all_missing():
    X = pd.DataFrame({"kind": ["a", "b", np.nan, "a"]})
    model = DecisionTreeRegressor().fit(X, [1, 2, 3, 1])
    for batch in X.iloc[2:3], X.iloc[2:3].astype(object), pd.DataFrame({"kind": [np.nan]}):
        assert_array_equal(model.predict(batch), [3])


def test_a_new_level_is_out_of_range():
    model = DecisionTreeRegressor().fit(pandas_of(["b", "c"]), [0, 1])
    outside = model.out_of_range(pandas_of(["a", "b", None, "c", "d"]))
    assert outside[:, 0].tolist() == [True, False, False, False, True]


class Colour(enum.Enum):
    RED, BLUE = "red", "blue"


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([10, 9.0], (9, 10)),
        ([True, False], (False, True)),
        (np.float32([0.1, np.inf]), (0.1, "inf")),
        ([2**60, 2**60 + 1], (2**60, 2**60 + 1)),
        ([Decimal("1.50"), Decimal("0.1" + "0" * 20 + "1")], (1.5, "0.1" + "0" * 20 + "1")),
        ([datetime.date(2020, 1, 2), datetime.date(1900, 1, 1)], ("1900-01-01", "2020-01-02")),
        (pd.to_datetime(["2020-01-02 03:00+01:00"]), ("2020-01-02 02:00 UTC",)),
        (pd.cut([1, 5], [0, 2, 9]), ("(0, 2]", "(2, 9]")),
        (list(Colour), ("blue", "red")),
        ([1, "1"], (1, "1")),
    ],
)
@pytest.mark.parametrize("dtype", [None, "category"])
def test_labels_of_any_usual_type(cells, labels, dtype):
    levels = learned(pandas_of(cells, dtype), ["a"])[1].levels
    assert list(map(repr, levels)) == list(map(repr, labels))


def test_numbers_as_labels_match_whatever_their_dtype():
    fitted_on = pandas_of([30, 10, 20], "category")
    for dtype in ("float32", "Int64", object, "category"):
        assert reread(fitted_on, pandas_of([20, None, 7, 30], dtype)) == [1, None, None, 2]


@pytest.mark.parametrize("form", [["b"], [1], (-1,), [False, True], np.array([False, True])])
def test_the_forms_of_categorical_features(form):
    X = pd.DataFrame({"a": 0.5, "b": [-5, 7, 9, 11]})
    model = DecisionTreeRegressor(max_depth=1, categorical_features=form).fit(X, [0, 1, 0, 1])
    assert model.schema_.nominal == (1,)
    assert model.predict(X).tolist() == [0, 1, 0, 1]


def test_positions_in_an_array_which_is_left_as_it_was():
    X = np.array([[3.5], [np.nan], [-1], [8]])
    model = DecisionTreeRegressor(max_depth=1, categorical_features=[0]).fit(X, [1, 0, 0, 0])
    assert model.predict(X).tolist() == [1, 0, 0, 0]
    assert_array_equal(X[:, 0], [3.5, np.nan, -1, 8])


@pytest.mark.parametrize("form", [None, []])
def test_a_category_of_numbers_that_is_not_named_is_numbers(form):
    assert learned(pandas_of([30, None, 10], "category"), form) == ([30, None, 10], None)


def test_text_that_a_list_leaves_out_is_still_levels():
    assert learned(pandas_of(WORDS), [])[1].kind == "nominal"


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (None, "'a'.*categorical_features is None"),
        ("a", "categorical_features must be"),
        (["b"], "no column 'b'.*categorical_features"),
        ([1], "positions below 1"),
        ([0.5], "names, or positions"),
        ([True, False], "mask of 2 entries"),
    ],
)
def test_bad_categorical_features(form, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(categorical_features=form).fit(pandas_of(WORDS), range(5))


def test_the_limit_on_levels():
    X, y = pandas_of([f"id{i}" for i in range(65_536)]), np.arange(65_536) % 2
    with pytest.raises(ValueError, match=r"'a'.*65,536 levels; the limit is 65,535"):
        DecisionTreeRegressor().fit(X, y)
    assert_array_equal(DecisionTreeRegressor(max_depth=1).fit(X[1:], y[1:]).predict(X[1:]), y[1:])


def test_a_level_of_weight_zero_is_no_level():
    X, y = pandas_of(list("abcde")), [0, 5, 1, 5, 9]
    weighted = DecisionTreeRegressor().fit(X, y, [1, 0, 1, 1, 1])
    without = DecisionTreeRegressor().fit(X.drop(1), np.delete(y, 1))
    assert weighted.schema_ == without.schema_
    assert_array_equal(weighted.tree_.listed, without.tree_.listed)


@pytest.mark.parametrize(
    ("cells", "kind", "example"),
    [
        (["1,5", "2,25", "3"], "numbers", "1,5"),
        (["12", "4 733", "1\u00a0200"], "numbers", "4 733"),
        (["1.5", "n/a", "2"], "numbers", "n/a"),
        ([1.5, "oops", 2], "numbers", "oops"),
        (["$1,200.50", "-3e5", "12 %"], "numbers", "1,200.50"),
        (["not taken"] * 9 + ["1.5", "2.5"], "numbers", "1.5"),
        (["0"] * 9 + ["few", "many"], "numbers", "'0'"),
        (["2020-01-31", "2020-02-01T10:00:00Z", "?"], "dates", "2020-01-31"),
        (["31.01.2020", "1/2/20"], "dates", "31.01.2020"),
        (["12.5-", "'13", "7 EUR"], "numbers", "12.5-"),
        (["31. 12. 2020", "20200101T1200", "March 3rd, 2021"], "dates", "31. 12. 2020"),
        (["Mon Jan  4 11:07:23 2021", "04/Jan/2021:11:07:23 +0100"], "dates", "Mon Jan"),
        (["2020-01-01 10:00:00 CET", "1 days 02:00:00"], "dates", "CET"),
        (["5 Jan 2020", "March 3, 2021", "12:30"], "dates", "5 Jan 2020"),
    ],
)
def test_a_parsing_accident_is_refused_with_both_remedies(cells, kind, example):
    with pytest.raises(ValueError, match=f"'a'.*like {kind}.*{example}.*convert.*=\\['a'\\]"):
        learned(pandas_of(cells))
    assert learned(pandas_of(cells), ["a"])[1].kind == "nominal"
    assert learned(pandas_of(cells, "category"))[1].kind == "nominal"


@pytest.mark.parametrize(
    "cells",
    [
        ["9th", "10th", "Masters"],
        ["10-19", "20-29", "30-39"],
        ["May", "March", "June"],
        ["A1", "B2", "7"],
        ["10.0.0.1", "10.0.0.2"],
        ["None", "n/a", ""],
    ],
)
def test_labels_that_only_resemble_numbers_are_levels(cells):
    assert learned(pandas_of(cells))[1].levels == tuple(sorted(cells))
