"""What ``gputree bench`` times: one entry of `SUITES` per estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gputree.arrays import Space
from gputree.cli.bench.contenders import Boosting, Contender, cuml_forest, sklearn_tree


@dataclass(frozen=True)
class Job:
    rows: int
    features: int
    depth: int | None
    trees: int  # in an ensemble
    threads: int
    repeats: int
    patience: float  # seconds, after which a contender is not repeated


@dataclass(frozen=True)
class Suite:
    parameters: Callable[[Job], Mapping[str, Any]]  # ours, but for device, kernels and n_jobs
    peers: Callable[[Job, Sequence[Space]], list[Contender]]  # given the GPUs
    n_classes: int = 0
    note: str = ""


def _tree_peers(job: Job, gpus: Sequence[Space], kind: str = "Regressor") -> list[Contender]:
    peers = [sklearn_tree(job.depth, kind)]
    if job.depth is not None and kind == "Regressor":
        tree = Boosting(job.depth, job.threads)
        peers += [tree.xgboost("exact"), tree.xgboost(), tree.lightgbm()]
        peers += [tree.xgboost(space=gpu) for gpu in gpus]
    one_tree = {"n_estimators": 1, "bootstrap": False, "max_features": 1.0, "max_depth": job.depth}
    return peers + [cuml_forest(gpu, kind, **one_tree) for gpu in gpus]


SUITES = {
    "DecisionTreeRegressor": Suite(
        lambda job: {"max_depth": job.depth},
        _tree_peers,
        note="scikit-learn's tree uses one thread. XGBoost hist, LightGBM and cuML bin the data.",
    ),
}
