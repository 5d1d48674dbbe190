"""Fit a small tree on scikit-learn's diabetes data, and show it."""

import argparse

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from gputree.estimators.tree import DecisionTreeRegressor
from gputree.explain.text import export_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes none."""


def run(arguments: argparse.Namespace) -> int:
    data = load_diabetes(scaled=False)
    X, X_test, y, y_test = train_test_split(data.data, data.target, random_state=0)
    print(f"Diabetes progression: {len(X)} rows to fit, {len(X_test)} held out.\n", flush=True)
    model = DecisionTreeRegressor(max_depth=3, min_samples_leaf=20).fit(X, y)
    print(export_text(model, feature_names=data.feature_names))
    print(f"Held-out R^2: {model.score(X_test, y_test):.3f}")
    print(f"Device: {model.device_}")
    return 0
