"""The CPU's one scan: the best cut of a run of items, be they rows or bins.

The exact gain takes three divisions, so a cheap bound skips most cuts. With ``s`` a cut's left
sum, ``l`` and ``r`` its weights and ``m`` the node's mean, ``gain = (s - l m)^2 (l + r) / (l r)``.
A cut is scored only if ``((s - l m)^2 + slack) / (l r) >= best / (l + r) * MARGIN``.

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
from gputree.kernels.cpu.intrinsics import at, bits_float, float_bits, local_array, prefetch, select
from gputree.kernels.cpu.lanes import LANES, run_lanes
from gputree.kernels.structures import MISSING_ITEM, POSITION_BITS, POSITION_MASK, Search
from gputree.rules import NO_CUT, allowed, beats, gain, int64, keeps_direction

BLOCK = 64
CACHED_CELLS = 1 << 18
"""A node with more statistics than this has them prefetched, one block ahead."""
MAX_BINS = 256
BIN_CELLS = 3 * MAX_BINS
SCRATCH_PER_CHANNEL = BLOCK + 3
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
    """One output's sums live in registers. All greater numbers share a compiled kernel."""
    is_fixed = n_outputs == 1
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
    """One thread's settings and working sums. See `SCRATCH_PER_CHANNEL`."""

    left: Array  # (channels,) int64
    missing: Array  # (channels,) int64
    block: Array  # (channels * BLOCK,) int64, unless the number of channels is compiled in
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
    block = sums[2 * n_channels :]
    if not N_CHANNELS:  # whole vectors should not straddle cache lines
        block = block[-int64(block.ctypes.data >> 3) % LANES :]
    return State(left, missing, block, mean, min_rows, min_weight, l2, direction)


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
    if count < 2 or not _differ(items, 0, count - 1):
        return best, 0, 0
    for channel in range(len(left)):
        left[channel] = state.missing[channel] = 0
    n_missing = 0
    while items[at(count - 1 - n_missing)] >= MISSING_ITEM:
        _add(state.missing, stats, items[at(count - 1 - n_missing)])
        n_missing += 1

    sums, reach = local_array(BLOCK_CELLS, state.block), local_array(BLOCK, state.mean)
    best_below = best_left = 0
    n_cuts = count - max(n_missing, 1)
    for first in range(0, n_cuts, BLOCK):
        size = min(BLOCK, n_cuts - first)
        if not _differ(items, first, first + size):
            for i in range(size):
                _add(left, stats, items[at(first + i)])
            continue
        # The running sums are written out first, so that LLVM vectorises the loop of the bounds.
        _run_sums(left, stats, items, first, size, sums)
        # Numba would compile the callee once more for a bare constant.
        top = _bound_block(state, node, items, first, size, sums, int64(0), reach)
        if n_missing > 0:
            top = _bound_block(state, node, items, first, size, sums, n_missing, reach)
        if top < 0 or bits_float(top | (BLOCK - 1)) < best * node.per_weight:
            continue

        # The likeliest cut comes first, and nearly always leaves no other within reach.
        i = likeliest = ~top & (BLOCK - 1)
        following = 0
        while i < size:
            n_below = first + i + 1
            for missing_left in range(1 + (n_missing > 0)):
                n_left = n_below + missing_left * n_missing
                score = score_cut(state, node, feature, sums[at(i) :], missing_left, n_left, count)
                wins = select(n_below < best_below, not beats(best, score), beats(score, best))
                best = select(wins, score, best)
                best_below = select(wins, n_below, best_below)
                best_left = select(wins, n_left, best_left)
            reach[at(likeliest)] = -np.inf
            i = following
            while i < size and reach[at(i)] < best * node.per_weight:
                i += 1
            following = i + 1
    return best, best_below, best_left


def bins_may_reach(state: State, node: Node, stats: Array, n_bins: int, best: float) -> bool:
    """Whether the bound reaches `best` anywhere in a histogram of ordered bins, for one output.

    It needs no items and no division, and rules most features out in a third of a scan's time.
    """
    sums = local_array(BIN_CELLS, state.left)
    total = weight = count = 0
    for code in range(at(n_bins)):
        cell = code * at(N_CHANNELS)
        total, weight = total + stats[cell], weight + stats[cell + at(1)]
        sums[code], sums[code + at(MAX_BINS)] = total, weight
        if N_CHANNELS > 2:
            count += stats[cell + at(N_CHANNELS - 1)]
            sums[code + at(2 * MAX_BINS)] = count
    for channel in range(N_CHANNELS):
        state.missing[channel] = stats[n_bins * N_CHANNELS + channel]
    bar, n_rows, reaches = best * node.per_weight, node.total[N_CHANNELS - 1], False
    for joins in range(1 + (state.missing[N_CHANNELS - 1] > 0)):
        for code in range(n_bins):
            weight = sums[at(code + MAX_BINS)] + joins * state.missing[1]
            count = (
                sums[at(code + 2 * MAX_BINS)] + joins * state.missing[-1]
                if N_CHANNELS > 2
                else weight
            )
            left, right = _penalised(state, weight), _penalised(state, node.total[1] - weight)
            square = _square(state, sums, code, 0, joins, left, right) + node.slack
            is_allowed = (count >= state.min_rows) & (n_rows - count >= state.min_rows)
            reaches |= is_allowed & (square >= bar * left * right)
    return reaches


