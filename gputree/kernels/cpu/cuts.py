"""The CPU's one scan: the best cut of a run of items, be they rows or bins.

The exact gain takes three divisions, so a cheap bound skips most cuts. With ``s`` a cut's left
sum, ``l`` and ``r`` its weights and ``m`` the node's mean, ``gain = (s - l m)^2 (l + r) / (l r)``.
A cut is scored only if ``(s - l m)^2 + slack >= best / (l + r) * MARGIN * l * r``.

That skips no winner and no tie. With ``S`` the node's sum, rounding moves ``x = s - l m``, here or
inside `rules.gain`, by less than ``e = 2^-48 |S|`` and a relative error. And
``(x + e)^2 <= (1 + 2^-20) x^2 + (1 + 2^20) e^2``, which `MARGIN` and ``slack = SLACK * S^2`` cover
twice over, leaving room for every relative error.

For `criteria.log_gain`, let ``x = |s - l m| + ERROR``, which covers the rounding of sums under
2^62. If the child whose mean is below ``m`` falls short of it by the share ``d``, the series of the
logarithm gives ``gain <= x^2 / (2 m) (l + r) / (l r) (1 + d)``: chi-square, and a remainder.
"""

from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import Array
from gputree.criteria import Criterion, keeps_counts, log_gain
from gputree.kernels.cpu.intrinsics import at, local_array, select
from gputree.kernels.cpu.lanes import LANES
from gputree.kernels.interface import MISSING_ITEM, POSITION_BITS, POSITION_MASK, Search
from gputree.rules import NO_CUT, allowed, beats, gain, keeps_direction

BLOCK = 64
MAX_FIXED_CHANNELS = 12
"""Up to here each number of channels is compiled for, and its sums live in registers."""
ERROR = 2.0**14
SLACK = 2.0**-75
MARGIN = 1 - 2.0**-19

# Specialised by `scan_constants`.
N_OUTPUTS = 0  # 0: any number
N_CHANNELS = 0
SUM_CELLS = 0
BLOCK_CELLS = 0
WEIGHTED = False
COUNTED = False
MONOTONIC = False
LOGARITHMIC = False
POISSON = False


def scan_constants(n_outputs: int, n_channels: int, search: Search) -> dict[str, Any]:
    is_fixed = n_channels <= MAX_FIXED_CHANNELS
    return {
        "N_OUTPUTS": is_fixed * n_outputs,
        "N_CHANNELS": is_fixed * n_channels,
        "SUM_CELLS": is_fixed * n_channels * 2,
        "BLOCK_CELLS": is_fixed * n_channels * BLOCK,
        "WEIGHTED": n_channels > n_outputs,
        "COUNTED": search.counted,
        "MONOTONIC": search.direction is not None,
        "LOGARITHMIC": search.criterion is not Criterion.SQUARES,
        "POISSON": search.criterion is Criterion.POISSON,
    }


def scan_settings(n_outputs: int, n_channels: int, search: Search) -> tuple[Any, ...]:
    """What `scan_state` takes from a level's `Search`."""
    direction = _NO_DIRECTION if search.direction is None else search.direction
    return n_outputs, n_channels, search.min_rows, search.min_weight, search.l2, direction


_NO_DIRECTION = np.empty(0, np.int8)


class State(NamedTuple):
    """One thread's settings and working sums. `Threaded.scratch` needs three per channel."""

    left: Array  # (channels,) int64
    missing: Array  # (channels,) int64
    mean: Array  # (outputs,) float64
    min_rows: int
    min_weight: float
    l2: float
    direction: Array


class Node(NamedTuple):
    total: Array  # a row of `Summary.totals`
    min_weight: float  # in steps
    per_weight: float
    slack: float


def scan_state(settings: tuple[Any, ...], sums: Array, means: Array) -> State:
    """The caller makes `sums` (`SUM_CELLS`) and `means` (`N_OUTPUTS`) with `local_array`."""
    n_outputs, n_channels, min_rows, min_weight, l2, direction = settings
    n_outputs, n_channels = N_OUTPUTS or n_outputs, N_CHANNELS or n_channels
    left, missing = sums[:n_channels], sums[n_channels : 2 * n_channels]
    mean = means[len(means) - n_outputs :]  # the two may share their memory
    return State(left, missing, mean, min_rows, min_weight, l2, direction)


def open_node(state: State, total: Array, weight_unit: float) -> Node:
    weight = _penalised(state, total[len(state.mean)]) + _penalised(state, 0)
    slack = 0.0
    for k in range(len(state.mean)):
        state.mean[k] = total[k] / weight
        slack += SLACK * total[k] * total[k]
    return Node(total, state.min_weight / weight_unit, MARGIN / weight, slack)


