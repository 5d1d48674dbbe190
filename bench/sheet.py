"""What the scripts share: their options, timed comparisons, and Markdown tables."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from gputree.cli.bench import options
from gputree.cli.bench.contenders import Contender
from gputree.cli.bench.data import Dataset
from gputree.cli.bench.machine import describe_machine, format_machine
from gputree.cli.bench.timing import Timer, format_seconds, race, three_digits

TIMES = ("Job", "gputree (runs)", "Against", "Its time (runs)", "Speed-up", "Target", "Result")
TIMES_AND_LOSS = (*TIMES, "Our loss", "Its loss")
LEAST_ROWS = 500
WARM_UP_ROWS = 50_000
"""Enough to compile the kernels for large nodes. Other code only has its libraries to load."""


@dataclass(frozen=True)
class Entry:
    """A contender's timings, and the held-out loss and score of the model that they belong to."""

    name: str
    timer: Timer
    loss: float | None = None
    score: float | None = None

    @property
    def seconds(self) -> float:
        return self.timer.seconds

    @property
    def cell(self) -> str:
        return f"{format_seconds(self.seconds)} ({len(self.timer.samples)})"


class Sheet:
    """One run of a script. Rows are printed as they are measured, so a run may be cut short."""

    def __init__(self, description: str) -> None:
        parser = _parser(description)
        self.options = parser.parse_args()
        if not 0 < self.options.scale <= 1:
            parser.error("--scale must be above 0 and at most 1")
        if self.options.data and not (self.options.data / "index.json").is_file():
            parser.error(f"--data: {self.options.data} holds no index.json")
        self.full: bool = self.options.full
        self.threads: int = self.options.threads
        self._heading = ""
        self._n_jobs_run = 0
        self._notes: dict[str, None] = {}

    @classmethod
    def main(cls, description: str, *parts: Callable[["Sheet"], None]) -> None:
        sheet = cls(description)
        for part in parts:
            part(sheet)
        sheet.finish()

    def rows(self, n_rows: int) -> int:
        return max(min(n_rows, LEAST_ROWS), round(n_rows * self.options.scale))

    def wants(self, job: str) -> bool:
        """Whether to run the job of this name."""
        if not self.options.only.search(job):
            return False
        self._n_jobs_run += 1
        if self.options.list:
            print(job)
        return not self.options.list

    def note(self, text: str) -> None:
        """A line for under the tables."""
        self._notes[text] = None

    def usable(self, contenders: Sequence[Contender]) -> list[Contender]:
        obstacles = [contender.obstacle() for contender in contenders]
        for contender, obstacle in zip(contenders, obstacles, strict=True):
            if obstacle:
                self.note(f"Left out: {contender.name}, {obstacle}.")
        return [c for c, obstacle in zip(contenders, obstacles, strict=True) if not obstacle]

    def table(self, title: str, columns: Sequence[str], remark: str = "") -> None:
        """Begin a table. It appears with its first row."""
        head = f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|"
        self._heading = "\n" + "\n\n".join(filter(None, [f"### {title}", remark, head])) + "\n"

    def row(self, *cells: str) -> None:
        escaped = (cell.replace("|", "\\|") for cell in cells)
        print(f"{self._heading}| {' | '.join(escaped)} |", flush=True)
        self._heading = ""

    def race(self, calls: Sequence[Callable[[], object]], threads: int = 0) -> list[Timer]:
        # This reaches the libraries that take their thread count from OpenMP alone.
        with threadpool_limits(threads or self.threads):
            return race(calls, self.options.repeats, self.options.patience)

    def fit(
        self, jobs: Sequence[tuple[Contender, Dataset]], threads: int = 0
    ) -> Mapping[str, Entry]:
        """Time fits side by side. Each entry's `timer.result` is its model."""
        usable = self.usable([contender for contender, _ in jobs])
        jobs = [job for job in jobs if job[0] in usable]
        for contender, data in jobs:
            contender.fit(data.head(WARM_UP_ROWS if contender.compiles else LEAST_ROWS))
        timers = self.race([partial(contender.fit, data) for contender, data in jobs], threads)
        return {
            c.name: Entry(c.name, timer, *_judge(c, timer.result, data))
            for (c, data), timer in zip(jobs, timers, strict=True)
        }

    def fit_all(
        self, contenders: Sequence[Contender], data: Dataset, threads: int = 0
    ) -> Mapping[str, Entry]:
        return self.fit([(contender, data) for contender in contenders], threads)

    def predictor(
        self, contenders: Sequence[Contender], data: Dataset
    ) -> Callable[..., Mapping[str, Entry]]:
        """Fit once. The function that this returns times predictions on an X side by side."""
        models = [(contender, contender.fit(data)) for contender in self.usable(contenders)]
        qualities = [_judge(c, model, data) for c, model in models]

        def predict(X: object) -> Mapping[str, Entry]:
            for contender, model in models:
                contender.predict(model, data.X_test[:1])  # one row may have code of its own
            timers = self.race([partial(c.predict, model, X) for c, model in models])
            return {
                c.name: Entry(c.name, timer, *quality)
                for (c, _), timer, quality in zip(models, timers, qualities, strict=True)
            }

        return predict

    def compare(
        self, job: str, mine: Entry, other: Entry | None, target: float | None, *more: str
    ) -> None:
        """A row of `TIMES_AND_LOSS`, unless the peer is absent. `target` is the least speed-up."""
        if other is None:
            return
        ratio = other.seconds / mine.seconds
        judged = ("-", "-") if target is None else (f"{target:.3g}x", verdict(ratio >= target))
        losses = (f"{entry.loss:.5g}" for entry in (mine, other))
        speed_up = f"{three_digits(ratio)}x"
        self.row(job, mine.cell, other.name, other.cell, speed_up, *judged, *losses, *more)

    def finish(self) -> None:
        if not self._n_jobs_run:
            raise SystemExit("\n".join([*self._notes, "No job matches. --list shows their names."]))
        if self.options.list:
            return
        if self.options.scale < 1:
            self.note(f"A trial at {self.options.scale:g} of the rows named: no result counts.")
        self.note(f"Threads: {self.threads}, unless a row says otherwise. Times are medians.")
        print("", *self._notes, format_machine(describe_machine()), sep="\n")


