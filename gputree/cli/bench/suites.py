"""What ``gputree bench`` times: one entry of `SUITES` per estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gputree.arrays import Space
from gputree.cli.bench.contenders import (
    Boosting,
    Contender,
    Forest,
    cuml_forest,
    matched_boosting,
    sklearn_tree,
)

BOOSTING_DEPTH = 10


@dataclass(frozen=True)
class Job:
    rows: int
    features: int
    depth: int | None
    trees: int  # in an ensemble
    threads: int
    repeats: int
    patience: float  # seconds, after which a contender is not repeated
    classes: int = 2


@dataclass(frozen=True)
class Suite:
    parameters: Callable[[Job], Mapping[str, Any]]  # ours; device, kernels and n_jobs are replaced
    peers: Callable[[Job, Sequence[Space]], list[Contender]]  # given the GPUs
    classifies: bool = False
    note: str = ""
    is_quick: bool = True  # whether --quick has the time to compile its kernels


def _tree_peers(job: Job, gpus: Sequence[Space], kind: str = "Regressor") -> list[Contender]:
    peers = [sklearn_tree(job.depth, kind)]
    if job.depth is not None and kind == "Regressor":
        tree = Boosting(job.depth, job.threads)
        peers += [tree.xgboost("exact"), tree.xgboost(), tree.lightgbm()]
        peers += [tree.xgboost(space=gpu) for gpu in gpus]
    one_tree = {"n_estimators": 1, "bootstrap": False, "max_features": 1.0, "max_depth": job.depth}
    return peers + [cuml_forest(gpu, kind, **one_tree) for gpu in gpus]


def _forest(job: Job) -> Forest:
    return Forest(job.trees, job.threads, "sqrt", "Classifier", job.depth)


def _forest_peers(job: Job, gpus: Sequence[Space]) -> list[Contender]:
    forest = _forest(job)
    return [forest.sklearn(), forest.intelex(), *map(forest.cuml, gpus)]


def _boosting(job: Job) -> Boosting:
    return matched_boosting(job.depth or BOOSTING_DEPTH, job.threads, job.trees)


def _boosting_peers(job: Job, gpus: Sequence[Space]) -> list[Contender]:
    boosting = _boosting(job)
    on_gpus = [boosting.xgboost(space=gpu) for gpu in gpus]
    return [boosting.sklearn(), boosting.xgboost(), boosting.lightgbm(), *on_gpus]


SUITES = {
    "DecisionTreeRegressor": Suite(
        lambda job: {"max_depth": job.depth},
        _tree_peers,
        note="scikit-learn's tree uses one thread. XGBoost hist, LightGBM and cuML bin the data.",
    ),
    "DecisionTreeClassifier": Suite(
        lambda job: {"max_depth": job.depth},
        partial(_tree_peers, kind="Classifier"),
        classifies=True,
        note="scikit-learn's tree uses one thread. cuML bins the data.",
    ),
    "RandomForestClassifier": Suite(
        lambda job: _forest(job).common(),
        _forest_peers,
        classifies=True,
        note='max_features="sqrt". scikit-learn-intelex and cuML bin the data.',
    ),
    "GradientBoostingRegressor": Suite(
        lambda job: _boosting(job).gputree().parameters,
        _boosting_peers,
        note=f"All bin the data. In place of an unlimited depth, they get {BOOSTING_DEPTH}.",
        is_quick=False,
    ),
}
