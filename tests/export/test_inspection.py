"""scikit-learn's tools for inspecting a model, on frames with categories, text and gaps."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance

import gputree
from tests.export.models import labels, table

X, Y = table()


def test_permutation_importance_finds_the_columns_in_use(model):
    y = labels(Y) if is_classifier(model) else Y
    found = permutation_importance(model, X.assign(unused=Y), y, n_repeats=2, random_state=0)
    importance = dict(zip([*X, "unused"], found.importances_mean, strict=True))
    assert importance["unused"] == 0
    assert max(importance["town"], importance["shop"]) > 0.02


def test_partial_dependence_plots_levels_and_numbers(model):
    target = {"target": "top"} if is_classifier(model) else {}
    complete = X.dropna(subset="town")  # scikit-learn sorts the levels, which gaps in text defeat
    display = PartialDependenceDisplay.from_estimator(
        model,
        complete,
        ["town", "shop", "step", ("town", "size")],
        categorical_features=["town", "shop", "size"],
        grid_resolution=5,
        **target,
    )
    plt.close(display.figure_)
    for name, result in zip(["town", "shop", "step"], display.pd_results, strict=False):
        for value, mean in zip(result.grid_values[0], result.average[-1], strict=True):
            rows = complete.assign(**{name: value})
            answers = model.predict_proba(rows)[:, -1] if target else model.predict(rows)
            assert mean == pytest.approx(answers.mean())
    assert np.ptp(display.pd_results[0].average) > 0


def test_partial_dependence_takes_arrays():
    x = np.c_[np.arange(40.0), np.arange(40) % 3]
    model = gputree.DecisionTreeRegressor(categorical_features=[1]).fit(x, 5.0 * (x[:, 1] == 1))
    result = partial_dependence(model, x, [1], categorical_features=[1])
    assert result.average.tolist() == [[0, 5, 0]]
