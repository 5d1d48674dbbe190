"""Boosting with classes, weights, NaN and subsampling; small data; predict; memory; accuracy."""

from dataclasses import replace
from statistics import geometric_mean

from bench.boosting_fit import COLUMNS, REMARK, compare_fits
from bench.memory import megabytes, peak_memory
from bench.sheet import TIMES_AND_LOSS, Sheet, shape, verdict
from bench.tables import real_tables
from bench.variants import weighted, with_nan
from gputree.cli.bench.contenders import Contender, matched_boosting
from gputree.cli.bench.data import Dataset, friedman
from gputree.cli.bench.timing import format_seconds

CLASSES = {"binary": 2, "5 classes": 5}
CHANGES = {"weights": weighted, "NaN": with_nan}
HISTOGRAM_BYTES = 64e6
"""What histograms may use on top of the limit, whatever the size of the job."""
ONE_ROW_SECONDS = 50e-6


def kind_of(data: Dataset) -> str:
    return "Classifier" if data.n_classes else "Regressor"


def variants(sheet: Sheet) -> None:
    sheet.table("Boosting: other losses and inputs, and small data", COLUMNS, REMARK)
    large = (1_000_000, 28, 8, 100) if sheet.full else (300_000, 20, 8, 25)
    jobs = [(name, *large, 2) for name in (*CLASSES, *CHANGES, "subsample 0.5")]
    jobs += [("small", n, 20, depth, 100, 1) for n in (5_000, 50_000) for depth in (6, 10)]
    for name, n_rows, n_features, depth, rounds, target in jobs:
        if not sheet.wants(job := f"{name}, {shape(n_rows, n_features, depth)}, {rounds} rounds"):
            continue
        data = friedman(sheet.rows(n_rows), n_features, CLASSES.get(name, 0))
        data = CHANGES[name](data) if name in CHANGES else data
        boosting = matched_boosting(depth, sheet.threads, rounds, kind_of(data))
        if name.startswith("subsample"):
            boosting = replace(boosting, subsample=0.5)
        compare_fits(sheet, job, boosting, data, target)


def predictions(sheet: Sheet) -> None:
    sheet.table("Boosting: predict", TIMES_AND_LOSS, "100 trees of depth 8, fitted on 100k x 20.")
    many, one = (sheet.wants(job) for job in ("predict 1M x 20", "predict 1 x 20"))
    if not (many or one):
        return
    n_fitted, boosting = sheet.rows(100_000), matched_boosting(8, sheet.threads, 100)
    data = friedman(n_fitted + sheet.rows(1_000_000), 20)
    predict = sheet.predictor([boosting.gputree(), boosting.xgboost()], data.head(n_fitted))
    if many:
        times = predict(data.X[n_fitted:])
        sheet.compare("predict 1M x 20", times["gputree"], times.get("XGBoost hist"), 2)
    if one:
        times = predict(data.X[-1:])
        mine = times["gputree"]
        sheet.compare("predict 1 x 20", mine, times.get("XGBoost hist"), None)
        judged = f"under {format_seconds(ONE_ROW_SECONDS)}", verdict(mine.seconds < ONE_ROW_SECONDS)
        sheet.row("predict 1 x 20", mine.cell, "-", "-", "-", *judged, f"{mine.loss:.5g}", "-")


def memory(sheet: Sheet) -> None:
    sheet.table(
        "Boosting: peak memory beyond the input",
        ("Job", "gputree", "Limit", "Result", "XGBoost", "LightGBM"),
        "The limit is 2 bytes per cell, 64 per row and output, and a fixed "
        f"{megabytes(HISTOGRAM_BYTES)} for histograms. The peers are measured with --full.",
    )
    jobs = [(200_000, 200, 10, 0), (5_000_000, 10, 8, 0), (1_000_000, 20, 8, 5)]
    for n_rows, n_features, depth, n_classes in jobs:
        job = f"memory, {shape(n_rows, n_features, depth)}" + f", {n_classes} classes" * (
            n_classes > 0
        )
        if not sheet.wants(job):
            continue
        data = friedman(sheet.rows(n_rows), n_features, n_classes)
        boosting = matched_boosting(depth, sheet.threads, 5, kind_of(data))
        used = peak_memory(boosting.gputree(), data).beyond_input
        limit = 2 * data.X.size + 64 * len(data.X) * max(1, n_classes) + HISTOGRAM_BYTES
        peers = (
            megabytes(peak_memory(peer, data).beyond_input)
            if sheet.full and sheet.usable([peer])
            else "-"
            for peer in (boosting.xgboost(), boosting.lightgbm())
        )
        sheet.row(job, megabytes(used), megabytes(limit), verdict(used <= limit), *peers)


def line_up(sheet: Sheet, kind: str, settings: str) -> list[Contender]:
    boosting = matched_boosting(6, sheet.threads, 100, kind)
    matched = [boosting.gputree(), boosting.xgboost(), boosting.lightgbm(), boosting.sklearn()]
    if settings == "matched":
        return matched
    kept = ("device", "n_jobs", "random_state", "verbose")
    return [
        replace(c, parameters={k: v for k, v in c.parameters.items() if k in kept}) for c in matched
    ]


def accuracy(sheet: Sheet) -> None:
    names = [contender.name for contender in sheet.usable(line_up(sheet, "Regressor", "matched"))]
    for settings, most in ("matched", 1.01), ("default", 1.0):
        sheet.table(
            f"Boosting: held-out loss with {settings} parameters",
            ("Table", *names, "Ours over the best peer's", "Target", "Result"),
            "Mean squared error, or log loss for classes. Every library gets text as codes.",
        )
        losses = []
        for name, data in real_tables(sheet):
            if sheet.wants(f"accuracy, {settings}, {name}"):
                contenders = sheet.usable(line_up(sheet, kind_of(data), settings))
                losses.append(
                    [data.loss(c.predict_held_out(c.fit(data), data)) for c in contenders]
                )
                sheet.row(name, *_loss_cells(losses[-1]), "-", "-")
        if losses:
            mine, *peers = means = [geometric_mean(column) for column in zip(*losses, strict=True)]
            judged = f"at most {most:g}", verdict(mine <= most * min(peers))
            sheet.row("geometric mean", *_loss_cells(means), *judged)


def _loss_cells(losses: list[float]) -> list[str]:
    return [*(f"{loss:.5g}" for loss in losses), f"{losses[0] / min(losses[1:]):.4f}"]


if __name__ == "__main__":
    Sheet.main(__doc__, variants, predictions, memory, accuracy)
