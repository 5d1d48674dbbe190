"""The exact tree on real tables: its speed, and its training loss beside scikit-learn's."""

from itertools import product

import numpy as np

from bench.sheet import TIMES_AND_LOSS, Sheet, depth_name, shape, verdict
from bench.tables import as_regression, real_tables, resampled
from gputree.cli.bench.contenders import Contender, ours, sklearn_tree
from gputree.cli.bench.data import Dataset

LEAST_SOURCE_ROWS = 10_000
"""A smaller table, resampled, is little but copies of its rows."""
TOLERANCE = 1e-9
"""Of the target's variance."""
N_SEEDS = 20


def speed(sheet: Sheet) -> None:
    sheet.table(
        "Exact tree: fit on real tables",
        TIMES_AND_LOSS,
        "Rows are drawn with replacement from a table's training part, with no noise added.",
    )
    targets = {50_000: 6, 200_000: 8} | ({1_000_000: 8} if sheet.full else {})
    for name, table in real_tables(sheet):
        if len(table.y) < sheet.rows(LEAST_SOURCE_ROWS) and not sheet.full:
            continue
        for n_rows, depth in product(targets, (10, None)):
            if sheet.wants(job := f"{name}, {shape(n_rows, table.X.shape[1], depth)}"):
                data = resampled(as_regression(table), sheet.rows(n_rows))
                tree = ours("DecisionTreeRegressor", max_depth=depth, n_jobs=sheet.threads)
                fits = sheet.fit_all([tree, sklearn_tree(depth)], data)
                sheet.compare(job, fits["gputree"], fits["scikit-learn"], targets[n_rows])


def training_loss(contender: Contender, data: Dataset) -> float:
    """Mean squared error, as a share of the target's variance."""
    return float(np.mean((contender.fit(data).predict(data.X) - data.y) ** 2) / data.y.var())


def same_loss(sheet: Sheet) -> None:
    sheet.table(
        "Exact tree: training loss",
        ("Job", "gputree", "scikit-learn", "Difference", "Seed", "Result"),
        f"Mean squared error over the target's variance; the target is a difference under "
        f"{TOLERANCE:g}. scikit-learn breaks ties at random, so up to {N_SEEDS} of its seeds are "
        "tried, and the nearest is shown.",
    )
    for (name, table), depth in product(real_tables(sheet), (3, 6, 10, None)):
        if not sheet.wants(job := f"training loss, {name}, {depth_name(depth)}"):
            continue
        data, peer = as_regression(table), sklearn_tree(depth)
        mine = training_loss(ours("DecisionTreeRegressor", max_depth=depth), data)
        tried = []
        for seed in range(N_SEEDS):
            theirs = training_loss(peer.renamed(peer.name, random_state=seed), data)
            tried.append((abs(mine - theirs), seed, theirs))
            if tried[-1][0] < TOLERANCE:
                break
        gap, seed, theirs = min(tried)
        cells = f"{mine:.9f}", f"{theirs:.9f}", f"{mine - theirs:+.1e}", str(seed)
        sheet.row(job, *cells, verdict(gap < TOLERANCE))


if __name__ == "__main__":
    Sheet.main(__doc__, speed, same_loss)
