"""The best cut of a node of few rows, without sorting them.

Most nodes of a deep tree are tiny, and a scan of three items is all overhead. Here each lane of a
vector stands for the cut just above one row, and every row adds itself to the lanes that it is
left of::

    row  key  excess     lane of key   7    2    5
     0    7    +3                     +3    .    .
     1    2    -1                     -1   -1   -1
     2    5    -2                     -2    .   -2

That gives all gains roughly, in float32. Those within the error of the greatest are scored exactly.

No winner and no tie is lost. Let weights total 1, let a cut have the weights ``l`` and ``r`` and
the excess ``x`` over the mean, and let ``q = |x| / sqrt(l r)``, whose square is the gain. With
``e = (rows + outputs + 8) 2^-23``, ``x`` is off by less than ``e A``, where ``A`` sums the sizes of
all its terms, and ``l`` and ``r`` by less than ``e``. Both are at least ``w``, the lightest row's
weight. So ``q`` is off by less than ``e A sqrt(2 / w) + q e / w``; twice that is allowed for.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.cuts import BLOCK, BLOCK_CELLS, WEIGHTED, Node, State, score_cut
from gputree.kernels.cpu.intrinsics import at, local_array, select
from gputree.kernels.cpu.threads import CACHE_LINE
from gputree.kernels.cpu.vectors import (
    WIDTH,
    blend,
    count_bits,
    greatest_lane,
    lane_numbers,
    load,
    lowest_bit,
    mask_bits,
    spread,
    store,
)
from gputree.kernels.structures import MISSING_CODE
from gputree.rules import HALF_BUDGET, NO_CUT, beats, int64

MAX_ROWS = 64
"""A set of rows is the bits of one int64."""
EPSILON = 2.0**-23
MOST_WEIGHT_ERROR = 2.0**-4

write_keys: Any = None  # specialised by `task_kernel`
"""Writes a feature's code for each row of a node, or returns False if they are all the same."""


class Room(NamedTuple):
    """Scratch. Each thread has a row of each array."""

    keys: Array  # int32: the features that may vary, then their codes by rows, as in an item
    rough: Array  # float32, slots by the two sides of missing values by rows: ``q`` squared
    terms: Array  # float32: the rows' weights, then each output's excess, `MAX_ROWS` apart


def make_room(n_threads: int, n_slots: int, n_outputs: int) -> tuple[Array, ...]:
    def rows(count: int, dtype: Any) -> Array:
        return np.zeros((n_threads, count * MAX_ROWS + 4 * CACHE_LINE), dtype)

    return (
        rows(2 * n_slots, np.int32),
        rows(2 * n_slots, np.float32),
        rows(n_outputs + 1, np.float32),
    )


def weigh_rows(
    state: State, node: Node, stats: Array, start: int, count: int, terms: Array
) -> tuple[int, float, float]:
    """Fill `Room.terms`, leaving out the classes that the node lacks.

    Returns the number of outputs left, and the relative and absolute errors of ``q``. There are
    no outputs if the weights differ too much, the least weight may bind, or a scan is quicker.
    """
    n_outputs, width = len(state.mean), len(state.left)
    per_weight, lightest = 1.0 / node.total[n_outputs], np.inf
    n_kept, size = 0, 0.0
    for k in range(n_outputs):
        own = 0.0
        for i in range(count):
            cell = (start + i) * width
            weight = float(stats[at(cell + n_outputs)]) if WEIGHTED else 1.0
            value = float(stats[at(cell + k)])
            terms[at(i)] = weight * per_weight
            terms[at((n_kept + 1) * MAX_ROWS + i)] = (value - weight * state.mean[k]) / HALF_BUDGET
            own += abs(value)
            lightest = select(weight < lightest, weight, lightest)
        n_kept += own > 0
        size += own
    error, per_lightest = (count + n_outputs + 8) * EPSILON, node.total[n_outputs] / lightest
    relative = error * per_lightest
    absolute = error * (2 * size / HALF_BUDGET) * math.sqrt(2 * per_lightest)
    is_safe = (relative < MOST_WEIGHT_ERROR) & (lightest >= node.min_weight)
    is_quicker = n_kept * count <= WIDTH * (n_outputs + 4)
    return n_kept * (is_safe & is_quicker), relative, absolute


