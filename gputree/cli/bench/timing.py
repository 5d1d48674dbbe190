"""Time several calls side by side."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

SAMPLE_SECONDS = 0.03
"""A call that is shorter than this is looped, so that the clock's jitter averages out."""
PAUSE_SECONDS = 0.01
"""Thread pools spin for a moment after their work, which would slow whoever comes next."""


@dataclass
class Timer:
    """One call and its timings. The call must return only when its device has finished."""

    call: Callable[[], Any]
    samples: list[float] = field(default_factory=list)  # seconds per call
    result: Any = None  # of the latest call

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    def sample(self) -> None:
        self.result = None  # freeing a large model is no part of the next fit
        time.sleep(PAUSE_SECONDS)
        n_calls, elapsed, start = 0, 0.0, time.perf_counter()
        while elapsed < SAMPLE_SECONDS:
            self.result = self.call()
            n_calls, elapsed = n_calls + 1, time.perf_counter() - start
        self.samples.append(elapsed / n_calls)


def time_once(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def race(
    calls: Sequence[Callable[[], Any]],
    repeats: int,
    patience: float,
    before_turn: Callable[[int], object] = lambda index: None,
) -> list[Timer]:
    """Time the calls in turns, so that a drift in the machine's speed reaches all of them.

    Each runs `repeats` times, but sits out once it has used `patience` seconds.
    """
    timers = [Timer(call) for call in calls]
    for _ in range(repeats):
        for index, timer in enumerate(timers):
            before_turn(index)
            if not timer.samples or sum(timer.samples) < patience:
                timer.sample()
    return timers


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{three_digits(seconds / size)} {unit}"
    return f"{three_digits(seconds * 1e6)} us"


def three_digits(value: float) -> str:
    """Three significant digits or the whole number, and never an exponent for a large one."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
