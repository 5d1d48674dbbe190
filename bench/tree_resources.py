"""The exact tree's start-up time and peak memory, and how time and memory grow with the rows."""

import math
import os
import subprocess
import sys
import tempfile
from functools import partial

from bench.memory import megabytes, peak_memory
from bench.sheet import Entry, Sheet, shape, verdict
from gputree.cli.bench.contenders import Contender, ours, sklearn_tree
from gputree.cli.bench.data import Dataset, friedman

SMALL_FIT = """
import numpy
from {module} import DecisionTreeRegressor
X = numpy.random.default_rng(0).random((1000, 10))
DecisionTreeRegressor().fit(X, X[:, 0] + X[:, 1]).predict(X)
"""
PORTABLE_SCRATCH = 64e6
"""Bytes that the portable kernels may use on top of the limit, whatever the size of the job."""
MEMORY_SLACK = 1.05


def small_fit(module: str, cache: str) -> None:
    command = [sys.executable, "-c", SMALL_FIT.format(module=module)]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)


def first_fit() -> None:
    with tempfile.TemporaryDirectory() as cache:
        small_fit("gputree", cache)


def start_up(sheet: Sheet) -> None:
    sheet.table(
        "Exact tree: start-up",
        ("Job", "gputree (runs)", "scikit-learn (runs)", "Target", "Result"),
        "A whole process that imports, fits 1k x 10 and predicts.",
    )
    if sheet.wants(job := "start-up, first ever fit"):
        first = Entry("gputree", *sheet.race([first_fit]))
        sheet.row(job, first.cell, "-", "under 15 s", verdict(first.seconds < 15))
    if sheet.wants(job := "start-up, later processes"):
        with tempfile.TemporaryDirectory() as cache:
            small_fit("gputree", cache)
            modules = ("gputree", "sklearn.tree")
            timers = sheet.race([partial(small_fit, module, cache) for module in modules])
        mine, theirs = map(Entry, modules, timers)
        is_met = mine.seconds <= theirs.seconds + 1
        sheet.row(job, mine.cell, theirs.cell, "at most 1 s more", verdict(is_met))


def tree(sheet: Sheet, depth: int | None, kernels: str = "fused") -> Contender:
    return ours("DecisionTreeRegressor", max_depth=depth, kernels=kernels, n_jobs=sheet.threads)


def scratch(contender: Contender, data: Dataset) -> int:
    """Peak bytes beyond the input and the fitted tree."""
    peak = peak_memory(contender, data)
    return peak.beyond_input - peak.model


def memory(sheet: Sheet) -> None:
    sheet.table(
        "Exact tree: peak memory beyond the input and the fitted tree",
        ("Job", "gputree", "Bytes per cell", "Limit", "Result", "scikit-learn"),
        "The limit is 12 bytes per cell plus 64 per row. The portable kernels get a fixed "
        f"{megabytes(PORTABLE_SCRATCH)} more. scikit-learn is measured with --full.",
    )
    jobs = [("fused", *size, d) for size in ((200_000, 100), (2_000_000, 10)) for d in (10, None)]
    jobs += [("portable", 200_000, 100, 10), ("portable", 2_000_000, 10, 10)]
    jobs += [("fused", 10_000_000, 20, 10)] + [("fused", 10_000_000, 20, None)] * sheet.full
    for kernels, n_rows, n_features, depth in jobs:
        if not sheet.wants(job := f"memory, {kernels}, {shape(n_rows, n_features, depth)}"):
            continue
        data = friedman(sheet.rows(n_rows), n_features)
        used = scratch(tree(sheet, depth, kernels), data)
        limit = 12 * data.X.size + 64 * len(data.X) + PORTABLE_SCRATCH * (kernels == "portable")
        with_peer = sheet.full and kernels == "fused"
        theirs = megabytes(scratch(sklearn_tree(depth), data)) if with_peer else "-"
        cells = megabytes(used), f"{used / data.X.size:.1f}", megabytes(limit)
        sheet.row(job, *cells, verdict(used <= limit), theirs)


def scaling(sheet: Sheet) -> None:
    sheet.table(
        "Exact tree: ten times the rows",
        ("Job", "1M rows", "10M rows", "Growth", "Limit", "Result", "Loss at 1M", "Loss at 10M"),
        "Time may grow as a sort does, by n log n. Memory may grow as the rows do, within "
        f"{MEMORY_SLACK - 1:.0%}.",
    )
    for depth in [10] + [None] * sheet.full:
        if not sheet.wants(job := f"scaling, {shape(10_000_000, 20, depth)}"):
            continue
        n_small, n_large = sheet.rows(1_000_000), sheet.rows(10_000_000)
        data, model = friedman(n_large, 20), tree(sheet, depth)
        jobs = [(model.renamed("small"), data.head(n_small)), (model, data)]
        small, large = sheet.fit(jobs).values()
        limit = n_large * math.log(n_large) / (n_small * math.log(n_small))
        cells = small.cell, large.cell, *_growth(large.seconds / small.seconds, limit)
        sheet.row(f"{job}: time", *cells, f"{small.loss:.5g}", f"{large.loss:.5g}")
        less, more = (scratch(*pair) for pair in jobs)
        growth = _growth(more / less, MEMORY_SLACK * n_large / n_small)
        sheet.row(f"{job}: memory", megabytes(less), megabytes(more), *growth, "-", "-")


def _growth(ratio: float, limit: float) -> tuple[str, str, str]:
    return f"{ratio:.1f}x", f"{limit:.1f}x", verdict(ratio <= limit)


if __name__ == "__main__":
    Sheet.main(__doc__, start_up, memory, scaling)
