"""Whole frames, through every estimator."""

import datetime as dt
import itertools
import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import is_classifier

import gputree
from gputree.inputs.features import read_training_features
from gputree.inputs.schema import Schema
from tests.equality import assert_same_bits
from tests.inputs.holders import HOLDERS, learned, reread, shop

ESTIMATORS = [
    name
    for name in gputree.__all__
    if name.endswith(("Regressor", "Classifier")) and name != "DetrendedRegressor"
]
KINDS = {
    "numbers": [1.5, 2.0],
    "text": ["x", "y"],
    "dates without a time zone": [dt.datetime(2020, 1, day) for day in (1, 2)],
    "dates with a time zone": [dt.datetime(2020, 1, day, tzinfo=dt.UTC) for day in (1, 2)],
    "durations": [dt.timedelta(1), dt.timedelta(2)],
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_library_gives_the_same_model(name):
    (X, y), model = shop(), getattr(gputree, name)(random_state=0, max_depth=3)
    assert model.categorical_features == "from_dtype"
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=3)
    y, method = (y > 5, "predict_proba") if is_classifier(model) else (y, "predict")
    expected, schema = getattr(model.fit(X, y), method)(X), model.schema_
    assert schema.nominal == (0,)
    polars = pl.from_pandas(X)
    assert_same_bits(getattr(model, method)(polars), expected)
    for table, labels in ((pa.table(X), pa.chunked_array([y])), (X, pl.Series(y))):
        model = pickle.loads(pickle.dumps(model.fit(table, labels)))
        assert model.schema_ == schema
        assert_same_bits(getattr(model, method)(X.iloc[:, ::-1].assign(extra=[{}] * 300)), expected)
    assert_same_bits(getattr(model, method)(pd.DataFrame([X.iloc[7].to_dict()])), expected[7:8])
    assert len(model.predict(X[:0])) == len(model.predict(polars[:0])) == 0
    expected = getattr(model.fit(X.drop(columns="grade"), y), method)(X)  # Polars has no order
    assert_same_bits(getattr(model.fit(polars.drop("grade"), y), method)(X), expected)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "GradientBoostingClassifier"])
def test_targets_weights_and_validation_data_as_columns(hold, name):
    X, y = shop()
    X = X.drop(columns="grade")
    y, w = (np.where(y > 5, "high", "low") if "Class" in name else y), np.arange(300) % 3
    table, model = hold({"y": y, "w": w}), getattr(gputree, name)(n_estimators=3)
    expected = model.fit(X, y, w, X_val=X, y_val=y, sample_weight_val=w).validation_score_
    X, y, w = hold(X.iloc[:, ::-1]), table["y"], table["w"]
    model.fit(hold(shop()[0].drop(columns="grade")), y, w, X_val=X, y_val=y, sample_weight_val=w)
    assert_same_bits(model.validation_score_, expected)
    assert 0 < model.score(X, y, w) <= 1


@pytest.mark.parametrize("model", [gputree.DecisionTreeRegressor, gputree.DecisionTreeClassifier])
def test_a_null_in_an_arrow_dictionary_is_no_target(model):
    table = pa.table({"y": pa.array([3, None]).dictionary_encode()})
    for y in (table, table["y"]):
        with pytest.raises(ValueError, match="contains NaN"):
            model().fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("houses.csv", [0], "X must be an array.*not a str"),
        ({"a": [1]}, [0], "X must be an array.*not a dict"),
        ([[1]], "price", "y must be an array.*not a str"),
        ([[1]], pl.LazyFrame({"a": [1]}), r"not a LazyFrame.*collect\(\)"),
    ],
)
def test_what_is_not_data_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        gputree.DecisionTreeRegressor().fit(X, y)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("cells", [[1, None], [0.1, None], [True, False], np.uint64([2**53, 3])])
def test_numeric_frames_with_the_fitted_columns(hold, cells):
    X = hold({"a": cells, "b": np.float32([0, 1])})
    assert reread(X, X) == learned(X)[0] == list(cells)


def test_an_extra_column_may_have_any_name():
    assert reread(pd.DataFrame({"a": [1]}), pd.DataFrame({0: ["x"], "a": [2]})) == [2]


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        ([0, 1.5, np.nan], pd.SparseDtype(float, 0), [0, 1.5, None]),
        (["b", None, "a"], pd.SparseDtype(object), [1, None, 0]),
        ([1, pd.NA, None, True], object, [1, None, None, 1]),
        (["a", pd.NA, None, np.nan, pd.NaT], object, [0, None, None, None, None]),
    ],
)
def test_sparse_and_object_columns(cells, dtype, expected):
    assert learned(pd.DataFrame({"a": pd.Series(cells, dtype=dtype)}))[0] == expected