def scan_items(
    state: State, node: Node, feature: int, items: Array, stats: Array, best: float
) -> tuple[float, int, int]:
    """The first cut with the greatest gain, if it beats `best`: (gain, n_below, n_left).

    Otherwise `best` and zeros. `stats` are flat.
    """
    count, left = len(items), state.left
    for channel in range(len(left)):
        left[channel] = state.missing[channel] = 0
    n_missing = 0
    while n_missing < count and items[at(count - 1 - n_missing)] >= MISSING_ITEM:
        _add(state.missing, stats, items[at(count - 1 - n_missing)])
        n_missing += 1

    best_below = best_left = n_below = 0
    n_cuts = count - max(n_missing, 1)
    while n_below < n_cuts:
        stop = n_cuts
        if N_CHANNELS and n_cuts - n_below >= LANES:
            stop = n_below + min(BLOCK, (n_cuts - n_below) & -LANES)
            if _skip_block(state, node, items, stats, n_below, stop, n_missing, best):
                n_below = stop
        while n_below < stop:
            _add(left, stats, items[at(n_below)])
            n_below += 1
            promising = _may_reach(state, node, left, 0, 1, n_below, 0, best)
            if n_missing > 0:
                promising |= _may_reach(state, node, left, 0, 1, n_below, n_missing, best)
            if promising & _is_cut(items, n_below):
                for missing_left in range(1 + (n_missing > 0)):
                    n_left = n_below + missing_left * n_missing
                    score = _score(state, node, feature, missing_left, n_left, count)
                    wins = beats(score, best)
                    best = select(wins, score, best)
                    best_below = select(wins, n_below, best_below)
                    best_left = select(wins, n_left, best_left)
    return best, best_below, best_left


def _score(
    state: State, node: Node, feature: int, missing_left: int, n_left: int, count: int
) -> float:
    """The exact gain of one cut, or `NO_CUT` if it is not allowed."""
    left, missing, total, n_outputs = state.left, state.missing, node.total, len(state.mean)
    weight_left = left[n_outputs] + missing_left * missing[n_outputs] if WEIGHTED else n_left
    weight_right = total[n_outputs] - weight_left
    if COUNTED:  # a cut needs a present value on its left
        n_left = (left[-1] > 0) * (left[-1] + missing_left * missing[-1])
        count = total[len(left) - 1]
    is_allowed = allowed(
        n_left, count - n_left, weight_left, weight_right, state.min_rows, node.min_weight
    )
    weights = _penalised(state, weight_left), _penalised(state, weight_right)
    score = 0.0
    for k in range(n_outputs):
        sum_left = left[k] + missing_left * missing[k]
        sums = sum_left, total[k] - sum_left
        if not LOGARITHMIC:
            score += gain(*weights, *sums)
        elif total[k] > 0:
            score += log_gain(weight_left, weight_right, *sums)
        if POISSON:
            is_allowed &= keeps_counts(*sums)
        if MONOTONIC:
            is_allowed &= keeps_direction(state.direction[feature], *weights, *sums)
    return select(is_allowed, score, NO_CUT)


def _skip_block(
    state: State,
    node: Node,
    items: Array,
    stats: Array,
    first: int,
    stop: int,
    n_missing: int,
    best: float,
) -> bool:
    """If no cut within ``items[first : stop + 1]`` may reach `best`, move `state.left` past them.

    The running sums are written out first, so that LLVM vectorises the loop that tests them.
    """
    left = state.left
    sums, running = local_array(BLOCK_CELLS, left), local_array(N_CHANNELS, left)
    for channel in range(len(left)):
        running[channel] = left[channel]
    for i in range(stop - first):
        _add(running, stats, items[at(first + i)])
        for channel in range(len(left)):
            sums[channel * BLOCK + i] = running[channel]
    promising = False
    for missing_left in range(1 + (n_missing > 0)):
        for i in range(stop - first):
            n_below, n_joined = first + i + 1, missing_left * n_missing
            reaches = _may_reach(state, node, sums, i, BLOCK, n_below, n_joined, best)
            promising |= reaches & _is_cut(items, n_below)
    if not promising:
        for channel in range(len(left)):
            left[channel] = running[channel]
    return not promising


def _may_reach(
    state: State,
    node: Node,
    sums: Array,
    first: int,
    stride: int,
    n_below: int,
    n_joined: int,
    best: float,
) -> bool:
    """The bound, for the left sums ``sums[first::stride]`` and `n_joined` missing items."""
    n_outputs, joins = len(state.mean), n_joined > 0
    weight = n_below + n_joined
    if WEIGHTED:
        weight = sums[at(first + n_outputs * stride)] + joins * state.missing[n_outputs]
    left, right = _penalised(state, weight), _penalised(state, node.total[n_outputs] - weight)
    squares = 0.0 if LOGARITHMIC else node.slack
    for k in range(n_outputs):
        excess = (sums[at(first + k * stride)] + joins * state.missing[k]) - left * state.mean[k]
        if LOGARITHMIC:
            per_mean = select(state.mean[k] > 0, 1.0 / state.mean[k], 0.0)
            size = abs(excess) + ERROR
            shortfall = size * per_mean * select(excess < 0, 1.0 / left, 1.0 / right)
            shortfall = select(size < 2 * ERROR, 1.0, shortfall)  # the sign is not certain
            squares += size * size * per_mean * (0.5 + 0.5 * min(shortfall, 1.0))
        else:
            squares += excess * excess
    return squares >= best * node.per_weight * left * right


def _penalised(state: State, weight: int) -> float:
    return weight + state.l2 if COUNTED else float(weight)


def _is_cut(items: Array, n_below: int) -> bool:
    return (items[at(n_below - 1)] ^ items[at(n_below)]) >> POSITION_BITS != 0


def _add(sums: Array, stats: Array, item: int) -> None:
    first = (item & POSITION_MASK) * len(sums)
    for channel in range(len(sums)):
        sums[channel] += stats[at(first + channel)]
