"""Exact quantiles of values that are spread over a team, from a few rounds of summed weights.

Each member sorts its own values. For each quantile it keeps the range of them that could still be
the answer, and offers evenly spaced *pivots* from that range. The weight up to each pivot is summed
over the team, which puts the answer between two neighbouring pivots::

    pivot            2      5      9     14        wanted: a weight of 50
    weight up to it  11     37     64    80        the answer is 9, or lies in (5, 9)

A round that offers k pivots per range makes every member's range k times shorter.
"""

from typing import NamedTuple

import numpy as np

from gputree.team import Team

LEAST_PIVOTS = 4
"""Per range and member."""


class Run(NamedTuple):
    """One member's share of some weighted values, on the host."""

    values: np.ndarray  # rising, without NaN
    running: np.ndarray | None  # (values + 1,) int64 running weight from 0; None if each weighs 1

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "Run":
        """Sort `values`, and drop those that are NaN."""
        if weights is None:
            values, running = np.sort(values), None
        else:
            order = values.argsort()
            values, running = values[order], np.append(0, weights[order].cumsum())
        size = values.searchsorted(values.dtype.type(np.nan))
        return cls(values[:size], None if running is None else running[: size + 1])

    @property
    def weight(self) -> int:
        return len(self.values) if self.running is None else int(self.running[-1])

    def weight_up_to(self, bounds: np.ndarray) -> np.ndarray:
        ends = self.values.searchsorted(bounds, "right")
        return ends if self.running is None else self.running[ends]


def pool(team: Team, offers: list[np.ndarray]) -> list[np.ndarray]:
    """For each entry of `offers`, the distinct values of all members, rising."""
    gathered = team.gather((np.concatenate(offers), np.cumsum([len(own) for own in offers[:-1]])))
    by_member = [np.split(values, cuts.astype(np.intp)) for values, cuts in gathered]
    return [np.unique(np.concatenate(parts)) for parts in zip(*by_member, strict=True)]


def weigh_up_to(team: Team, runs: list[Run], bounds: list[np.ndarray]) -> list[np.ndarray]:
    """For each run, the whole team's weight up to each of its `bounds`."""
    own = [run.weight_up_to(values) for run, values in zip(runs, bounds, strict=True)]
    return np.split(team.sum(np.concatenate(own)), np.cumsum([len(each) for each in own])[:-1])


def select(
    team: Team, runs: list[Run], wanted: list[np.ndarray], n_pivots: int
) -> list[np.ndarray]:
    """For each run, the team's least values that have the `wanted` weights up to them.

    Those are between 1 and the run's total. The team offers about `n_pivots` per run and round.
    """
    searches = [_Search(run, weights) for run, weights in zip(runs, wanted, strict=True)]
    remaining = searches
    while True:
        pivots = pool(team, [search.offer(n_pivots // team.size) for search in remaining])
        remaining = [search for search, some in zip(remaining, pivots, strict=True) if len(some)]
        if not remaining:
            return [search.found for search in searches]
        pivots = [some for some in pivots if len(some)]
        weights = weigh_up_to(team, [search.run for search in remaining], pivots)
        for search, *evidence in zip(remaining, pivots, weights, strict=True):
            search.narrow(*evidence)


class _Search:
    """Each answer is `found`, or is among some member's values from `low` to before `high`."""

    def __init__(self, run: Run, wanted: np.ndarray) -> None:
        self.run, self.wanted = run, wanted
        self.low, self.high = np.zeros(len(wanted), np.intp), np.full(len(wanted), len(run.values))
        self.found = np.full(len(wanted), np.inf, run.values.dtype)

    def offer(self, n_pivots: int) -> np.ndarray:
        is_open = self.low < self.high
        low, first = np.unique(self.low[is_open], return_index=True)  # quantiles share ranges
        size = self.high[is_open][first] - low
        each = max(LEAST_PIVOTS, n_pivots // max(len(low), 1))
        steps = size[:, None] * np.arange(1, 2 * each, 2) // (2 * each)
        return self.run.values[np.unique(low[:, None] + steps)]

    def narrow(self, pivots: np.ndarray, weights: np.ndarray) -> None:
        values, reached = self.run.values, weights.searchsorted(self.wanted)
        above, below = pivots[np.minimum(reached, len(pivots) - 1)], pivots[reached - 1]
        self.found = np.where(reached < len(pivots), np.minimum(self.found, above), self.found)
        high = np.where(reached < len(pivots), values.searchsorted(above), len(values))
        low = np.where(reached > 0, values.searchsorted(below, "right"), 0)
        self.low, self.high = np.maximum(self.low, low), np.minimum(self.high, high)