@pytest.mark.parametrize(("fitted", "given"), list(itertools.permutations(KINDS, 2)))
def test_a_column_that_changed_kind_is_named(fitted, given):
    with pytest.raises(ValueError, match=f"'a' of X holds {given}, but .* fitted on {fitted} "):
        reread(pd.DataFrame({"a": KINDS[fitted]}), pd.DataFrame({"a": KINDS[given]}))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_column_of_nothing_but_nulls_has_any_kind(kind, holder):
    X, nulls = pd.DataFrame({"a": KINDS[kind]}), HOLDERS[holder]({"a": [None]})
    assert reread(X, nulls) == reread(X, pd.DataFrame({"a": [np.nan]})) == [None]
    assert reread(nulls, X) == ([1.5, 2] if kind == "numbers" else [None, None])


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_nan_in_training_may_turn_out_to_be_text(hold):
    """A file reader makes floats of a column whose cells are all blank."""
    assert reread(hold({"a": [np.nan] * 2}), hold({"a": ["x"]})) == [None]


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table])
def test_large_integers_beside_floats_do_not_merge(hold):
    with pytest.raises(ValueError, match=r"'a'.*cannot tell apart"):
        learned(hold({"a": [2**60, 2**60 + 1], "b": np.float32([0, 1])}))
    assert learned(hold({"a": np.int32([2**24 + 1]), "b": np.float32([0])}))[0] == [2**24 + 1]


def test_a_frame_of_one_float_dtype_is_not_copied():
    X = np.ones((9, 3), np.float32)
    assert np.shares_memory(read_training_features(pd.DataFrame(X, copy=False))[0], X)


def test_a_duplicate_is_named():
    X = pd.DataFrame([[1, 2, 3]], columns=["a", "b", "b"])
    with pytest.raises(ValueError, match=r"(?s)duplicate.*'b'"):
        reread(X.iloc[:, :2], X)


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(TypeError, match=r"LazyFrame.*collect\(\)"):
        learned(pl.LazyFrame({"a": [1]}))


@pytest.mark.parametrize("holder", HOLDERS)
def test_nested_cells_are_refused(holder):
    with pytest.raises(TypeError, match=r"'a'.*row 0"):
        learned(HOLDERS[holder]({"a": [[1, 2], [3, 4]]}))


ENSEMBLES = [
    partial(gputree.GradientBoostingRegressor, learning_rate=1, min_samples_leaf=1),
    partial(gputree.RandomForestRegressor, bootstrap=False),
]


@pytest.mark.parametrize("make", ENSEMBLES)
@pytest.mark.parametrize("first", [["m", "z", "m", "z"], [None] * 4, [np.nan] * 4])
def test_a_warm_start_learns_new_levels(make, first):
    before, after = pd.DataFrame({"a": first}), pd.DataFrame({"a": ["a", "b", "z", "unused"]})
    model = make(n_estimators=1, warm_start=True).fit(before, [0, 4, 0, 4])
    earlier = model.apply(before)
    model.set_params(n_estimators=2).fit(after, [10, 20, 4, 99], [1, 1, 1, 0])
    a, b = model.predict(after[:2])
    assert b - a == pytest.approx(5 if hasattr(model, "bootstrap") else 10)
    assert (model.apply(before)[:, :1] == earlier).all()
    assert model.out_of_range(after)[:, 0].tolist() == [False, False, False, True]
    assert not model.out_of_range(before).any()


@pytest.mark.parametrize("make", ENSEMBLES)
def test_a_warm_start_takes_a_blank_column_but_no_new_ordered_level(make):
    def table(x, levels):
        return pd.DataFrame({"x": x, "grade": pd.Categorical(levels, ordered=True)})

    model = make(n_estimators=1, warm_start=True).fit(table([1, 2], ["a", "c"]), [0, 1])
    model.set_params(n_estimators=2).fit(table(np.nan, ["c", "c"]), [0, 1])
    assert model.feature_range_.tolist() == [[1, 0], [2, 1]]
    with pytest.raises(ValueError, match=r"'grade'.*new level 'b'"):
        model.set_params(n_estimators=3).fit(table([1, 2], ["a", "b"]), [0, 1])


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("last", "right"), [(True, "is True:"), (None, "is True or missing:")])
def test_rules_name_booleans(holder, last, right):
    X = HOLDERS[holder]({"a": [False, False, True, last], "b": [1.0] * 4})
    model = gputree.DecisionTreeRegressor().fit(X, [0, 0, 1, 1])
    text = gputree.export_text(pickle.loads(pickle.dumps(model)))
    assert "a is False:" in text
    assert f"a {right}" in text
    assert model.predict(pd.DataFrame({"a": [0, 1], "b": 1})).tolist() == [0, 1]
    assert gputree.score_split(X["a"], [0, 0, 1, 1], False).gain == 1


def shop_schema():
    X = shop()[0].assign(code=pd.Categorical([1, 2.5, "x"] * 100), blank=None)
    return read_training_features(X)[1]


@pytest.mark.parametrize("schema", [Schema(3), shop_schema()])
def test_a_schema_survives_json(schema):
    copy = Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))
    assert (copy, hash(copy), repr(copy)) == (schema, hash(schema), repr(schema))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[("n_features", value) for value in (0, 8, 9.0, True, 2**40)],
        *[("names", value) for value in ("abcdefghi", ["a"] * 9, list(range(9)))],
        *[("codings", value) for value in (None, [None], [{}])],
        *[("feature", value) for value in (-1, 1, 9, "0")],
        *[("kind", value) for value in ("number", "datetime", [], None)],
        *[("levels", value) for value in ([], "ab", [1, 1.0], [None], [[]], [float("nan")])],
        ("levels", list(range(65_536))),
        ("origin", 1),
        ("extra", 0),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_damaged_schema_is_refused(key, value):
    data = shop_schema().to_json()
    (data if key in data else data["codings"][0])[key] = value
    with pytest.raises(ValueError, match="schema is damaged"):
        Schema.from_json(data)
