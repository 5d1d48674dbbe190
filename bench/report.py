"""The split report's time on diamonds, detrending on co2, and the cost of recording ranges."""

import argparse
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error

from gputree import DecisionTreeRegressor, DetrendedRegressor
from gputree.arrays import HOST
from gputree.estimators.placement import choose_kernels
from gputree.estimators.ranges import training_range


def seconds(call: Callable[[], object]) -> float:
    """The median of three runs, after one that compiles."""
    return statistics.median(timeit.repeat(call, number=1, repeat=4)[1:])


def diamonds(folder: Path, threads: int) -> None:
    X = pd.read_parquet(folder / "diamonds.parquet").select_dtypes("number")
    y = X.pop("price")
    model = DecisionTreeRegressor(max_depth=4, device="cpu", n_jobs=threads).fit(X, y)
    time = seconds(lambda: model.split_report(X, y))
    print(f"diamonds, depth 4, 200 resamples: {time:.2f} s (target: under 3 s)")
    for row in model.split_report(X, y, max_depth=1).to_frame().head(3).itertuples():
        print(f"  root, {row.feature}: gap {row.gap:.2%}, wins {row.win_share:.1%}")


def co2(folder: Path) -> None:
    X = pd.read_parquet(folder / "co2.parquet")
    y, cut = X.pop("co2"), int(0.8 * len(X))
    plain, detrended = (
        root_mean_squared_error(y[cut:], model.fit(X[:cut], y[:cut]).predict(X[cut:]))
        for model in (
            DecisionTreeRegressor(),
            DetrendedRegressor(DecisionTreeRegressor(), ["decimal_year"]),
        )
    )
    print(
        f"co2, RMSE on the last fifth: {plain:.2f} plain, {detrended:.2f} detrended, a ratio of "
        f"{detrended / plain:.2f} (target: under 1/3)"
    )


def ranges(threads: int) -> None:
    for n_features, order in ((5, "C"), (20, "C"), (20, "F")):
        X, y = make_friedman1(200_000, n_features, random_state=0)
        X = np.asarray(X, np.float32, order=order)
        model = DecisionTreeRegressor(max_depth=10, device="cpu", n_jobs=threads)
        kernels = choose_kernels(HOST, "auto", threads, X.size)
        share = seconds(partial(training_range, kernels, X, None)) / seconds(
            partial(model.fit, X, y)
        )
        print(
            f"ranges, 200k x {n_features} in {order} order: {share:.1%} of a depth-10 fit "
            "(target: under 2%)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with diamonds.parquet and co2.parquet")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    diamonds(arguments.data, arguments.threads)
    co2(arguments.data)
    ranges(arguments.threads)


if __name__ == "__main__":
    main()
