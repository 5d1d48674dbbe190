"""Fit boosted trees to squared error, beside the faster of XGBoost and LightGBM."""

from itertools import product

from bench.sheet import TIMES_AND_LOSS, Sheet, fastest, shape
from gputree.cli.bench.contenders import Boosting, matched_boosting
from gputree.cli.bench.data import Dataset, friedman

COLUMNS = (*TIMES_AND_LOSS, "Other peer")
REMARK = "The rival is the faster of XGBoost and LightGBM. Binning is included."
CORNERS = [  # rows, features, depth, rounds, and whether on one thread
    *((200_000, 10, depth, 100, alone) for depth in (6, 10) for alone in (True, False)),
    (200_000, 200, 6, 25, True),
    (200_000, 200, 10, 25, False),
    (5_000_000, 10, 6, 25, True),
    (5_000_000, 10, 10, 25, False),
]
SIZES = [(200_000, 10), (200_000, 200), (1_000_000, 28), (5_000_000, 10), (5_000_000, 200)]


def compare_fits(sheet: Sheet, job: str, boosting: Boosting, data: Dataset, target: float) -> None:
    """A row of `COLUMNS`."""
    contenders = [boosting.gputree(), boosting.xgboost(), boosting.lightgbm()]
    fits = dict(sheet.fit_all(contenders, data, boosting.threads))
    mine, rival = fits.pop("gputree"), fastest(fits, "XGBoost hist", "LightGBM")
    others = [f"{e.name}: {e.cell}, loss {e.loss:.5g}" for e in fits.values() if e is not rival]
    sheet.compare(job, mine, rival, target, "".join(others) or "-")


def run(sheet: Sheet) -> None:
    sheet.table("Boosting: fit", COLUMNS, REMARK)
    grid = product(SIZES, (6, 10), (True, False))
    jobs = [(*size, depth, 100, alone) for size, depth, alone in grid] if sheet.full else CORNERS
    for n_rows, n_features, depth, rounds, alone in jobs:
        job = f"{shape(n_rows, n_features, depth)}, {rounds} rounds" + ", one thread" * alone
        if sheet.wants(job):
            boosting = matched_boosting(depth, 1 if alone else sheet.threads, rounds)
            compare_fits(sheet, job, boosting, friedman(sheet.rows(n_rows), n_features), 2)


if __name__ == "__main__":
    Sheet.main(__doc__, run)