def scan_rows(
    state: State,
    node: Node,
    columns: tuple[Array, ...],
    features: Array,
    stats: Array,
    start: int,
    count: int,
    room: Room,
    weighed: tuple[int, float, float],
) -> tuple[float, int, int, int, int]:
    """One node's entry in `Cuts`, and the greatest key on the left. `weighed` is `weigh_rows`."""
    n_outputs, relative, absolute = weighed
    stride, n_varied = (count + WIDTH - 1) & -WIDTH, 0
    varied, keys = room.keys[: len(features)], room.keys[at((len(features) | (WIDTH - 1)) + 1) :]
    for feature in features:
        varied[at(n_varied)] = feature
        n_varied += write_keys(columns, feature, start, count, keys[at(n_varied * stride) :])

    everyone, tops, n_sides = ~(-2 << (count - 1)), spread(-1.0), 1
    for slot in range(n_varied):
        own, rough = keys[at(slot * stride) :], room.rough[at(2 * slot * stride) :]
        for missing_left in range(1 + (_above(own, count, MISSING_CODE - 1) & everyone != 0)):
            n_sides = max(n_sides, missing_left + 1)
            for first in range(0, count, WIDTH):
                gains = _rough_gains(state, own, first, count, missing_left, room.terms, n_outputs)
                store(rough, first + stride, spread(-1.0))
                store(rough, first + missing_left * stride, gains)
                tops = blend(gains > tops, gains, tops)
    top = max(0.0, float(greatest_lane(tops)))
    least = max(0.0, math.sqrt(top) * (1 - 4 * relative) - 4 * absolute) ** 2

    best, best_slot, best_order, best_left, best_missing = NO_CUT, 0, 0, 0, 0
    for candidates in range(n_varied * n_sides):
        slot, missing_left = candidates >> (n_sides - 1), candidates & (n_sides - 1)
        own, rough = keys[at(slot * stride) :], room.rough[at((2 * slot + missing_left) * stride) :]
        listed = mask_bits(load(rough, 0) >= least)
        for first in range(WIDTH, count, WIDTH):
            listed |= mask_bits(load(rough, first) >= least) << first
        while listed:
            key = int64(own[at(lowest_bit(listed))])
            below = ~_above(own, count, key) & everyone
            listed &= ~(below & _above(own, count, key - 1))
            missing = _above(own, count, MISSING_CODE - 1) & everyone if missing_left else 0
            left, order, score = below | missing, 2 * key + missing_left, best
            if left != best_left and left != everyone ^ best_left:
                score = _score_rows(state, node, stats, start, count, left)
            if beats(score, best) | ((score == best) & (slot == best_slot) & (order < best_order)):
                best, best_slot, best_order = score, slot, order
                best_left, best_missing = left, missing
    n_below = count_bits(best_left ^ best_missing)
    return best, varied[at(best_slot)], n_below, count_bits(best_left), best_order >> 1


def scan_pair(
    state: State,
    node: Node,
    columns: tuple[Array, ...],
    features: Array,
    stats: Array,
    start: int,
    keys: Array,
) -> tuple[float, int, int, int, int]:
    """`scan_rows` for two rows. Every feature that parts them makes the same cut."""
    count, first_row = int64(2), int64(1)  # bare constants would have the callees compiled again
    for feature in features:
        if write_keys(columns, feature, start, count, keys) and keys[0] != keys[1]:
            score = _score_rows(state, node, stats, start, count, first_row)
            return score, feature, 1, 1, int64(min(keys[0], keys[1]))
    return NO_CUT, features[0], 0, 0, 0


def _rough_gains(
    state: State, keys: Array, first: int, count: int, shift: int, terms: Array, n_outputs: int
) -> Any:
    """Of the cuts above `WIDTH` rows; -1 if not allowed. A `shift` of 1 wraps missing keys."""
    cuts = load(keys, first)
    is_cut = (lane_numbers() < count - first) & (cuts < MISSING_CODE)
    cuts = cuts + shift
    n_left, weight, excess = spread(0), spread(0.0), spread(0.0)
    for i in range(count):
        is_left = cuts >= keys[at(i)] + shift
        n_left = blend(is_left, n_left + 1, n_left)
        weight = blend(is_left, weight + terms[at(i)], weight)
        excess = blend(is_left, excess + terms[at(MAX_ROWS + i)], excess)
    squares = excess * excess
    for k in range(2, min(n_outputs, len(state.mean)) + 1):
        excess = spread(0.0)
        for i in range(count):
            is_left = cuts >= keys[at(i)] + shift
            excess = blend(is_left, excess + terms[at(k * MAX_ROWS + i)], excess)
        squares = squares + excess * excess
    is_cut = is_cut & (n_left >= state.min_rows) & (n_left <= count - state.min_rows)
    return blend(is_cut, squares / (weight * (spread(1.0) - weight)), spread(-1.0))


def _above(keys: Array, count: int, key: int) -> int:
    """The rows with a greater key, as bits. Those from `count` up mean nothing."""
    bits = mask_bits(load(keys, 0) > key)
    for first in range(WIDTH, count, WIDTH):
        bits |= mask_bits(load(keys, first) > key) << first
    return bits


def _score_rows(state: State, node: Node, stats: Array, start: int, count: int, left: int) -> float:
    """The exact gain of sending the rows with the bits `left` to the left."""
    sums, width = local_array(BLOCK_CELLS, state.block), len(state.left)
    for channel in range(width):
        total, rows = 0, left
        while rows:
            total += stats[at((start + lowest_bit(rows)) * width + channel)]
            rows &= rows - 1
        sums[at(channel * BLOCK)] = total
    return score_cut(state, node, 0, sums, 0, count_bits(left), count)
