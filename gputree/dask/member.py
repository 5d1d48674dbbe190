"""One worker's part in a fit: a task that lasts as long as it, and the client's calls on that."""

import re
from copy import copy
from itertools import accumulate
from queue import SimpleQueue
from typing import Any, NamedTuple

from distributed import get_worker, secede

from gputree.dask.comms import WorkerTeam
from gputree.dask.merges import refuse_merges
from gputree.dask.shares import Share, join
from gputree.estimators.base import Training
from gputree.estimators.boosting_base import Boosting
from gputree.team import TeamBroken

Seat = tuple[str, int]
"""The fit's name and the member's rank."""


class Outcome(NamedTuple):
    log: list[Any]  # the `Start`, then each `Round`; all members have the same
    error: Exception | None


class Desk:
    """Where the client's short tasks find a member's long one."""

    def __init__(self) -> None:
        self.log: list[Any] = []
        self.go: SimpleQueue[None] = SimpleQueue()
        self.has_begun = False


DESKS: dict[Seat, Desk] = {}


def boost(
    seat: Seat,
    addresses: list[str],
    model: Boosting,
    shares: list[Share],
    spans: list[list[range]],
) -> Outcome:
    """`shares` are this member's training rows, then any for validation; `spans` number them.

    Expected errors are returned: Dask would log a raised one together with the task's rows.
    """
    secede()  # a member that held a thread while it waited could block another fit's, for ever
    worker, model, desk = get_worker(), copy(model), Desk()
    model.n_jobs = model.n_jobs or worker.state.nthreads
    team = WorkerTeam(worker, seat[0], addresses, seat[1])
    firsts = accumulate(map(len, spans[0]), initial=0)
    team.blocks = [(span.start, first) for span, first in zip(spans[0], firsts, strict=False)]
    try:
        with team.listening():
            DESKS[seat] = desk
            team.wait_for(desk.go.get)
            team.meet()
            _fit(team, model, shares, desk.log)
    except TeamBroken as error:
        return Outcome(desk.log, error.with_traceback(None))
    except (ValueError, TypeError) as error:
        return Outcome([], _for_the_user(error, spans, worker.address))
    finally:
        DESKS.pop(seat, None)
    return Outcome(desk.log if team.rank == 0 else [], None)


def is_listening(seat: Seat) -> bool:
    return seat in DESKS


def begin(seat: Seat) -> None:
    if desk := DESKS.get(seat):
        desk.has_begun = True
        desk.go.put(None)


def read_log(seat: Seat, first: int) -> list[Any] | None:
    """None if the member has started anew, as it does on a worker that is back at its address."""
    desk = DESKS.get(seat)
    return [] if desk is None else desk.log[first:] if desk.has_begun else None


def _fit(team: WorkerTeam, model: Boosting, shares: list[Share], log: list[Any]) -> None:
    own = [join(part) for part in shares[0]]
    held_out = map(join, shares[1], own) if shares[1:] else (None, None, None)

    def train(training: Training) -> None:
        attributes = training.attributes()
        refuse_merges(own[0], training.schema, attributes["feature_range_"], team)
        start, rounds = model._start(training, *held_out)
        log.append(start._replace(attributes=start.attributes | attributes))
        for finished in rounds:
            log.append(finished)
            team.check_wanted()

    model._with_training(train, own[0], own[1], own[2], team)


def _for_the_user(error: Exception, spans: list[list[range]], address: str) -> Exception:
    """The error of a local fit, with the row that it names counted in the whole table."""
    own = spans[-1 if str(error).startswith("In the validation data") else 0]

    def in_table(found: re.Match[str]) -> str:
        row = int(found[0])
        for span in own:
            if row < len(span):
                return str(span[row])
            row -= len(span)
        return found[0]

    if len(error.args) == 1:
        error.args = (
            re.sub(r"(?<= in row )\d+(?=(, but|, column \d+:|:) )", in_table, str(error)),
        )
    error.add_note(f"Raised on worker {address}.")
    return error.with_traceback(None)
