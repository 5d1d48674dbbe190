"""Data frames: their cost over arrays, one model from every library, and native categories."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import gputree
from bench.sheet import TIMES_AND_LOSS, Sheet, short, verdict
from gputree.cli.bench.contenders import Contender, matched_boosting
from gputree.cli.bench.data import Dataset, friedman
from gputree.cli.bench.timing import format_seconds

MOST_OVERHEAD = 0.1
N_FEATURES = 20
N_FOLDS = 5
SKLEARN_LEVELS = 255
READERS = pd.read_parquet, pl.read_parquet, pyarrow.parquet.read_table


def overhead(sheet: Sheet) -> None:
    sheet.table(
        "A numeric frame against the array",
        ("Job", "Array", "pandas", "More", "Polars", "More", "Result"),
        f"The target is at most {MOST_OVERHEAD:.0%} more. The array is row by row, and the frames "
        "hold their own copy, column by column.",
    )
    models = {
        "tree, depth 10": partial(gputree.DecisionTreeRegressor, max_depth=10),
        "boosting, 100 rounds": partial(gputree.GradientBoostingRegressor, verbose=0),
    }
    for name, make in models.items():
        for n_rows in (5_000, 200_000, 2_000_000) if sheet.full else (5_000, 200_000):
            if sheet.wants(job := f"{name}, {short(n_rows)} x {N_FEATURES}"):
                data = friedman(sheet.rows(n_rows), N_FEATURES)
                _overhead_rows(sheet, job, partial(make, n_jobs=sheet.threads), data)


def _overhead_rows(sheet: Sheet, job: str, make: Callable, data: Dataset) -> None:
    def row(step: str, calls: list[Callable]) -> None:
        for call in calls:
            call()
        array, *frames = (timer.seconds for timer in sheet.race(calls))
        cells = [text for s in frames for text in (format_seconds(s), f"{s / array - 1:+.0%}")]
        is_met = max(frames) <= (1 + MOST_OVERHEAD) * array
        sheet.row(f"{job}: {step}", format_seconds(array), *cells, verdict(is_met))

    tables, models = _held(data.X), [make() for _ in range(3)]
    row("fit", [partial(m.fit, X, data.y) for m, X in zip(models, tables, strict=True)])
    for step, given in (("predict", tables), ("predict one row", _held(data.X[:1]))):
        row(step, [partial(m.predict, X) for m, X in zip(models, given, strict=True)])


def _held(X: np.ndarray) -> list[object]:
    columns = {f"x{i}": column.copy() for i, column in enumerate(X.T)}
    return [X, pd.DataFrame(columns), pl.DataFrame(columns)]


def same_model(sheet: Sheet) -> None:
    sheet.table(
        "Real tables as they are read",
        ("Table", "Shape", "Nominal columns", "pandas", "Polars", "PyArrow", "Same models"),
        "Times are those of a tree of depth 8. A tree, a forest and boosting are compared: their "
        "schemas, and the bits of their predictions.",
    )
    for name, path, target, kind in _files(sheet, "as read"):
        tables = [read(path) for read in READERS]
        ys = [table[target] for table in tables]
        Xs = [tables[0].drop(columns=target), *(table.drop([target]) for table in tables[1:])]
        method = "predict" if kind == "Regressor" else "predict_proba"
        is_same, common = True, {"max_depth": 8, "random_state": 0, "n_jobs": sheet.threads}
        for family in ("RandomForest", "GradientBoosting", "DecisionTree"):
            more = {} if family == "DecisionTree" else {"n_estimators": 10}
            models = [getattr(gputree, family + kind)(**common, **more) for _ in tables]
            fits = [partial(m.fit, X, y) for m, X, y in zip(models, Xs, ys, strict=True)]
            answers = {getattr(fit(), method)(X).tobytes() for fit, X in zip(fits, Xs, strict=True)}
            is_same &= len(answers) == len({model.schema_ for model in models}) == 1
        times = (format_seconds(timer.seconds) for timer in sheet.race(fits))
        size, n_nominal = "{:,} x {}".format(*Xs[0].shape), len(models[0].schema_.nominal)
        sheet.row(name, size, str(n_nominal), *times, verdict(is_same))


def categories(sheet: Sheet) -> None:
    sheet.table(
        "Boosting with native categories",
        TIMES_AND_LOSS,
        "100 rounds of depth 6. Every library gets the same pandas frame, with text as categories. "
        "A resampled table has its training rows drawn with replacement.",
    )
    n_rows = 1_000_000 if sheet.full else 200_000
    for n_levels in (50, 10_000):
        if sheet.wants(f"categories: {(job := f'{short(n_rows)} rows, {n_levels:,} levels')}"):
            _against_peers(sheet, job, _with_levels(sheet.rows(n_rows), n_levels))
    for name, (data, *_) in _folds(sheet, "categories"):
        _against_peers(sheet, name, data)
        if sheet.full:
            drawn = np.random.default_rng(0).integers(len(data.y), size=sheet.rows(n_rows))
            data = replace(data, X=data.X.iloc[drawn], y=data.y[drawn])
            _against_peers(sheet, f"{name}, resampled to {short(n_rows)}", data)


def accuracy(sheet: Sheet) -> None:
    sheet.table(
        "Held-out loss with native categories",
        ("Table", "Our loss", "Against", "Its loss", "Ours is higher by", "Folds that we win"),
        f"The same settings, over {N_FOLDS} folds: one split's luck outweighs the differences.",
    )
    for name, folds in _folds(sheet, "accuracy"):
        contenders = sheet.usable(_contenders(sheet, name, folds[0]))
        with threadpool_limits(sheet.threads):
            mine, *others = np.array(
                [[d.loss(c.predict_held_out(c.fit(d), d)) for d in folds] for c in contenders]
            )
        for peer, its in zip(contenders[1:], others, strict=True):
            excess, wins = f"{mine.mean() / its.mean() - 1:+.1%}", f"{sum(mine < its)} of {N_FOLDS}"
            sheet.row(name, f"{mine.mean():.5g}", peer.name, f"{its.mean():.5g}", excess, wins)


def _folds(sheet: Sheet, job: str) -> Iterator[tuple[str, list[Dataset]]]:
    """The tables that have text, as categories, with each fold held out in turn."""
    for name, path, target, kind in _files(sheet, job):
        frame = pd.read_parquet(path).sample(frac=1, random_state=0)
        y = frame.pop(target)
        text = [column for column in frame if not pd.api.types.is_numeric_dtype(frame[column])]
        if not text:
            continue
        X, n_classes = frame.astype(dict.fromkeys(text, "category")), 0
        if kind == "Classifier":
            y, n_classes = pd.factorize(y, sort=True)[0], y.nunique()
        y, parts = np.asarray(y), KFold(N_FOLDS).split(X)
        yield name, [Dataset(X.iloc[a], y[a], X.iloc[b], y[b], n_classes) for a, b in parts]


def _with_levels(n_rows: int, n_levels: int) -> Dataset:
    """Friedman's ten columns, and five of levels with effects of their own and Zipf's counts."""
    rng, data = np.random.default_rng(0), friedman(n_rows, 10)
    frame = pd.DataFrame(np.concatenate([data.X, data.X_test])).add_prefix("x")
    y, counts = np.concatenate([data.y, data.y_test]), 1 / np.arange(1, n_levels + 1)
    for i in range(5):
        codes = rng.choice(n_levels, len(y), p=counts / counts.sum())
        frame[f"c{i}"] = pd.Categorical.from_codes(codes, [f"level {n}" for n in range(n_levels)])
        y = y + rng.normal(size=n_levels)[codes]
    return Dataset(frame[:n_rows], y[:n_rows], frame[n_rows:], y[n_rows:], 0)


def _contenders(sheet: Sheet, name: str, data: Dataset) -> list[Contender]:
    job = matched_boosting(6, sheet.threads, 100, "Classifier" if data.n_classes else "Regressor")
    xgboost = job.xgboost().renamed("XGBoost hist", enable_categorical=True)
    if max(data.X.select_dtypes("category").nunique()) <= SKLEARN_LEVELS:
        return [job.gputree(), xgboost, job.lightgbm(), job.sklearn()]
    sheet.note(f"Left out of {name}: scikit-learn, which takes {SKLEARN_LEVELS} levels at most.")
    return [job.gputree(), xgboost, job.lightgbm()]


def _against_peers(sheet: Sheet, name: str, data: Dataset) -> None:
    mine, *others = sheet.fit_all(_contenders(sheet, name, data), data).values()
    for other in others:
        sheet.compare(name, mine, other, 1)


def _files(sheet: Sheet, job: str) -> Iterator[tuple[str, Path, str, str]]:
    """Each wanted table's name, file, target and kind of estimator."""
    folder = sheet.options.data
    if folder is None:
        sheet.note("Left out: real tables, which need --data FOLDER.")
        return
    for name, facts in json.loads((folder / "index.json").read_text()).items():
        if sheet.wants(f"{job}: {name}"):
            kind = "Classifier" if facts["task"] == "classification" else "Regressor"
            yield name, folder / f"{name}.parquet", facts["target"], kind


if __name__ == "__main__":
    Sheet.main(__doc__, overhead, same_model, categories, accuracy)
