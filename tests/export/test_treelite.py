"""Treelite's own predictor gives our answers."""

import json

import numpy as np
import pandas as pd
import pytest
import treelite
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import gputree
from tests.export.models import KINDS, labels, table

X, Y = table(300)
UNSEEN = pd.concat([X, table(100, seed=1, n_shops=7)[0]]).astype({"shop": "category"})


def predicted(model, matrix, **options):
    """(rows, outputs, classes), by way of Treelite's own file format."""
    exported = treelite.Model.deserialize_bytes(gputree.to_treelite(model).serialize_bytes())
    return treelite.gtil.predict(exported, np.asarray(matrix, np.float64), nthread=1, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_agree(kind):
    model = KINDS[kind](X, Y)
    matrix = gputree.treelite_input(model, UNSEEN[UNSEEN.columns[::-1]])
    found = predicted(model, matrix)
    expected = getattr(model, "predict_proba", model.predict)(UNSEEN)
    if isinstance(expected, list):
        found = np.hstack([found[:, i, : part.shape[1]] for i, part in enumerate(expected)])
        expected = np.hstack(expected)
    if kind == "binary boosting":
        expected = expected[:, 1]
    tolerance = 1e-6 if kind == "multiclass boosting" else 1e-13  # its softmax is in float32
    np.testing.assert_allclose(found.reshape(expected.shape), expected, tolerance)
    if hasattr(model, "decision_function"):
        margins, scores = (
            predicted(model, matrix, pred_margin=True),
            model.decision_function(UNSEEN),
        )
        np.testing.assert_allclose(margins.reshape(scores.shape), scores, 1e-13, 1e-15)
    if hasattr(model, "apply"):
        leaves = treelite.gtil.predict_leaf(gputree.to_treelite(model), matrix, nthread=1)
        np.testing.assert_array_equal(leaves, model.apply(UNSEEN).reshape(len(UNSEEN), -1))


@pytest.mark.parametrize(
    "x",
    [
        1.9e9 + np.arange(4),
        1 + np.arange(4) * 2.0**-52,
        np.arange(1, 5) * 1e-300,
        [-np.inf, 0, np.inf, np.nan],
    ],
)
def test_thresholds_keep_their_bits(x):
    x, y = np.c_[x], np.array([0.1, 0.7, 1e170, 1 / 3])
    model = gputree.DecisionTreeRegressor().fit(x, y)
    cuts = np.c_[model.tree_.split_thresholds()]
    probes = np.r_[x, cuts, np.nextafter(cuts, np.inf), [[np.nan]]]
    np.testing.assert_array_equal(predicted(model, probes).ravel(), model.predict(probes))


def test_a_table_of_numbers_goes_in_as_it_is():
    rng = np.random.default_rng(0)
    codes, ranks = np.r_[np.arange(3, 900, 9), 2**32 - 1], [7, 2, 90, 4, 5]
    rows = np.c_[rng.choice([*codes, np.nan], 900), rng.choice([*ranks, np.nan], 900)]
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(rows[:, 0]),
            "rank": pd.Categorical(rows[:, 1], ranks, ordered=True),
        }
    )
    model = gputree.DecisionTreeRegressor().fit(frame, rng.normal(size=900))
    probes = np.r_[rows, [[0, 3], [-3, 7], [12, 1000], [np.inf, -1]]]  # with new levels
    expected = model.predict(pd.DataFrame(probes, columns=frame.columns))
    np.testing.assert_array_equal(predicted(model, probes).ravel(), expected)
    np.testing.assert_array_equal(gputree.treelite_input(model, frame), rows)


@pytest.mark.parametrize("level", [-1, 0.5, 2**32])
def test_a_level_that_is_no_category_there_is_refused(level):
    model = gputree.DecisionTreeRegressor(categorical_features=[0]).fit([[1], [level]], [0, 1])
    with pytest.raises(ValueError, match=f"Treelite cannot hold.*'x0' has the level {level}"):
        gputree.to_treelite(model)


def test_the_levels_travel_with_the_model(models):
    model = models["GradientBoostingRegressor"]
    attributes = gputree.to_treelite(model).get_header_accessor().get_field("attributes")
    assert json.loads(attributes)["gputree_schema"] == model.schema_.to_json()


@pytest.mark.parametrize("export", [gputree.to_treelite, gputree.to_shap])
def test_what_is_not_fitted_trees_is_refused(models, export):
    with pytest.raises(ValueError, match=r"only trees.*linear trend.*estimator_"):
        export(models["DetrendedRegressor"])
    with pytest.raises(TypeError, match="not a Pipeline"):
        export(make_pipeline(gputree.DecisionTreeClassifier()).fit(X, labels(Y)))
    with pytest.raises(NotFittedError):
        export(gputree.RandomForestRegressor())
