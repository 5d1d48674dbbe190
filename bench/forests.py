"""Fit random forests and predict with them, beside scikit-learn and scikit-learn-intelex."""

from collections.abc import Mapping

from bench.sheet import TIMES_AND_LOSS, Entry, Sheet, fastest, short, verdict
from bench.tables import real_tables
from gputree.cli.bench.contenders import Contender, Forest
from gputree.cli.bench.data import Dataset, friedman

COLUMNS = (*TIMES_AND_LOSS, "Our score", "Its score", "Within 1%")
REMARK = (
    "Trees are of unlimited depth. The score is held-out R^2 or accuracy. "
    "scikit-learn-intelex bins the data."
)
REGRESSION = [(50_000, 10, 20), (50_000, 50, 8), (200_000, 20, 4), (1_000_000, 10, 2)]
"""Rows, features and trees. Large jobs have few trees, which counts our sorting in full."""
CLASSIFICATION = [(100_000, 20, 20), (50_000, 500, 8)]


def contenders(sheet: Sheet, data: Dataset, n_trees: int, drawn: float | str) -> list[Contender]:
    forest = Forest(n_trees, sheet.threads, drawn, "Classifier" if data.n_classes else "Regressor")
    return [forest.gputree(), forest.sklearn(), forest.intelex()]


def report(
    sheet: Sheet, job: str, mine: Entry, other: Entry | None, target: float | None = None
) -> None:
    if other is not None:
        assert mine.score is not None
        assert other.score is not None
        is_close = mine.score >= other.score - 0.01 * abs(other.score)
        scores = f"{mine.score:.4f}", f"{other.score:.4f}"
        judged = verdict(is_close) if other.name == "scikit-learn" else "-"
        sheet.compare(job, mine, other, target, *scores, judged)


def report_fits(sheet: Sheet, job: str, fits: Mapping[str, Entry], *targets: float | None) -> None:
    for name, target in zip(("scikit-learn", "scikit-learn-intelex"), targets, strict=True):
        report(sheet, job, fits["gputree"], fits.get(name), target)


def regression(sheet: Sheet) -> None:
    sheet.table("Forests: regression", COLUMNS, REMARK)
    more = [(200_000, 20, 100), (1_000_000, 50, 4)] * sheet.full
    for n_rows, n_features, n_trees in REGRESSION + more:
        for name, drawn in (("all", 1.0), ("a third", 1 / 3)):
            if sheet.wants(job := f"{short(n_rows)} x {n_features}, {name}, {n_trees} trees"):
                data = friedman(sheet.rows(n_rows), n_features)
                fits = sheet.fit_all(contenders(sheet, data, n_trees, drawn), data)
                report_fits(sheet, job, fits, 6, 2)


def classification(sheet: Sheet) -> None:
    sheet.table('Forests: classification with max_features="sqrt"', COLUMNS, REMARK)
    more = [(1_000_000, 20, 20), (100_000, 500, 100)] * sheet.full
    for n_rows, n_features, n_trees in CLASSIFICATION + more:
        for n_classes in (2, 10):
            size = f"{short(n_rows)} x {n_features}"
            if sheet.wants(job := f"{size}, {n_classes} classes, {n_trees} trees"):
                data = friedman(sheet.rows(n_rows), n_features, n_classes)
                fits = sheet.fit_all(contenders(sheet, data, n_trees, "sqrt"), data)
                report_fits(sheet, job, fits, 3, 1)


def small(sheet: Sheet) -> None:
    sheet.table("Forests: 100 trees on small data, with default settings", COLUMNS)
    for n_rows, target in ((1_000, 3), (200, None)):
        for name, n_classes, drawn in (("regression", 0, 1.0), ("2 classes", 2, "sqrt")):
            if sheet.wants(job := f"small, {n_rows} x 20, {name}"):
                data = friedman(n_rows, 20, n_classes)
                fits = sheet.fit_all(contenders(sheet, data, 100, drawn), data)
                report_fits(sheet, job, fits, target, None)


def real(sheet: Sheet) -> None:
    sheet.table("Forests: real tables, with default settings and 10 trees", COLUMNS)
    for name, data in real_tables(sheet):
        if sheet.wants(job := f"real, {name}"):
            ours, sklearn, _ = contenders(sheet, data, 10, "sqrt" if data.n_classes else 1.0)
            report_fits(sheet, job, sheet.fit_all([ours, sklearn], data), None, None)


def predictions(sheet: Sheet) -> None:
    sheet.table("Forests: predict", COLUMNS, "100 trees, fitted on 10k x 20.")
    for name, n_classes, drawn in (("regression", 0, 1.0), ("2 classes", 2, "sqrt")):
        many, one = f"predict 100k rows, {name}", f"predict one row, {name}"
        if not (wanted := [job for job in (many, one) if sheet.wants(job)]):
            continue
        n_fitted, n_rows = sheet.rows(10_000), sheet.rows(100_000)
        data = friedman(n_fitted + n_rows, 20, n_classes)
        predict = sheet.predictor(contenders(sheet, data, 100, drawn), data.head(n_fitted))
        if many in wanted:
            times = predict(data.X[-n_rows:])
            rival = fastest(times, "scikit-learn", "scikit-learn-intelex")
            report(sheet, many, times["gputree"], rival, 2)
        if one in wanted:
            report_fits(sheet, one, predict(data.X[-1:]), 20, None)


if __name__ == "__main__":
    Sheet.main(__doc__, regression, classification, small, real, predictions)
