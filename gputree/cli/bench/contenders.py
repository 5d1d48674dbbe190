"""The libraries to time, behind one interface, and the settings that make their work equal."""

import importlib
import importlib.util
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.cli.bench.data import Dataset

BINS = 255
LIGHTGBM_MAX_DEPTH = 14
"""LightGBM keeps a histogram for every leaf that it may grow: gigabytes, past this depth."""


@dataclass(frozen=True)
class Contender:
    """An estimator with scikit-learn's interface, and where it runs."""

    name: str
    path: str  # of the class, which is imported only when it is used
    parameters: Mapping[str, Any]
    space: Space = HOST

    @property
    def package(self) -> str:
        return self.path.partition(".")[0]

    @property
    def is_ours(self) -> bool:
        return self.package == "gputree"

    @property
    def label(self) -> str:
        return f"{self.name}, {self.space.name}"

    @property
    def compiles(self) -> bool:
        """Whether its first calls compile kernels, or load them."""
        is_portable = self.parameters.get("kernels") == "portable"
        return self.space is not HOST or (self.is_ours and not is_portable)

    def renamed(self, name: str, **parameters: Any) -> "Contender":
        return replace(self, name=name, parameters={**self.parameters, **parameters})

    def obstacle(self) -> str | None:
        """Why this cannot run here, if it cannot."""
        if importlib.util.find_spec(self.package) is None:
            return "not installed"
        try:
            pkgutil.resolve_name(self.path)
        except Exception as error:  # a peer's native library fails to load in many ways
            return f"cannot be imported ({type(error).__name__}: {error})"
        return None

    def fit(self, data: Dataset) -> Any:
        """A new model, from raw arrays in this space: sorting or binning them is included."""
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        model = pkgutil.resolve_name(self.path)(**self.parameters)
        model.fit(data.X, data.y, **weights)
        self.space.synchronize()
        return model

    def predict(self, model: Any, X: Array) -> Array:
        """Values or class probabilities, in this space."""
        predicted = self._predict(model, X)
        self.space.synchronize()
        return predicted

    def predict_held_out(self, model: Any, data: Dataset) -> np.ndarray:
        return self.space.to_host(self.predict(model, data.X_test))

    def _predict(self, model: Any, X: Array) -> Array:
        return model.predict_proba(X) if self.path.endswith("Classifier") else model.predict(X)


class XGBoost(Contender):
    def obstacle(self) -> str | None:
        if (found := super().obstacle()) or self.space is HOST:
            return found
        if not importlib.import_module("xgboost").build_info()["USE_CUDA"]:
            return "built without CUDA"  # it would fall back to the CPU, under a GPU's label
        return None

    def _predict(self, model: Any, X: Array) -> Array:
        return model.get_booster().inplace_predict(X, validate_features=False)


class LightGBM(Contender):
    def obstacle(self) -> str | None:
        if self.parameters.get("max_depth", 0) > LIGHTGBM_MAX_DEPTH:
            return f"would need too much memory past depth {LIGHTGBM_MAX_DEPTH}"
        return super().obstacle()

    def _predict(self, model: Any, X: Array) -> Array:
        return model.booster_.predict(X, num_threads=self.parameters["n_jobs"])


@dataclass(frozen=True)
class Boosting:
    """One boosting job in each library's words. With the defaults, it is a single tree."""

    depth: int
    threads: int
    rounds: int = 1
    learning_rate: float = 1.0
    min_leaf_rows: int = 1
    l2: float = 0.0
    subsample: float = 1.0
    kind: str = "Regressor"  # or "Classifier"

    def gputree(self) -> Contender:
        parameters = self._common() | self._in_sklearn_words()
        del parameters["reg_lambda"]
        return ours(f"GradientBoosting{self.kind}", **parameters)

    def sklearn(self) -> Contender:
        """It cannot subsample rows, and takes its threads from OpenMP."""
        parameters = self._in_sklearn_words() | {"max_iter": self.rounds, "early_stopping": False}
        return Contender(
            "scikit-learn", f"sklearn.ensemble.HistGradientBoosting{self.kind}", parameters
        )

    def xgboost(self, method: str = "hist", space: Space = HOST) -> Contender:
        # It limits a leaf's Hessian and not its rows. For squared error the two are the same;
        # for log loss it gets the least Hessian of the other libraries.
        least_hessian = self.min_leaf_rows if self.kind == "Regressor" else 1e-3
        parameters = self._common() | {
            "tree_method": method,
            "device": space.name,
            "max_bin": BINS,
            "min_child_weight": least_hessian,
        }
        return XGBoost(f"XGBoost {method}", f"xgboost.XGB{self.kind}", parameters, space)

    def lightgbm(self) -> Contender:
        parameters = self._common() | {
            "num_leaves": 2**self.depth,
            "max_bin": BINS,
            "min_child_samples": self.min_leaf_rows,
            "subsample_freq": int(self.subsample < 1),
            "verbose": -1,
        }
        return LightGBM("LightGBM", f"lightgbm.LGBM{self.kind}", parameters)

    def _in_sklearn_words(self) -> dict[str, Any]:
        return {
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "max_leaf_nodes": None,
            "min_samples_leaf": self.min_leaf_rows,
            "l2_regularization": self.l2,
            "max_features": 1.0,
            "max_bins": BINS,
            "random_state": 0,
        }

    def _common(self) -> dict[str, Any]:
        return {
            "n_estimators": self.rounds,
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "reg_lambda": self.l2,
            "subsample": self.subsample,
            "n_jobs": self.threads,
            "random_state": 0,
        }


def matched_boosting(depth: int, threads: int, rounds: int, kind: str = "Regressor") -> Boosting:
    """With classes XGBoost cannot limit a leaf's rows, so all the libraries get L2 instead."""
    min_leaf_rows, l2 = (20, 0.0) if kind == "Regressor" else (1, 1.0)
    return Boosting(depth, threads, rounds, 0.1, min_leaf_rows, l2, kind=kind)


@dataclass(frozen=True)
class Forest:
    """One random forest in each library's words."""

    trees: int
    threads: int
    max_features: float | str
    kind: str = "Regressor"  # or "Classifier"
    depth: int | None = None

    def gputree(self) -> Contender:
        return ours(f"RandomForest{self.kind}", n_jobs=self.threads, **self.common())

    def sklearn(self) -> Contender:
        parameters = self.common() | {"n_jobs": self.threads}
        return Contender("scikit-learn", f"sklearn.ensemble.RandomForest{self.kind}", parameters)

    def intelex(self) -> Contender:
        path = f"sklearnex.ensemble.RandomForest{self.kind}"
        return replace(self.sklearn(), name="scikit-learn-intelex", path=path)

    def cuml(self, space: Space) -> Contender:
        return cuml_forest(space, self.kind, **self.common())

    def common(self) -> dict[str, Any]:
        return {
            "n_estimators": self.trees,
            "max_features": self.max_features,
            "max_depth": self.depth,
            "random_state": 0,
        }


def ours(estimator: str, **parameters: Any) -> Contender:
    return Contender("gputree", f"gputree.{estimator}", {"device": "cpu", **parameters})


def sklearn_tree(depth: int | None, kind: str = "Regressor") -> Contender:
    parameters = {"max_depth": depth, "random_state": 0}
    return Contender("scikit-learn", f"sklearn.tree.DecisionTree{kind}", parameters)


def cuml_forest(space: Space, kind: str, **parameters: Any) -> Contender:
    parameters |= {"random_state": 0, "output_type": "cupy"}
    return Contender("cuML", f"cuml.ensemble.RandomForest{kind}", parameters, space)
