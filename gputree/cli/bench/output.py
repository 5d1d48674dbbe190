"""Results as text, and as a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gputree.cli.bench.measure import Outcome, Result, Stage
from gputree.cli.bench.suites import SUITES, Job
from gputree.cli.bench.timing import format_seconds, three_digits

LEGEND = """\
Times are medians, with the data already on the device. Speed-ups are over a table's first row.
compile: what the first calls took beyond that, to compile kernels or load them from the cache.
identical: whether the trees and predictions have the same bits as gputree's first row.
Other work on the machine slows XGBoost and LightGBM most: their threads wait for each other."""
COLOURS = {"gputree on the CPU": "#0072b2", "gputree on a GPU": "#009e73", "peer": "#a0a0a0"}


def format_job(job: Job) -> str:
    depth = "unlimited depth" if job.depth is None else f"depth {job.depth}"
    table = f"{job.rows:,} rows x {job.features} features, {job.classes} classes for classifiers"
    return f"{table}, {depth}, CPU threads: {job.threads}"


def format_results(estimator: str, outcome: Outcome) -> str:
    results, suite = outcome.results, SUITES[estimator]
    left_out = [f"Left out: {label}: {reason}." for label, reason in outcome.left_out.items()]
    if not results:
        return "\n".join([estimator, *left_out])
    header = ["", "fit s", "rows/s", "speed-up", "predict s", "rows/s", "speed-up", "compile s"]
    header += ["upload s", "accuracy" if suite.classifies else "R^2", "identical"]
    rows = [header, *map(_cells, results)]
    if results[0].identical:
        rows[1][-1] = "reference"
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    notes = [*_verdicts(results), suite.note, *left_out]
    return "\n".join([_title(results), *lines, *filter(None, notes)])


def _title(results: Sequence[Result]) -> str:
    trees = results[0].parameters.get("n_estimators", 1)
    return results[0].estimator + (f", {trees} trees" if trees > 1 else "")


def _cells(result: Result) -> list[str]:
    apart = (result.compile_seconds, result.upload_seconds)
    return [
        result.label,
        *_stage_cells(result.fit),
        *_stage_cells(result.predict),
        *("-" if seconds is None else f"{seconds:.3f}" for seconds in apart),
        f"{result.score:.4f}",
        {None: "-", True: "yes", False: "NO"}[result.identical],
    ]


def _stage_cells(stage: Stage) -> list[str]:
    rate = stage.rows_per_second
    size, suffix = next(s for s in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (0, "")) if rate >= s[0])
    return [
        f"{stage.seconds:.5f}",
        three_digits(rate / (size or 1)) + suffix,
        three_digits(stage.speed_up) + "x",
    ]


def _verdicts(results: Sequence[Result]) -> list[str]:
    """The same code on NumPy and CuPy, and then our fastest fit against scikit-learn's."""
    by_label = {result.label: result for result in results}
    mine = [result for result in results if result.identical is not None]
    pairs = [
        (result, by_label.get("gputree portable, cpu"))
        for result in mine
        if result.contender == "gputree portable" and result.device != "cpu"
    ]
    if mine:
        pairs.append((min(mine, key=lambda r: r.fit.seconds), by_label.get("scikit-learn, cpu")))
    return [
        f"{one.contender} on {one.device} fits at "
        f"{three_digits(other.fit.seconds / one.fit.seconds)}x and predicts at "
        f"{three_digits(other.predict.seconds / one.predict.seconds)}x "
        f"the speed of {other.contender} on {other.device}."
        for one, other in pairs
        if other is not None
    ]


def save_plot(tables: Mapping[str, Sequence[Result]], job: Job, file: Path) -> None:
    """A row of two bar charts per estimator. Bars are speeds, so the slow don't dwarf the rest."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch
    from matplotlib.ticker import EngFormatter

    heights = [0.3 * len(results) + 0.9 for results in tables.values()]
    figure = Figure(figsize=(10, sum(heights) + 0.9), layout="constrained")
    grid = figure.subplots(len(tables), 2, squeeze=False, sharey="row", height_ratios=heights)
    for pair, results in zip(grid, tables.values(), strict=True):
        for axes, name in zip(pair, ("fit", "predict"), strict=True):
            stages = [getattr(result, name) for result in results]
            bars = axes.barh(
                [result.label for result in results],
                [stage.rows_per_second for stage in stages],
                color=[COLOURS[_group(result)] for result in results],
            )
            axes.bar_label(bars, [format_seconds(stage.seconds) for stage in stages], padding=3)
            axes.set_title(f"{_title(results)}: {name}", loc="left", fontsize="medium")
            axes.set_xlabel("rows per second (longer is faster)")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.margins(x=0.2)
            axes.spines[["top", "right"]].set_visible(False)
        pair[0].invert_yaxis()
    shown = {_group(result) for results in tables.values() for result in results}
    keys = [Patch(color=colour, label=name) for name, colour in COLOURS.items() if name in shown]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle(format_job(job))
    figure.savefig(file, dpi=130)


def _group(result: Result) -> str:
    if result.identical is None:
        return "peer"
    return "gputree on the CPU" if result.device == "cpu" else "gputree on a GPU"
