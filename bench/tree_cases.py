"""The exact tree with weights, NaN and float64; on small data; as portable code; predicting."""

from itertools import product

from bench.sheet import TIMES_AND_LOSS, Sheet, depth_name, shape, short, verdict
from bench.variants import in_float64, weighted, with_nan
from gputree.cli.bench.contenders import Contender, ours, sklearn_tree
from gputree.cli.bench.data import friedman

VARIANTS = {"weights": weighted, "NaN": with_nan, "float64": in_float64}
MOST_SLOWDOWN = 1.5


def tree(sheet: Sheet, depth: int | None, **parameters: str) -> Contender:
    return ours("DecisionTreeRegressor", max_depth=depth, n_jobs=sheet.threads, **parameters)


def variants(sheet: Sheet) -> None:
    columns = ("Job", "Time (runs)", "Plain (runs)", "Ratio", "Target", "Result")
    sheet.table("Exact tree: weights, NaN and float64", (*columns, "Loss", "Plain loss"))
    sizes = [(200_000, 100), (2_000_000, 10)] + [(200_000, 10), (2_000_000, 100)] * sheet.full
    for (n_rows, n_features), depth in product(sizes, (10, None)):
        size = shape(n_rows, n_features, depth)
        if not (names := [name for name in VARIANTS if sheet.wants(f"{name}, {size}")]):
            continue
        data, model = friedman(sheet.rows(n_rows), n_features), tree(sheet, depth)
        fits = sheet.fit([(model, data), *((model.renamed(n), VARIANTS[n](data)) for n in names)])
        for name in names:
            changed, plain = fits[name], fits["gputree"]
            ratio = changed.seconds / plain.seconds
            judged = f"{ratio:.2f}x", f"at most {MOST_SLOWDOWN}x", verdict(ratio <= MOST_SLOWDOWN)
            losses = f"{changed.loss:.5g}", f"{plain.loss:.5g}"
            sheet.row(f"{name}, {size}", changed.cell, plain.cell, *judged, *losses)


def no_slower(sheet: Sheet) -> None:
    sheet.table("Exact tree: small data, and the portable kernels on NumPy", TIMES_AND_LOSS)
    jobs = [("small", 1_000, n, depth) for n in (10, 100) for depth in (10, None)]
    sizes = [(200_000, 10), (200_000, 50), (1_000_000, 10)] + [(2_000_000, 100)] * sheet.full
    for name, n_rows, n_features, depth in jobs + [("portable", *size, 10) for size in sizes]:
        if sheet.wants(job := f"{name}, {shape(n_rows, n_features, depth)}"):
            model = tree(sheet, depth, kernels="portable" if name == "portable" else "auto")
            data = friedman(sheet.rows(n_rows), n_features)
            fits = sheet.fit_all([model, sklearn_tree(depth)], data)
            sheet.compare(job, fits["gputree"], fits["scikit-learn"], 1)


def predictions(sheet: Sheet) -> None:
    sheet.table("Exact tree: predict", TIMES_AND_LOSS, "The trees are fitted on 200k x 20.")
    for depth in (10, None):
        jobs = {f"predict {short(n)} x 20, {depth_name(depth)}": n for n in (1_000_000, 1)}
        if not (wanted := [job for job in jobs if sheet.wants(job)]):
            continue
        n_fitted = sheet.rows(200_000)
        data = friedman(n_fitted + sheet.rows(1_000_000), 20)
        predict = sheet.predictor([tree(sheet, depth), sklearn_tree(depth)], data.head(n_fitted))
        for job in wanted:
            times = predict(data.X[-sheet.rows(jobs[job]) :])
            sheet.compare(job, times["gputree"], times["scikit-learn"], 3)


if __name__ == "__main__":
    Sheet.main(__doc__, variants, no_slower, predictions)
