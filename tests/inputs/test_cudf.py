"""cuDF frames, on stand-ins for cuDF and for the card."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gputree import DecisionTreeRegressor, DetrendedRegressor, GradientBoostingClassifier
from tests.equality import assert_same_bits, assert_same_tree
from tests.inputs import fake_cudf as cudf
from tests.inputs.holders import shop
from tests.strict import OnCard, download, strict

X, Y = shop()
X["seen"] = X["sold"].dt.tz_localize("Asia/Tokyo").dt.as_unit("ns") + pd.Timedelta(1, "ns")
X["kind"] = X["city"].astype("category")
X["price"] = pd.array([Decimal("0.1"), None, Decimal(7)] * 100, pd.ArrowDtype(pa.decimal128(5, 2)))
WEIGHTS = (X["city"] != "Lima").astype(float)


@pytest.fixture(autouse=True)
def space(monkeypatch):
    cudf.installed(monkeypatch)
    with strict() as space:
        yield space


def tree(**parameters):
    return DecisionTreeRegressor(max_depth=4, **parameters)


@pytest.mark.parametrize("named", ["from_dtype", ["rooms", "lift", "price"]])
def test_rows_stay_on_the_card_and_give_the_hosts_model(space, named):
    expected = tree(device="cpu", categorical_features=named).fit(X, Y, WEIGHTS)
    model = tree(categorical_features=named)
    model.fit(cudf.DataFrame(X), cudf.Series(pd.Series(Y)), cudf.Series(WEIGHTS))
    assert (model.device_, model.schema_) == (space.name, expected.schema_)
    assert_same_tree(model, expected)
    shuffled = cudf.DataFrame(X.iloc[:, ::-1])
    assert_same_bits(download(model.predict(shuffled)), expected.predict(X))
    assert_same_bits(download(model.out_of_range(shuffled)), expected.out_of_range(X))
    assert max(space.largest_download, *cudf.downloads, *map(max, space.uploads)) < 50


def test_levels_of_an_array_on_the_card(space):
    values, y = np.array([[5.0], [np.nan], [7], [9]] * 20), np.array([1.0, 0, 0, 1] * 20)
    model = DecisionTreeRegressor(max_depth=1, categorical_features=[0]).fit(OnCard(values), y)
    assert_same_bits(download(model.predict(OnCard(values))), y)
    assert space.largest_download < 10


def test_targets_in_a_frame_and_labels_of_text():
    outputs = pd.DataFrame({"a": Y, "b": -Y})
    model = tree().fit(cudf.DataFrame(X), cudf.DataFrame(outputs))
    assert model.score(cudf.DataFrame(X), cudf.DataFrame(outputs)) == model.score(X, outputs)
    labels = cudf.Series(pd.Series(np.where(Y > 5, "high", "low")))
    model = GradientBoostingClassifier(n_estimators=1, max_depth=1).fit(cudf.DataFrame(X), labels)
    assert model.classes_.tolist() == ["high", "low"]


def test_a_trend():
    expected = DetrendedRegressor(tree(), "sold").fit(X, Y).predict(X)
    model = DetrendedRegressor(tree(), "sold").fit(cudf.DataFrame(X), Y)
    assert_same_bits(download(model.predict(cudf.DataFrame(X))), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["1,5", "2,5", "n/a"],
        [2**60, 2**60 + 1, 0],
        np.array([0, 2**60, 2**60 + 1], "M8[ns]"),
    ],
)
def test_bad_columns_get_the_hosts_error(cells):
    frame = pd.DataFrame({"a": cells})
    with pytest.raises(ValueError) as on_host:
        tree().fit(frame, range(3))
    with pytest.raises(ValueError) as on_card:
        tree().fit(cudf.DataFrame(frame), range(3))
    assert sorted(str(on_card.value).split()) == sorted(str(on_host.value).split())
