"""Refuse values on different workers that have become the same float64, as a local fit would.

Only integers from 2**53 on, and times that are as many of their finest steps from their origin,
can merge. Those alone travel, each to the member that its float is hashed to.
"""

from typing import Any

import numpy as np

from gputree.arrays import HOST, Space
from gputree.estimators.placement import locate
from gputree.inputs import encoding, numbers, times
from gputree.inputs.cells import NANOS, Column, Numbers, Times
from gputree.inputs.features import as_table, columns_of
from gputree.inputs.schema import TIME_KINDS, Schema
from gputree.team import Team

EXACT_SECONDS = 2.0**52 / NANOS


def refuse_merges(X: Any, schema: Schema, bounds: np.ndarray, team: Team) -> None:
    """X is the member's own, as the user gave it. `bounds` are the team's ``feature_range_``."""
    limits = np.full(schema.n_features, float(numbers.EXACT_INTEGERS))
    limits[[c.feature for c in schema.codings if c.kind in TIME_KINDS]] = EXACT_SECONDS
    is_large = np.maximum(-bounds[0], bounds[1]) >= limits
    if team.size == 1 or not is_large.any():
        return
    home, X = locate(X)

    def check() -> None:
        for feature, column in enumerate(columns_of(as_table(X, home, True)[0], home, True)):
            if is_large[feature]:
                name = encoding.column_name(schema.names[feature] if schema.names else feature)
                if coding := schema.coding_of.get(feature):
                    _check_times(home, column, coding.kind, coding.origin, name, team)
                else:
                    _check_integers(home, column, name, team)

    home.call(check)


def _check_integers(home: Space, column: Column, name: str, team: Team) -> None:
    values, floats = np.empty(0, object), np.empty(0)
    if isinstance(column, Numbers) and numbers.may_round((cells := home.to_host(column[0])).dtype):
        floats = numbers.to_floats(cells, np.float64, name)
        is_large = np.abs(floats) >= numbers.EXACT_INTEGERS
        values, floats = cells[is_large], floats[is_large]
    floats, values = _regroup(team, floats, values)
    numbers.refuse_merges(values, floats, name)


def _check_times(
    home: Space, column: Column, kind: str, origin: int, name: str, team: Team
) -> None:
    seconds = nanos = np.empty(0, np.int64)
    if isinstance(column, Times):
        seconds, nanos = (home.to_host(part)[~home.to_host(column.missing)] for part in column[1:3])
    step = 1 if any(team.gather(bool((nanos % 1000).any()))) else 1000
    floats = times.to_seconds(HOST, Times(kind, seconds, nanos, nanos < 0), origin)
    is_large = np.abs(floats) >= EXACT_SECONDS * step
    floats, seconds, nanos = _regroup(team, *(each[is_large] for each in (floats, seconds, nanos)))
    times.refuse_merges(HOST, Times(kind, seconds, nanos, nanos < 0), floats, name)


def _regroup(team: Team, floats: np.ndarray, *more: np.ndarray) -> list[np.ndarray]:
    """Deal rows out anew, so that equal `floats` are with one member."""
    owner = floats.view(np.uint64) % 65521 % team.size  # a prime, as low bits are often 0
    parts = [[each[owner == rank] for each in (floats, *more)] for rank in range(team.size)]
    received = [part for part in team.exchange(parts) if len(part[0])] or parts[:1]
    return [np.concatenate(arrays) for arrays in zip(*received, strict=True)]
