"""The client's part in a fit: start a member on each worker that holds rows, and follow them."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any
from uuid import uuid4

from distributed import Client

from gputree.dask import member
from gputree.dask.shares import Table
from gputree.dask.watching import Watch, pause, release, results_of
from gputree.estimators.boosting_base import Boosting
from gputree.team import TeamBroken

CAUSE_SECONDS = 10.0
"""A member that has lost another cannot tell why. The cause gets this long to show."""
SURVIVOR_SECONDS = 2.0
"""After a loss, the time that a survivor gets to hand in the latest rounds."""


def run_members(client: Client, model: Boosting, tables: list[Table]) -> Generator[Any, None, None]:
    """Yields the `Start`, then each `Round`. `tables` are for training, then any for validation.

    Closing the generator ends the members.
    """
    fit = Supervisor(client, tables)
    try:
        fit.submit(model)
        yield from fit.follow()
    finally:
        release([*fit.members, fit.news] if fit.news else fit.members)


class Supervisor:
    def __init__(self, client: Client, tables: list[Table]) -> None:
        self.client, self.tables, self.name = client, tables, f"gputree-{uuid4().hex}"
        self.deals = [tables[0].deal()]
        self.addresses = list(self.deals[0])
        self.deals += [table.deal(self.addresses) for table in tables[1:]]
        self.watch = Watch(client, self.addresses)
        self.members: list[Any] = []
        self.outcomes: dict[int, member.Outcome] = {}
        self.news: Any = None  # the pending call for the log from `n_read` on
        self.n_read = 0

    def submit(self, model: Boosting) -> None:
        for rank, address in enumerate(self.addresses):
            own = [deal[address] for deal in self.deals]
            shares = [table.share(spans) for table, spans in zip(self.tables, own, strict=True)]
            self.members.append(self._call(member.boost, rank, self.addresses, model, shares, own))

    def follow(self) -> Iterator[Any]:
        try:
            self._begin()
            yield from self._stream()
        except TeamBroken:
            if not self.outcomes:
                pause(self.members, SURVIVOR_SECONDS)
            with suppress(TeamBroken):
                self._collect([future.status == "finished" for future in self.members])
            yield from self._rest()
            raise
        yield from self._rest()

    def _call(self, function: Callable[..., Any], rank: int, *args: Any) -> Any:
        where = {"workers": [self.addresses[rank]], "pure": False, "priority": 1 << 30}
        return self.client.submit(function, (self.name, rank), *args, **where)

    def _begin(self) -> None:
        """Let the members connect, once all of them listen."""
        ranks = waiting = list(range(len(self.members)))
        while waiting:
            self.watch.tick(self.members, 0.01)
            self._collect([future.done() for future in self.members])
            found = self.watch.gather([self._call(member.is_listening, rank) for rank in waiting])
            waiting = [rank for rank, is_there in zip(waiting, found, strict=True) if not is_there]
            for outcome in self.outcomes.values():
                raise TeamBroken(f"A worker gave up before the fit began: {outcome.error}")
        self.watch.gather([self._call(member.begin, rank) for rank in ranks])
        self.watch.allows_pause = True

    def _stream(self) -> Iterator[Any]:
        """The first member's log as it grows, until all members have ended."""
        deadline, errors = math.inf, []
        while len(self.outcomes) < len(self.members) and time.monotonic() < deadline:
            self.watch.tick([f for rank, f in enumerate(self.members) if rank not in self.outcomes])
            self._collect([future.done() for future in self.members])
            if errors := [outcome.error for outcome in self.outcomes.values() if outcome.error]:
                deadline = min(deadline, time.monotonic() + CAUSE_SECONDS)
            if self.news and self.news.done():
                if (entries := results_of([self.news])[0]) is None:
                    raise TeamBroken(f"Worker {self.addresses[0]} was restarted during the fit.")
                self.n_read, self.news = self.n_read + len(entries), None
                yield from entries
            if not self.news and not self.outcomes:
                self.news = self._call(member.read_log, 0, self.n_read)
        if errors:
            raise errors[0]

    def _collect(self, has_ended: list[bool]) -> None:
        """Fetch new outcomes. An error other than a lost member is the cause, and is raised."""
        for rank, future in enumerate(self.members):
            if has_ended[rank] and rank not in self.outcomes:
                outcome = self.outcomes[rank] = results_of([future])[0]
                if outcome.error and not isinstance(outcome.error, TeamBroken):
                    raise outcome.error

    def _rest(self) -> list[Any]:
        logs = [outcome.log for outcome in self.outcomes.values()]
        return max(logs, key=len)[self.n_read :] if logs else []
