"""Condense a feature that is spread over a team into a short column with the same bins.

Bin edges depend only on the values at `N_CANDIDATES` quantiles, on those values' neighbours, on the
least value, and on whether there are more distinct values than bins. A *digest* keeps these values.
Each weighs as much as all rows since the one before it, so running weights are the table's own.
"""

from collections.abc import Callable

import numpy as np

from gputree.arrays import Array
from gputree.kernels import Kernels
from gputree.selection import Run, pool, select, weigh_up_to

PIVOTS_PER_FEATURE = 1 << 15


def digests(
    kernels: Kernels,
    X: Array,
    rows: Array,
    weights: Array | None,
    max_bins: int,
    candidate_weights: Callable[[int], np.ndarray],
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each feature's rising values and their int64 weights, the same on every member."""
    space, team = kernels.space, kernels.team
    weights = None if weights is None else space.to_host(weights)

    def sort(feature: int) -> Run:
        column = X[:, feature] if rows.shape[0] == X.shape[0] else X[rows, feature]
        return Run.of(space.to_host(column), weights)

    runs = kernels.map(sort, range(X.shape[1]), rows.shape[0])
    totals = team.sum(np.array([run.weight for run in runs])).tolist()
    wanted = [candidate_weights(total) if total else np.empty(0, np.int64) for total in totals]
    candidates = select(team, runs, wanted, PIVOTS_PER_FEATURE)
    kept = pool(team, [_kept(*each, max_bins) for each in zip(runs, candidates, strict=True)])
    return [
        (values, np.diff(running, prepend=0))
        if len(values)
        else (np.array([np.nan]), np.array([1]))
        for values, running in zip(kept, weigh_up_to(team, runs, kept), strict=True)
    ]


def _kept(run: Run, candidates: np.ndarray, max_bins: int) -> np.ndarray:
    values, candidates = run.values, np.unique(candidates)
    if len(values) == 0:
        return values
    firsts, ends = values.searchsorted(candidates), values.searchsorted(candidates, "right")
    positions = [firsts - 1, firsts, ends, np.array([0])]
    if len(candidates) <= max_bins:  # one distinct value too many shows that there are too many
        positions.append(np.flatnonzero(values[1:] != values[:-1])[:max_bins] + 1)
    return np.unique(values.take(np.concatenate(positions), mode="clip"))
