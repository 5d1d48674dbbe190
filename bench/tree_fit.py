"""Fit an exact tree on continuous features, beside scikit-learn and XGBoost's exact method."""

from itertools import product

from bench.sheet import TIMES_AND_LOSS, Sheet, shape
from gputree.cli.bench.contenders import Boosting, ours, sklearn_tree
from gputree.cli.bench.data import friedman

CORNERS = [(200_000, 10), (200_000, 100), (2_000_000, 10)]
OTHERS = [(500_000, 20), (1_000_000, 50), (2_000_000, 100)]


def run(sheet: Sheet) -> None:
    sheet.table("Exact tree: fit", TIMES_AND_LOSS, "scikit-learn's tree has one thread only.")
    for (n_rows, n_features), depth in product(CORNERS + OTHERS * sheet.full, (10, None)):
        if not sheet.wants(job := shape(n_rows, n_features, depth)):
            continue
        tree = ours("DecisionTreeRegressor", max_depth=depth, n_jobs=sheet.threads)
        contenders = [tree, tree.renamed("one thread", n_jobs=1), sklearn_tree(depth)]
        if depth is not None:
            contenders.append(Boosting(depth, sheet.threads).xgboost("exact"))
        fits = sheet.fit_all(contenders, friedman(sheet.rows(n_rows), n_features))
        sheet.compare(job, fits["gputree"], fits["scikit-learn"], 20)
        sheet.compare(f"{job}, one thread", fits["one thread"], fits["scikit-learn"], 12)
        sheet.compare(job, fits["gputree"], fits.get("XGBoost exact"), 4)


if __name__ == "__main__":
    Sheet.main(__doc__, run)
