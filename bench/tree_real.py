"""The exact tree on real tables: its speed, and its training loss beside scikit-learn's."""

from itertools import product
from typing import Any

import numpy as np

from bench.sheet import TIMES_AND_LOSS, Sheet, depth_name, shape, verdict
from bench.tables import as_regression, real_tables, resampled
from gputree.cli.bench.contenders import ours, sklearn_tree
from gputree.cli.bench.data import Dataset

LEAST_SOURCE_ROWS = 10_000
"""A smaller table, resampled, is little but copies of its rows."""
TOLERANCE = 1e-9
"""Of a node's squared error."""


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


def squared_error(y: np.ndarray) -> float:
    return float(y.var() * len(y)) if len(y) else 0.0


def goes_left(tree: Any, node: int, X: np.ndarray) -> np.ndarray:
    """For each row of float64 `X`. At a leaf, all go left."""
    if tree.children_left[node] < 0:
        return np.ones(len(X), bool)
    values = X[:, tree.feature[node]]
    is_left = values <= tree.threshold[node]
    return is_left | np.isnan(values) if tree.missing_go_to_left[node] else is_left


def partings(mine: Any, theirs: Any, data: Dataset) -> tuple[int, int, int]:
    """Walk down two trees while they cut the same rows alike.

    Counts the nodes where they part: with equal gains, with ours greater, and with ours less.
    """
    X, y = data.X.astype(np.float64), data.y
    counts, pending = [0, 0, 0], [(0, 0, np.arange(len(y)))]
    while pending:
        my_node, their_node, rows = pending.pop()
        if np.ptp(y[rows]) == 0:
            continue
        left, their_left = goes_left(mine, my_node, X[rows]), goes_left(theirs, their_node, X[rows])
        children = [theirs.children_left[their_node], theirs.children_right[their_node]]
        if (left != their_left).all():
            their_left, children = left, children[::-1]
        if (left != their_left).any():
            my_error, their_error = (
                squared_error(y[rows[side]]) + squared_error(y[rows[~side]])
                for side in (left, their_left)
            )
            is_tie = abs(my_error - their_error) <= TOLERANCE * squared_error(y[rows])
            counts[0 if is_tie else 1 if my_error < their_error else 2] += 1
        elif not left.all():
            pending.append((mine.children_left[my_node], children[0], rows[left]))
            pending.append((mine.children_right[my_node], children[1], rows[~left]))
    return counts[0], counts[1], counts[2]


def same_loss(sheet: Sheet) -> None:
    sheet.table(
        "Exact tree: training loss",
        ("Job", "gputree", "scikit-learn", "Difference", "Ties", "Better", "Worse", "Result"),
        "Mean squared error over the target's variance. scikit-learn breaks ties at random, and "
        "the trees differ below a tie. So the nodes where they part are counted, by whether our "
        "split is as good, better or worse. The target is no worse split, and the same loss if "
        "they never part.",
    )
    for (name, table), depth in product(real_tables(sheet), (3, 6, 10, None)):
        if not sheet.wants(job := f"training loss, {name}, {depth_name(depth)}"):
            continue
        data = as_regression(table)
        contenders = ours("DecisionTreeRegressor", max_depth=depth), sklearn_tree(depth)
        models = [contender.fit(data) for contender in contenders]
        mine, theirs = (1 - model.score(data.X, data.y) for model in models)
        ties, better, worse = partings(models[0].tree_, models[1].tree_, data)
        is_met = not worse and (ties + better > 0 or abs(mine - theirs) <= TOLERANCE)
        cells = f"{mine:.9f}", f"{theirs:.9f}", f"{mine - theirs:+.1e}"
        sheet.row(job, *cells, *map(str, (ties, better, worse)), verdict(is_met))


if __name__ == "__main__":
    Sheet.main(__doc__, speed, same_loss)
