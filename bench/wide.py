"""Every public call, on many shapes and containers, beside the fastest peer that has that call."""

import pickle
import tempfile
import warnings
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import shap
import sklearn.tree
import treelite
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import gputree
from bench.sheet import Sheet, short, verdict
from bench.wide_data import CONTAINERS, SHAPES, changed
from gputree.cli.bench.contenders import Contender, Forest, matched_boosting, ours, sklearn_tree
from gputree.cli.bench.data import Dataset, friedman
from gputree.cli.bench.timing import format_seconds, three_digits

FAMILIES = ("tree", "forest", "boosting")
COLUMNS = ("Job", "gputree", "Fastest peer", "Its time", "Speed-up", "Goal", "Result")
LARGE_CELLS = 1_000_000
"""From this size of X the goal is 2x, and under it 1x."""
results: list[tuple[float, tuple[str, ...]]] = []


def line_up(sheet: Sheet, family: str, data: Dataset) -> list[Contender]:
    """Ours first. Unlimited trees, 8 trees on a third of the features, or 30 rounds of depth 8."""
    kind, threads = "Classifier" if data.n_classes else "Regressor", sheet.threads
    is_huge = len(data.X) > 1_000_000
    depth = 12 if is_huge else None
    if family == "tree":
        found = [ours(f"DecisionTree{kind}", max_depth=depth, n_jobs=threads)]
        found.append(sklearn_tree(depth, kind))
    elif family == "forest":
        forest = Forest(2 if is_huge else 8, threads, 1 / 3, kind, depth)
        found = [forest.gputree(), forest.sklearn(), forest.intelex()]
    else:
        rounds = 2 if data.n_classes > 10 else 10 if data.X.shape[1] > 1000 or is_huge else 30
        boosting = matched_boosting(8, threads, rounds, kind)
        found = [boosting.gputree(), boosting.xgboost(), boosting.lightgbm()]
        found[1] = found[1].renamed("XGBoost", enable_categorical=True)
    return sheet.usable(found)


def compare(sheet: Sheet, job: str, calls: dict[str, Callable[[], object]], cells: int) -> None:
    calls["gputree"]()
    timers = dict(zip(calls, sheet.race(list(calls.values())), strict=True))
    mine = timers.pop("gputree").seconds
    peer = min(timers, key=lambda name: timers[name].seconds)
    ratio, goal = timers[peer].seconds / mine, 2 if cells >= LARGE_CELLS else 1
    times = format_seconds(mine), peer, format_seconds(timers[peer].seconds)
    results.append(
        (ratio, (job, *times, f"{three_digits(ratio)}x", f"{goal}x", verdict(ratio >= goal)))
    )
    sheet.row(*results[-1][1])


def fit_and_predict(sheet: Sheet, label: str, make_data: Callable[[], Dataset]) -> None:
    make_data = cache(make_data)
    for family in FAMILIES:
        wanted = [call for call in ("fit", "predict") if sheet.wants(f"{family} {call}, {label}")]
        if not wanted or (family == "boosting" and make_data().y.ndim == 2):
            continue
        data, models = make_data(), {}
        contenders, cells = line_up(sheet, family, data), data.X.shape[0] * data.X.shape[1]

        def given(contender: Contender, data: Dataset = data) -> Dataset:
            """Peers' trees and forests get categories as codes, which is less work."""
            is_coded = contender.package in ("sklearn", "sklearnex") and "shop" in getattr(
                data.X, "columns", ()
            )
            return changed(data, as_codes) if is_coded else data

        tables = {c.name: given(c) for c in contenders}

        def fit(contender: Contender, models: dict = models, tables: dict = tables) -> None:
            models[contender.name] = contender.fit(tables[contender.name])

        fits = {c.name: partial(fit, c) for c in contenders}
        if "fit" in wanted:
            compare(sheet, f"{family} fit, {label}", fits, cells)
        else:
            deque(call() for call in fits.values())
        if "predict" in wanted:
            calls = {
                c.name: partial(c.predict, models[c.name], tables[c.name].X) for c in contenders
            }
            compare(sheet, f"{family} predict, {label}", calls, cells)


