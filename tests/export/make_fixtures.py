"""Write the fixtures of the current format version: ``python -m tests.export.make_fixtures``.

They stand for the files that users keep, so a version's folder is written once.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import gputree
from gputree.export.container import VERSION
from tests.export.models import answers, fit_each, labels, table

FIXTURES = Path(__file__).with_name("fixtures")


def read_rows(folder):
    return pd.read_csv(folder / "rows.csv", parse_dates=["day"])


def record(model, X):
    """All that a later release must still give, as JSON."""
    found = answers(model, X)
    for name in "feature_importances_", "feature_names_in_", "oob_score_", "train_score_", "coef_":
        if hasattr(model, name):
            found[name] = getattr(model, name)
    return {
        name: (np.hstack(value) if isinstance(value, list) else np.asarray(value)).tolist()
        for name, value in found.items()
    }


def main():
    folder = FIXTURES / f"version{VERSION}"
    folder.mkdir(parents=True)
    table(16, seed=1, n_shops=7)[0].to_csv(folder / "rows.csv", index=False, float_format="%.3f")
    X, y = table()
    models = fit_each(X, y)
    models["tree_of_a_forest"] = models["RandomForestRegressor"][1]
    models["several_outputs"] = gputree.DecisionTreeClassifier(max_depth=3).fit(
        X, np.c_[labels(y), labels(-y, ("a", "b"))]
    )
    for name, model in models.items():
        model.save(folder / f"{name}.gputree")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        (folder / f"{name}.json").write_text(json.dumps(record(model, read_rows(folder))) + "\n")


if __name__ == "__main__":
    main()
