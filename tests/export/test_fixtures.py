"""Models that were stored in each format version still open, and give the same bits."""

import json
import pickle

import numpy as np
import pytest
from sklearn.base import is_classifier

import gputree
from gputree.estimators.layouts import LAYOUTS
from gputree.export.container import VERSION
from tests.export.make_fixtures import FIXTURES, read_rows, record

STORED = sorted([*FIXTURES.glob("*/*.gputree"), *FIXTURES.glob("*/*.pickle")])


def test_every_version_and_estimator_has_fixtures():
    for version in range(1, VERSION + 1):
        assert any(path.parent.name == f"version{version}" for path in STORED)
    for suffix in ".gputree", ".pickle":
        assert {path.stem for path in STORED if path.suffix == suffix} >= set(LAYOUTS)


@pytest.mark.filterwarnings("ignore:.*drawn by every tree")
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_opens_whole(path):
    model = gputree.load(path) if path.suffix == ".gputree" else pickle.loads(path.read_bytes())
    rows, expected = read_rows(path.parent), json.loads(path.with_suffix(".json").read_text())
    found = record(model, rows)
    if "feature_importances_" in expected:  # NumPy's sums depend on the processor
        importances = expected.pop("feature_importances_")
        np.testing.assert_allclose(found["feature_importances_"], importances, 1e-12)
    assert {name: found[name] for name in expected} == expected
    assert model.__getstate__()["extras"] == {}
    # Its parameters are still ones that `fit` takes.
    y = np.resize(["low", "top"], len(rows)) if is_classifier(model) else rows["step"]
    assert len(model.fit(rows, y).predict(rows)) == len(rows)
