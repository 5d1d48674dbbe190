"""Whole fits that every stand-in for a GPU, and a real one, must reproduce bit for bit.

A case added here runs on the strict namespace, the emulator and a card, and the kernels that it
launches are compiled offline.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.equality import assert_same_bits, assert_same_trees


class Case(NamedTuple):
    model: Any
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None

    def fit(self, **parameters):
        return clone(self.model).set_params(**parameters).fit(self.X, self.y, self.weights)

    def check(self, **parameters):
        """Fit and predict with these parameters, and compare with the CPU."""
        model, expected = self.fit(**parameters), self.fit(device="cpu", kernels="portable")
        assert model.device_ != "cpu"
        assert_same_trees(model, expected)
        for name in "feature_range_", "train_score_", "validation_score_", "oob_score_":
            assert_same_bits(getattr(model, name, 0), getattr(expected, name, 0), name)
        backwards = self.X[::-1, ::-1] if isinstance(self.X, np.ndarray) else self.X[::-1]
        for X in self.X, backwards, self.X[:1], self.X[:0]:
            assert_same_bits(model.predict(X), expected.predict(X))
        if hasattr(model, "predict_proba") and self.y.ndim == 1:
            assert_same_bits(model.predict_proba(self.X), expected.predict_proba(self.X))
        return model


def table(n_rows, n_features=4, dtype=np.float32, missing=0.0):
    """Column 1 has few values, and column 2 mirrors column 0, so that cuts tie."""
    random = np.random.default_rng(n_rows)
    X = random.normal(size=(n_rows, n_features)).astype(dtype)
    X[:, 1], X[:, 2] = X[:, 1].round(), -X[:, 0]
    y = X[:, 0] * X[:, 1] + X[:, -1] + random.normal(size=n_rows)
    X[random.random(X.shape) < missing] = np.nan
    return X, y


def _cases():
    tree, random = DecisionTreeRegressor, np.random.default_rng(0)
    yield "down to single rows", Case(tree(), *table(600))
    yield "nodes of many blocks", Case(tree(max_depth=3), *table(4200, 3))
    yield "whole blocks of rows", Case(tree(max_depth=4), *table(512))
    yield "one row", Case(tree(), *table(1))
    yield "short and wide", Case(tree(max_depth=4), *table(60, 40))

    X, y = table(400, missing=0.2)
    X[:, 1] = np.where(y > 1, np.nan, 0)
    yield "missing values", Case(tree(min_samples_leaf=3), X, y)
    yield "best first", Case(tree(max_leaf_nodes=12, min_impurity_decrease=1e-3), X, y)
    yield "whole weights", Case(tree(max_depth=6), X, y, random.poisson(1, 400))
    model = tree(max_depth=6, min_weight_fraction_leaf=0.02)
    outputs = np.c_[y, 1e-9 * y**2, np.ones(400)]
    yield "outputs and fractional weights", Case(model, X, outputs, random.random(400) ** 8)

    X, y = table(300, 9, missing=0.1)
    X[:, 3:8] = 1
    yield "drawn features", Case(tree(max_features=2, random_state=0), X, y)
    X, y = table(300, dtype=np.float64)
    yield "float64 by column", Case(tree(max_depth=6), np.asfortranarray(1 + X * 1e-12), y)

    X, y = table(200)
    yield "huge targets", Case(tree(max_depth=5), X, y * 1e170)
    yield "subnormal targets", Case(tree(max_depth=5), X, y.round() * 5e-324)
    X = X * np.float32(1e-43)
    X[:6, 0] = -0.0, 0.0, np.inf, -np.inf, np.nan, -np.nan
    yield "subnormal features", Case(tree(), X, y)


def _boosting_cases():
    boost = partial(GradientBoostingRegressor, n_estimators=2, max_depth=3, min_samples_leaf=3)
    classify = partial(GradientBoostingClassifier, n_estimators=2, max_depth=2, max_bins=12)
    X, y = table(600, missing=0.1)
    weights = np.random.default_rng(0).random(600)
    yield "binned tree", Case(DecisionTreeRegressor(max_bins=7, max_depth=4), X, y, weights)
    yield "boosting", Case(boost(max_bins=40), X, y)
    model = boost(max_bins=9, subsample=0.6, max_features=2, max_leaf_nodes=5, random_state=0)
    yield "boosting on samples", Case(model, X, y, weights)
    model = boost(max_bins=9, l2_regularization=3, monotonic_cst=[1, 0, 0, -1])
    yield "boosting with constraints", Case(model, X, y)
    yield "exact boosting", Case(boost(max_bins=None, loss="huber"), X, y, weights.round() + 1)
    model = boost(max_bins=9, loss="poisson", n_iter_no_change=1, random_state=0)
    yield "boosting that stops early", Case(model, X, np.abs(y))
    yield "boosting a quantile", Case(boost(max_bins=9, loss="quantile"), X, y)
    yield "boosting past an outlier", Case(boost(max_bins=9), X, np.r_[1e18, y[1:]])
    yield "boosting on all bins", Case(boost(n_estimators=1, max_depth=2), *table(2100, 17))
    model = boost(max_bins=9, max_features=1, random_state=0)
    yield "boosting past constant features", Case(model, np.c_[np.ones((600, 5), X.dtype), X], y)
    yield "boosting two classes", Case(classify(), X, y > 0)
    yield "boosting three classes", Case(classify(), X, np.digitize(y, [-1, 1]))


def _forest_cases():
    X, y = table(300, 6, missing=0.1)
    labels, weights = np.digitize(y, [-1, 1]), np.random.default_rng(0).random(300)
    classify = partial(RandomForestClassifier, 3, max_depth=4, random_state=0)
    yield "two classes", Case(DecisionTreeClassifier(), X, y > 0)
    model = DecisionTreeClassifier(criterion="entropy", max_depth=4)
    yield "entropy of two outputs", Case(model, X, np.c_[labels, X[:, 1] > 0], weights)
    model = DecisionTreeRegressor(criterion="poisson", max_depth=4)
    yield "poisson", Case(model, X, np.maximum(y, 0).round())
    yield "forest", Case(classify(oob_score=True, n_jobs=2, max_samples=8), X, labels)
    model = classify(class_weight="balanced_subsample", max_samples=700)
    yield "weighted forest", Case(model, X, labels, weights)
    model = RandomForestRegressor(2, max_depth=4, max_features=2, bootstrap=False, random_state=0)
    yield "forest of all rows", Case(model, X, y)


def _nominal_cases():
    X, y = table(500, missing=0.1)
    levels = np.random.default_rng(0).integers(0, 90, 500) ** 2 // 100
    frame = pd.DataFrame({"x": X[:, 0], "level": pd.Categorical(levels), "sign": np.sign(X[:, 3])})
    y = y + levels % 3
    yield "levels", Case(DecisionTreeRegressor(max_depth=4), frame, np.c_[y, y**2])
    model = GradientBoostingRegressor(n_estimators=2, max_depth=3, min_samples_leaf=6, max_bins=20)
    yield "boosting on levels", Case(model, frame, y)
    tied = pd.DataFrame({"level": pd.Categorical(np.arange(500) % 10)})
    model = GradientBoostingRegressor(n_estimators=1, max_depth=1, min_samples_leaf=120)
    yield "boosting on levels of equal means", Case(model, tied, np.arange(500) % 10 == 4)
    yield "forest on levels", Case(RandomForestRegressor(2, max_depth=3, random_state=0), frame, y)


CASES = dict(_cases()) | dict(_boosting_cases()) | dict(_forest_cases()) | dict(_nominal_cases())
ESTIMATORS = [
    *("missing values", "two classes", "forest of all rows", "weighted forest"),
    *("boosting", "boosting three classes"),
]
"""One case of each estimator."""
