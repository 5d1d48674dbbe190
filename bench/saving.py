"""Saving and loading large models, beside scikit-learn's and XGBoost's ways."""

import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
from sklearn.ensemble import RandomForestRegressor

import gputree
from bench.sheet import Sheet, short
from gputree.cli.bench.data import friedman
from gputree.cli.bench.timing import format_seconds

N_FEATURES = 10
COLUMNS = ("Job", "Way", "Nodes", "MB", "Save", "Load", "Load and predict a row")
REMARK = (
    "Files are in the temporary folder, and are read from the page cache. Only gputree's save "
    "waits for the disk, and only its files and pickles are checked as they load."
)
Way = tuple[Callable[[Path], object], Callable[[Path], object]]


def _ways(model: object) -> dict[str, Way]:
    def dump(path: Path) -> None:
        with open(path, "wb") as file:
            pickle.dump(model, file, protocol=5)

    def read(path: Path) -> object:
        with open(path, "rb") as file:
            return pickle.load(file)

    ways = {"pickle": (dump, read), "joblib": (partial(joblib.dump, model), joblib.load)}
    if hasattr(model, "save"):
        return {
            f"gputree, {k}": way for k, way in ({"save": (model.save, gputree.load)} | ways).items()
        }
    return {f"scikit-learn, {name}": way for name, way in ways.items()}


def _row(sheet: Sheet, job: str, name: str, way: Way, n_nodes: int, X: object) -> None:
    save, load = way
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ubj")  # XGBoost takes its format from the name
        save(path)
        load(path).predict(X)
        calls = [lambda: save(path), lambda: load(path) and None, lambda: load(path).predict(X)]
        times = (format_seconds(sheet.race([call])[0].seconds) for call in calls)
        sheet.row(job, name, f"{n_nodes:,}", f"{path.stat().st_size / 1e6:.1f}", *times)


def forests(sheet: Sheet) -> None:
    sheet.table("Model files", COLUMNS, REMARK)
    n_rows, n_trees = 100_000 if sheet.full else 20_000, 100
    if not sheet.wants(job := f"forest, {n_trees} trees on {short(n_rows)} rows"):
        return
    data = friedman(sheet.rows(n_rows), N_FEATURES)
    for kind in (gputree.RandomForestRegressor, RandomForestRegressor):
        model = kind(n_trees, max_features=1, random_state=0, n_jobs=sheet.threads)
        n_nodes = sum(tree.tree_.node_count for tree in model.fit(data.X, data.y).estimators_)
        for name, way in _ways(model).items():
            _row(sheet, job, name, way, n_nodes, data.X[:1])


def boosting(sheet: Sheet) -> None:
    if not sheet.wants(job := "boosting, 1000 trees of depth 8"):
        return
    import xgboost

    def load_xgboost(path: Path) -> object:
        model = xgboost.XGBRegressor(n_jobs=sheet.threads)
        model.load_model(path)
        return model

    data = friedman(sheet.rows(20_000), N_FEATURES)
    settings = {
        "n_estimators": 1000,
        "max_depth": 8,
        "learning_rate": 0.01,
        "n_jobs": sheet.threads,
    }
    ours = gputree.GradientBoostingRegressor(**settings, verbose=0).fit(data.X, data.y)
    n_nodes = sum(tree.node_count for tree in ours.trees_)
    _row(sheet, job, "gputree, save", (ours.save, gputree.load), n_nodes, data.X[:1])
    theirs = xgboost.XGBRegressor(**settings, min_child_weight=20).fit(data.X, data.y)
    n_nodes = sum(text.count("\n") for text in theirs.get_booster().get_dump())
    _row(sheet, job, "XGBoost, save_model", (theirs.save_model, load_xgboost), n_nodes, data.X[:1])


if __name__ == "__main__":
    Sheet.main(__doc__, forests, boosting)