def _run_sums(left: Array, stats: Array, items: Array, first: int, size: int, sums: Array) -> None:
    """Add `size` items to `left`, and keep each step in `sums`, channels by `BLOCK`."""
    width = N_CHANNELS or len(left)
    if N_CHANNELS:
        is_far = len(items) * width > CACHED_CELLS and first + 2 * BLOCK <= len(items)
        for i in range(size):
            if is_far:
                prefetch(stats, (items[at(first + BLOCK + i)] & POSITION_MASK) * width)
            _add(left, stats, items[at(first + i)])
            for channel in range(width):
                sums[at(channel * BLOCK + i)] = left[channel]
        return
    for i in range(0, size, LANES):
        remaining = items[at(first + i) : at(first + size)]
        for channel in range(0, width, LANES):
            run_lanes(left, stats, remaining, channel, sums[at(i) :], BLOCK)


def score_cut(
    state: State, node: Node, feature: int, sums: Array, missing_left: int, n_left: int, count: int
) -> float:
    """The exact gain of the cut with the left sums ``sums[::BLOCK]``; `NO_CUT` if not allowed."""
    missing, total, n_outputs = state.missing, node.total, len(state.mean)
    weight_left = n_left
    if WEIGHTED:
        weight_left = sums[at(n_outputs * BLOCK)] + missing_left * missing[n_outputs]
    weight_right = total[n_outputs] - weight_left
    if COUNTED:  # a cut needs a present value on its left
        n_present = sums[at((len(missing) - 1) * BLOCK)]
        n_left = (n_present > 0) * (n_present + missing_left * missing[-1])
        count = total[len(missing) - 1]
    is_allowed = allowed(
        n_left, count - n_left, weight_left, weight_right, state.min_rows, node.min_weight
    )
    weights = _penalised(state, weight_left), _penalised(state, weight_right)
    score = 0.0
    for k in range(n_outputs):
        sum_left = sums[at(k * BLOCK)] + missing_left * missing[k]
        sides = sum_left, total[k] - sum_left
        if N_OUTPUTS != 1 and sum_left | total[k] == 0:  # a class that the node lacks
            continue
        if not LOGARITHMIC:
            score += gain(*weights, *sides)
        elif total[k] > 0:
            score += log_gain(weight_left, weight_right, *sides)
        if POISSON:
            is_allowed &= keeps_counts(*sides)
        if MONOTONIC:
            is_allowed &= keeps_direction(state.direction[feature], *weights, *sides)
    return select(is_allowed, score, NO_CUT)


def _bound_block(
    state: State,
    node: Node,
    items: Array,
    first: int,
    size: int,
    sums: Array,
    n_joined: int,
    reach: Array,
) -> int:
    """Write each cut's bound into `reach`; or raise it, if `n_joined` missing items go left.

    Returns the bits of the greatest, whose last ones are replaced by its index, inverted.
    """
    # With many outputs, only a loop over one output at a time is vectorised.
    n_outputs, top = len(state.mean), -1
    squares = local_array(BLOCK, state.mean)
    if N_OUTPUTS != 1:
        for i in range(size):
            squares[at(i)] = 0.0
        for k in range(1, n_outputs):
            for i in range(size):
                left, right = _weights(state, node, sums, i, first, n_joined)
                squares[at(i)] += _square(state, sums, i, k, n_joined, left, right)
    for i in range(size):
        left, right = _weights(state, node, sums, i, first, n_joined)
        total = _square(state, sums, i, 0, n_joined, left, right)
        total += (0.0 if LOGARITHMIC else node.slack) + (squares[at(i)] if N_OUTPUTS != 1 else -0.0)
        is_cut = _differ(items, first + i, first + i + 1) & (left * right > 0)
        bound = select(is_cut, total / (left * right), -np.inf)
        if n_joined > 0:
            bound = select(bound > reach[at(i)], bound, reach[at(i)])
        reach[at(i)] = bound
        top = max(top, (float_bits(bound) | (BLOCK - 1)) ^ i)
    return top


def _weights(
    state: State, node: Node, sums: Array, i: int, first: int, n_joined: int
) -> tuple[float, float]:
    """Of both children of the cut ``sums[i::BLOCK]``."""
    n_outputs, weight = len(state.mean), first + i + 1 + n_joined
    if WEIGHTED:
        weight = sums[at(i + n_outputs * BLOCK)] + (n_joined > 0) * state.missing[n_outputs]
    return _penalised(state, weight), _penalised(state, node.total[n_outputs] - weight)


def _square(
    state: State, sums: Array, i: int, k: int, n_joined: int, left: float, right: float
) -> float:
    """Output `k`'s term in the bound of that cut."""
    mean = state.mean[k]
    excess = (sums[at(i + k * BLOCK)] + (n_joined > 0) * state.missing[k]) - left * mean
    if not LOGARITHMIC:
        return excess * excess
    per_mean, size = select(mean > 0, 1.0 / mean, 0.0), abs(excess) + ERROR
    shortfall = size * per_mean / select(excess < 0, left, right)
    shortfall = select(size < 2 * ERROR, 1.0, shortfall)  # the sign is not certain
    return size * size * per_mean * (0.5 + 0.5 * min(shortfall, 1.0))


def _penalised(state: State, weight: int) -> float:
    return weight + state.l2 if COUNTED else float(weight)


def _differ(items: Array, one: int, other: int) -> bool:
    return (items[at(one)] ^ items[at(other)]) >> POSITION_BITS != 0


def _add(sums: Array, stats: Array, item: int) -> None:
    width = N_CHANNELS or len(sums)
    first = (item & POSITION_MASK) * width
    for channel in range(width):
        sums[channel] += stats[at(first + channel)]