def as_codes(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(shop=X["shop"].cat.codes)


def shapes(sheet: Sheet) -> None:
    sheet.table("Shapes", COLUMNS)
    for name, (n_rows, make) in SHAPES.items():
        fit_and_predict(sheet, f"{short(n_rows)} rows, {name}", partial(make, sheet.rows(n_rows)))


def containers(sheet: Sheet) -> None:
    sheet.table("Containers", COLUMNS)
    for name, hold in CONTAINERS.items():
        make = partial(changed, friedman(sheet.rows(100_000), 12), hold)
        fit_and_predict(sheet, f"100k x 12, {name}", make)


def save(model: Any, path: Path) -> None:
    if hasattr(model, "save"):
        model.save(path)
    elif hasattr(model, "save_model"):
        model.save_model(path)
    else:
        path.write_bytes(pickle.dumps(model, protocol=5))


def loader(model: Any, path: Path) -> Callable[[], object]:
    save(model, path)
    if hasattr(model, "save"):
        return partial(gputree.load, path)
    if hasattr(model, "save_model"):
        return lambda: type(model)().load_model(path)
    return lambda: pickle.loads(path.read_bytes())


def calls_of(model: Any, data: Dataset, path: Path) -> dict[str, Callable[[], Callable]]:
    """What prepares each call, for the calls that this model's library has."""
    X, y, library = data.X, data.y, type(model).__module__.partition(".")[0]
    is_ours = library == "gputree"
    found: dict[str, Callable[[], Callable]] = {
        method: partial(partial, getattr(model, method), X)
        for method in ("predict", "predict_proba", "apply", "decision_path")
        if hasattr(model, method)
    }
    found["predict one row"] = partial(partial, model.predict, X[:1])
    if hasattr(model, "feature_importances_"):
        found["feature_importances_"] = partial(partial, getattr, model, "feature_importances_")
    found["save"], found["load"] = partial(partial, save, model, path), partial(loader, model, path)
    found["pickle and unpickle"] = lambda: lambda: pickle.loads(pickle.dumps(model))
    if hasattr(model, "staged_predict_proba"):
        found["staged_predict_proba"] = lambda: lambda: deque(model.staged_predict_proba(X), 0)
    if hasattr(model, "oob_score"):
        with_oob = clone(model).set_params(oob_score=True)
        found["fit with oob_score"] = partial(partial, with_oob.fit, X, y)
    if hasattr(model, "ccp_alpha") and not hasattr(model, "n_estimators"):
        found["pruning path"] = partial(partial, model.cost_complexity_pruning_path, X, y)
        found["fit with ccp_alpha"] = partial(
            partial, clone(model).set_params(ccp_alpha=1e-5).fit, X, y
        )
        found["fit with max_leaf_nodes"] = partial(
            partial, clone(model).set_params(max_leaf_nodes=500).fit, X, y
        )
        exports = gputree if is_ours else sklearn.tree
        for name in "export_text", "export_graphviz":
            found[name] = partial(partial, getattr(exports, name), model, max_depth=10)
    to_treelite = {
        "gputree": gputree.to_treelite,
        "sklearn": treelite.sklearn.import_model,
        "xgboost": lambda model: treelite.frontend.from_xgboost(model.get_booster()),
    }
    if library in to_treelite and hasattr(model, "n_estimators"):
        found["to Treelite"] = partial(partial, to_treelite[library], model)
    if library != "sklearnex":
        found["to SHAP"] = partial(
            partial, gputree.to_shap if is_ours else shap.TreeExplainer, model
        )
    return found


def other_calls(sheet: Sheet) -> None:
    sheet.table("Other calls", COLUMNS, "Two classes, 100k x 12.")
    data = friedman(sheet.rows(100_000), 12, 2)
    for family in FAMILIES:
        contenders = line_up(sheet, family, data)
        if family == "boosting":
            contenders.append(matched_boosting(8, sheet.threads, 30, "Classifier").sklearn())
        with tempfile.TemporaryDirectory() as folder:
            tables = {
                c.name: calls_of(c.fit(data), data, Path(folder, f"{c.package}.ubj"))
                for c in contenders
            }
            for call in tables["gputree"]:
                having = [name for name, table in tables.items() if call in table]
                if len(having) > 1 and sheet.wants(job := f"{family} {call}"):
                    reads_rows = any(word in call for word in ("predict", "apply", "path", "fit"))
                    cells = data.X.size * (reads_rows and "one row" not in call)
                    compare(sheet, job, {name: tables[name][call]() for name in having}, cells)


def searches(sheet: Sheet) -> None:
    sheet.table("Grid search", COLUMNS, "3 depths by 3 folds on 30k x 12, with n_jobs=2.")
    data = friedman(sheet.rows(30_000), 12)
    for family in FAMILIES:
        if sheet.wants(job := f"{family} grid search"):
            calls = {}
            for contender in line_up(sheet, family, data):
                model = contender.fit(data.head(500))
                if "n_jobs" in model.get_params():
                    model.set_params(n_jobs=1)
                search = GridSearchCV(model, {"max_depth": [4, 6, 8]}, cv=3, n_jobs=2)
                calls[contender.name] = partial(search.fit, data.X, data.y)
                calls[contender.name]()  # the workers import the library
            compare(sheet, job, calls, 0)


def worst_first(sheet: Sheet) -> None:
    sheet.table("All rows, the worst first", COLUMNS)
    for _, cells in sorted(results):
        sheet.row(*cells)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*(OOB|oob_score_)")  # 8 trees leave some rows unscored
    Sheet.main(__doc__, shapes, containers, other_calls, searches, worst_first)