def _judge(contender: Contender, model: object, data: Dataset) -> tuple[float, float]:
    predicted = contender.predict_held_out(model, data)
    return data.loss(predicted), data.score(predicted)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def fastest(entries: Mapping[str, Entry], *names: str) -> Entry | None:
    present = (entries[name] for name in names if name in entries)
    return min(present, key=lambda entry: entry.seconds, default=None)


def short(n_rows: int) -> str:
    """2000000 as 2M."""
    for size, suffix in ((10**6, "M"), (10**3, "k")):
        if n_rows % size == 0:
            return f"{n_rows // size}{suffix}"
    return str(n_rows)


def shape(n_rows: int, n_features: int, depth: int | None) -> str:
    return f"{short(n_rows)} x {n_features}, {depth_name(depth)}"


def depth_name(depth: int | None) -> str:
    return "unlimited" if depth is None else f"depth {depth}"


def _parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--only", type=options.pattern, default="", metavar="REGEX", help="run the jobs that match")
    add("--list", action="store_true", help="name the jobs, and run none")
    add("--full", action="store_true", help="add the larger and the in-between jobs")
    add("--data", type=Path, metavar="FOLDER", help="Parquet tables with an index.json")
    add("--threads", type=options.count, default=2, help="for every library (default: 2)")
    add("--repeats", type=options.count, default=3, help="runs per contender (default: 3)")
    add(
        "--patience",
        type=float,
        default=5.0,
        metavar="SECONDS",
        help="stop repeating a contender that has used this much on a job (default: 5)",
    )
    add("--scale", type=float, default=1.0, help="a share of the rows, to try a script out")
    return parser
