"""Fit a small tree on scikit-learn's diabetes data, and show how firm its splits are."""

import argparse

from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score

from gputree.estimators.tree import DecisionTreeRegressor
from gputree.explain.text import export_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes none."""


def run(arguments: argparse.Namespace) -> int:
    data = load_diabetes(scaled=False)
    X, y, names = data.data, data.target, data.feature_names
    print(f"Diabetes progression: {len(X)} patients, {len(names)} features.\n", flush=True)
    model = DecisionTreeRegressor(max_depth=3, min_samples_leaf=20).fit(X, y)
    print(export_text(model, feature_names=names), flush=True)
    print(model.split_report(X, y, max_depth=2, feature_names=names), end="\n\n")
    print(f"Held-out R^2: {cross_val_score(model, X, y).mean():.3f} (mean of 5 folds)")
    print(f"Device: {model.device_}")
    return 0
