"""Wait for tasks from the client, without waiting for ever on a worker that is gone."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, KilledWorker

from gputree.team import TeamBroken

Until = Callable[[Iterable[bool]], bool]

TICK_SECONDS = 0.5
SILENCE_SECONDS = 45.0
"""A worker that sends no heartbeat for this long is lost. Dask itself waits five minutes."""


class Watch:
    """Watches the workers at `addresses`. Without any, it only asks that the cluster has one."""

    def __init__(self, client: Client, addresses: Sequence[str] = ()) -> None:
        self.client, self.addresses = client, addresses
        self.allows_pause = False
        """Dask starts no task on a worker that is short of memory, but lets running ones go on."""
        self._checked, self._clock = time.monotonic(), 0.0
        self._signs: dict[str, tuple[object, float]] = {}

    def gather(self, futures: list[Any]) -> list[Any]:
        """The results. The futures are released, whatever happens."""
        try:
            while pending := [future for future in futures if not future.done()]:
                self.tick(pending, until=all)
            return results_of(futures)
        finally:
            release(futures)

    def tick(self, futures: list[Any], seconds: float = TICK_SECONDS, until: Until = any) -> None:
        """Wait a moment for `futures`. Raises `TeamBroken` if a worker is lost."""
        pause(futures, seconds, until)
        if all(future.status == "finished" for future in futures):
            return
        workers, now = self.client.scheduler_info(n_workers=-1).get("workers", {}), time.monotonic()
        # Time that this process spent suspended says nothing about the others.
        self._clock += min(now - self._checked, 4 * TICK_SECONDS)
        self._checked = now
        if self._is_stuck("any", now if workers else None):
            raise TeamBroken(f"The cluster has had no worker for {SILENCE_SECONDS:g} seconds.")
        for address in self.addresses:
            if (worker := workers.get(address)) is None:
                raise TeamBroken(f"Worker {address} died or left the cluster during the fit.")
            is_paused = worker["status"] == "paused" and not self.allows_pause
            if self._is_stuck(address, None if is_paused else worker["last_seen"]):
                state = "paused for lack of memory" if is_paused else "silent"
                raise TeamBroken(f"Worker {address} was {state} for {SILENCE_SECONDS:g} seconds.")

    def _is_stuck(self, name: str, sign_of_life: object) -> bool:
        if name not in self._signs or self._signs[name][0] != sign_of_life:
            self._signs[name] = sign_of_life, self._clock
        return self._clock - self._signs[name][1] > SILENCE_SECONDS


def pause(futures: list[Any], seconds: float, until: Until = any) -> None:
    """Dask's `wait` would leave a waiter behind at each timeout, for as long as the fit runs."""
    end = time.monotonic() + seconds
    while not until(future.done() for future in futures) and time.monotonic() < end:
        time.sleep(0.01)


def release(futures: list[Any]) -> None:
    """Left to itself, an error's traceback would keep them alive, and their data on the workers."""
    for future in futures:
        future.release()


def results_of(futures: list[Any]) -> list[Any]:
    """Of tasks that have ended. A task's own error is raised as it is."""
    client = futures[0].client
    try:
        return client.sync(client.gather, futures, callback_timeout=SILENCE_SECONDS)
    except TimeoutError:
        raise TeamBroken(f"A worker was silent for {SILENCE_SECONDS:g} seconds.") from None
    except (CancelledError, KilledWorker) as error:
        raise TeamBroken(f"A worker or the rows that it held were lost ({error!r}).") from None
