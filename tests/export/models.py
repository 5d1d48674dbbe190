"""A table with every kind of column, and a small model of each estimator on it."""

import numpy as np
import pandas as pd

import gputree
from tests.equality import assert_same_bits, assert_same_tree

TOWNS = ["Aš", "Bray", "Cork", 'D"ún', "Ely", "Fès", "Graz"]
CACHES = "_predictor", "_members_"
SIZES = pd.CategoricalDtype(["S", "M", "L"], ordered=True)


def table(n_rows=120, seed=0, n_shops=5):
    """A frame, and a target that depends on each of its columns."""
    rng = np.random.default_rng(seed)
    x, days = rng.normal(size=n_rows), rng.integers(0, 700, n_rows)
    town, size, shop = (rng.integers(0, n, n_rows) for n in (len(TOWNS), 3, n_shops))
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(n_rows) < 0.15, np.nan, x),
            "town": pd.Series([TOWNS[i] for i in town]).mask(rng.random(n_rows) < 0.1),
            "size": pd.Categorical.from_codes(size, dtype=SIZES),
            "shop": pd.Categorical(10 * shop),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "step": rng.uniform(0, 10, n_rows),
        }
    )
    y = x + 2 * (town % 3 == 1) + size + 2 * (shop * 7 % 5 < 2) + days / 300 + frame["step"] / 5
    return frame, y.to_numpy()


def labels(y, names=("low", "mid", "top")):
    return np.array(names)[(y.argsort().argsort() * len(names)) // len(y)]


def fit_each(X, y):
    """By name. Between them, they set every stored attribute."""
    weights, words = 1.0 + np.arange(len(y)) % 3, labels(y)
    forest = {"n_estimators": 12, "max_depth": 3, "oob_score": True, "max_samples": 40}
    boosting = {"n_estimators": 4, "max_depth": 3, "min_samples_leaf": 4, "random_state": 1}
    models = [
        gputree.DecisionTreeRegressor(max_depth=5, min_samples_leaf=0.02).fit(X, y),
        gputree.DecisionTreeClassifier(max_depth=5, class_weight={"low": 2.0}).fit(X, words),
        gputree.RandomForestRegressor(**forest, random_state=2).fit(X, y, weights),
        gputree.RandomForestClassifier(**forest, random_state=3).fit(X, words.astype(object)),
        gputree.GradientBoostingRegressor(
            **boosting, subsample=0.8, n_iter_no_change=3, monotonic_cst={"step": 1}
        ).fit(X, y),
        gputree.GradientBoostingClassifier(**boosting).fit(X, words),
        gputree.DetrendedRegressor(gputree.GradientBoostingRegressor(**boosting), ["step"]).fit(
            X, y
        ),
    ]
    return {type(model).__name__: model for model in models}


def _kind(estimator, target, **parameters):
    if "Tree" not in estimator.__name__:
        parameters |= {"n_estimators": 4, "random_state": 0}
    return lambda X, y: estimator(**parameters).fit(X, target(y))


KINDS = {
    "tree": _kind(gputree.DecisionTreeRegressor, lambda y: y),
    "bare root": _kind(gputree.DecisionTreeRegressor, np.ones_like),
    "classification tree": _kind(gputree.DecisionTreeClassifier, labels),
    "one class": _kind(gputree.DecisionTreeClassifier, np.ones_like),
    "forest": _kind(gputree.RandomForestRegressor, lambda y: y),
    "forest of outputs": _kind(gputree.RandomForestRegressor, lambda y: np.c_[y, y * y]),
    "binary forest": _kind(gputree.RandomForestClassifier, lambda y: y > 5),
    "forest of labels": _kind(
        gputree.RandomForestClassifier, lambda y: np.c_[labels(y, ("a", "b")), labels(y)]
    ),
    "boosting": _kind(gputree.GradientBoostingRegressor, lambda y: y, subsample=0.7),
    "quantile boosting": _kind(gputree.GradientBoostingRegressor, lambda y: y, loss="quantile"),
    "poisson boosting": _kind(gputree.GradientBoostingRegressor, np.abs, loss="poisson"),
    "binary boosting": _kind(gputree.GradientBoostingClassifier, lambda y: y > 5),
    "multiclass boosting": _kind(gputree.GradientBoostingClassifier, labels),
    "boosting of one class": _kind(gputree.GradientBoostingClassifier, np.ones_like),
}
"""Every shape of leaf and every link that an exporter meets, as functions that fit on X and y."""


def answers(model, X):
    methods = "predict", "predict_proba", "decision_function", "apply", "out_of_range"
    return {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}


def assert_same(actual, expected, name=""):
    """Two estimators, or any values that they hold, down to types and bits."""
    assert type(actual) is type(expected), name
    if hasattr(expected, "get_params"):
        assert_same(
            *({k: v for k, v in vars(m).items() if k not in CACHES} for m in (actual, expected))
        )
    elif isinstance(expected, gputree.model.tree.Tree):
        assert_same_tree(actual, expected)
        assert_same(*([*t.splits, t.listed, float(t.gain_unit)] for t in (actual, expected)))
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys(), name
        for key in expected:
            assert_same(actual[key], expected[key], key)
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, name)
    elif isinstance(expected, np.random.RandomState):
        assert_same(actual.get_state(), expected.get_state(), name)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind in "OT":
        assert actual.dtype == expected.dtype
        assert_same(actual.tolist(), expected.tolist(), name)
    elif isinstance(expected, np.ndarray | np.generic | float):
        assert_same_bits(actual, expected, name)
    else:
        assert actual == expected, name
