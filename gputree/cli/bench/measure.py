"""Run one estimator's contenders, and gather what they took and what they made."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import HOST, Space
from gputree.cli.bench.contenders import Contender, ours
from gputree.cli.bench.data import Dataset, friedman
from gputree.cli.bench.suites import SUITES, Job
from gputree.cli.bench.timing import Timer, race, time_once

WARM_UP_ROWS = 1_000


@dataclass(frozen=True)
class Stage:
    """The timing of fit, or of predict."""

    seconds: float  # the median of the samples
    samples: list[float]
    rows_per_second: float
    speed_up: float  # over the estimator's first row


@dataclass(frozen=True)
class Result:
    estimator: str
    contender: str
    device: str
    parameters: dict[str, Any]
    fit: Stage
    predict: Stage
    compile_seconds: float | None  # what the first fit and prediction took beyond the medians
    upload_seconds: float | None
    score: float
    identical: bool | None  # to gputree's first model; None for a peer

    @property
    def label(self) -> str:
        return f"{self.contender}, {self.device}"


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by label
    we_failed: bool = False


class Ready(NamedTuple):
    """A contender that has been warmed up, with the data on its device."""

    contender: Contender
    data: Dataset
    upload_seconds: float | None
    first_seconds: float | None


def line_up(estimator: str, job: Job, gpus: Sequence[Space]) -> list[Contender]:
    """The portable code on each device, then the fused kernels on each, then the peers."""
    suite = SUITES[estimator]
    plain = ours(estimator, **{**suite.parameters(job), "n_jobs": job.threads})
    variants = [
        replace(plain, space=space).renamed(f"gputree {name}", kernels=name, device=space.name)
        for name in ("portable", "fused")
        for space in (HOST, *gpus)
    ]
    return variants + suite.peers(job, gpus)


def count_steps(contenders: Sequence[Contender], job: Job) -> int:
    """A warm-up each; then a fit and a prediction per repeat, for those that can run."""
    return sum(1 if contender.obstacle() else 1 + 2 * job.repeats for contender in contenders)


def measure(
    estimator: str, contenders: Sequence[Contender], job: Job, step: Callable[[str], None]
) -> Outcome:
    """`step` hears of each piece of work as it begins."""
    on_host = friedman(job.rows, job.features, job.classes * SUITES[estimator].classifies)
    upload = cache(partial(_upload, on_host))
    outcome, entries = Outcome(), []
    for contender in contenders:
        step(f"{estimator}: warm up {contender.label}")
        if obstacle := contender.obstacle():
            outcome.left_out[contender.label] = obstacle
            continue
        try:
            seconds, data = contender.space.call(upload, contender.space)
            first = contender.space.call(_warm_up, contender, data)
        except Exception as error:  # one library's fault must not cost the other rows
            outcome.left_out[contender.label] = f"failed with {type(error).__name__}: {error}"
            outcome.we_failed |= contender.is_ours
        else:
            entries.append(Ready(contender, data, seconds, first))

    def timed(work: str, calls: list[Callable[[], Any]]) -> list[Timer]:
        labels = [f"{estimator}: {work} {entry.contender.label}" for entry in entries]
        return race(calls, job.repeats, job.patience, lambda index: step(labels[index]))

    # Calls go through their space, since cuML runs on whichever card is current.
    fits = timed("fit", [partial(c.space.call, c.fit, data) for c, data, *_ in entries])
    predictions = timed(
        "predict",
        [
            partial(c.space.call, c.predict, fit.result, data.X)
            for (c, data, *_), fit in zip(entries, fits, strict=True)
        ],
    )
    stages = _stages(fits, job.rows), _stages(predictions, job.rows)
    digests = []
    for entry, timer, fit, predict in zip(entries, fits, *stages, strict=True):
        contender, data, upload_seconds, first = entry
        held_out = contender.space.call(contender.predict_held_out, timer.result, data)
        if contender.is_ours:
            digests.append(fingerprint(timer.result, held_out))
        outcome.results.append(
            Result(
                estimator,
                contender.name,
                contender.space.name,
                dict(contender.parameters),
                fit,
                predict,
                None if first is None else max(0.0, first - fit.seconds - predict.seconds),
                upload_seconds,
                data.score(held_out),
                digests[-1] == digests[0] if contender.is_ours else None,
            )
        )
    return outcome


def _stages(timers: Sequence[Timer], n_rows: int) -> list[Stage]:
    return [
        Stage(t.seconds, t.samples, n_rows / t.seconds, timers[0].seconds / t.seconds)
        for t in timers
    ]


def _upload(data: Dataset, space: Space) -> tuple[float | None, Dataset]:
    if space is HOST:
        return None, data

    def send(part: Dataset) -> Dataset:
        sent = part.upload(space)
        space.synchronize()
        return sent

    send(data.head(1))  # starting the device is no part of an upload
    return time_once(partial(send, data))


def _warm_up(contender: Contender, data: Dataset) -> float | None:
    """The seconds of a first fit and prediction, if the contender compiles code as it runs.

    Such a one gets all the rows, since the size of a job may decide which kernels it needs.
    """
    data = data if contender.compiles else data.head(WARM_UP_ROWS)
    seconds, _ = time_once(lambda: contender.predict(contender.fit(data), data.X))
    return seconds if contender.compiles else None


def fingerprint(model: Any, predicted: np.ndarray) -> bytes:
    """A digest of the predictions, and of every array of every tree that the model holds."""
    digest = hashlib.sha256(predicted.tobytes())
    for tree in getattr(model, "trees_", None) or [model.tree_]:
        for array in (*tree.nodes, *tree.splits, tree.listed):
            digest.update(array.tobytes())
    return digest.digest()
