"""Labels become codes, and class weights become row weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_class_weight

from gputree.arrays import HOST
from gputree.inputs.labels import read_labels, weigh_classes
from tests.strict import download, strict


@pytest.mark.parametrize(
    "y",
    [
        [40, -2, 7, 40],
        [40.0, -2.0, 7.0, 40.0],
        ["c", "a", "b", "c"],
        np.array([40, -2, 7, 40], object),
        pd.Series(["c", "a", "b", "c"]),
        pd.Series(["c", "a", "b", "c"], dtype=pd.CategoricalDtype(["c", "b", "a", "z"])),
        pd.Series([40, -2, 7, 40], dtype="Int64"),
    ],
)
def test_classes_are_sorted_labels(y):
    (classes,), codes = read_labels(HOST, y, 4)
    assert codes.tolist() == [[2], [0], [1], [2]]
    assert classes[codes[:, 0]].tolist() == list(y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1], "continuous"),
        ([np.nan, 1], "NaN"),
        ([np.inf, 1], "infinity"),
        (["a", None], "None"),
        (["a", np.nan], "NaN"),
        (pd.Series(["a", None], dtype="string"), "NaN"),
        (["a", 1], "mixes"),
        ([1, 2, 3], "inconsistent"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(HOST, y, 2)


def test_balanced_weights_do_not_depend_on_row_order_or_device():
    rng = np.random.default_rng(0)
    y, weights, order = rng.integers(0, 3, 500) ** 2, rng.random(500), rng.permutation(500)
    labels = read_labels(HOST, y, 500)
    found = weigh_classes(HOST, labels, "balanced", weights)
    factors = compute_class_weight("balanced", classes=np.unique(y), y=y, sample_weight=weights)
    assert_allclose(found, weights * factors[labels.codes[:, 0]], rtol=1e-13)
    with strict() as space, space.activate():
        labels = read_labels(space, space.from_host(y[order]), 500)
        moved = weigh_classes(space, labels, "balanced", space.from_host(weights[order]))
        assert labels.classes[0].tolist() == [0, 1, 4]
        assert_array_equal(download(moved), found[order])


def test_class_weights_are_given_by_label():
    labels = read_labels(HOST, ["b", "a", "b"], 3)
    assert weigh_classes(HOST, labels, {"b": 3}, np.array([1.0, 2, 4])).tolist() == [3, 2, 12]
    for bad in ({"B": 3}, {"a": -1}, {"a": 0, "b": 0}, [{}, {}]):
        with pytest.raises(ValueError, match="class_weight"):
            weigh_classes(HOST, labels, bad, None)
