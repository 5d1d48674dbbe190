"""Score every cut of a level, a thread per item.

The running sum of `gputree.kernels.portable.scan` is kept in two parts, so that no warp waits for
another. `_gather` sums within warps, and a scan of one total per warp does the rest::

    statistic     3  1  4  1 | 5  9  2  6      (warps of four)
    in_warp       0  3  4  8 | 0  5 14 16
    before_warp   0          | 9

`_score` then reads any range's sum, and keeps each packed row's best cut over all its features.
So the reduction to one cut per node handles rows, not cells.
"""

from typing import Any

import numpy as np

from gputree.arrays import Array, Space
from gputree.criteria import Criterion, keeps_counts, log_gain
from gputree.kernels.cuda.compiler import compiled, count_groups, launch, padded
from gputree.kernels.cuda.partition import scratch_batches
from gputree.kernels.cuda.warps import (
    WARP,
    WARP_BITS,
    find_row,
    group,
    layout,
    n_groups,
    raise_node,
    sum_before,
    thread_index,
    unsigned_key,
)
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import (
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Cuts,
    Search,
    Segments,
    Summary,
)
from gputree.rules import NO_CUT, allowed, beats, gain, keeps_direction

# Replaced in each compiled copy.
N_OUTPUTS: Any = None
N_CHANNELS: Any = None
COUNTED: Any = None
MAY_MISS: Any = None
MONOTONIC: Any = None
LOGARITHMIC: Any = None
POISSON: Any = None

GAIN, ORDER = 0, 1
"""The columns of the per-node table that `_rank` fills."""


def best_cuts(
    kernels: Kernels, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
) -> Cuts:
    space, n_rows, width = kernels.space, nodes.n_rows, padded(nodes.n_rows)
    n_channels = stats.shape[1]
    gather = compiled(_gather, N_CHANNELS=n_channels, MAY_MISS=search.may_miss)
    score = compiled(
        _score,
        N_OUTPUTS=summary.n_sums,
        N_CHANNELS=n_channels,
        COUNTED=search.counted,
        MAY_MISS=search.may_miss,
        MONOTONIC=search.direction is not None,
        LOGARITHMIC=search.criterion is not Criterion.SQUARES,
        POISSON=search.criterion is Criterion.POISSON,
    )
    batches = scratch_batches(space, search.features.shape[1], width * n_channels)
    groups = count_groups(n_rows, len(batches[0]))
    best = (
        space.empty((groups, n_rows), np.float64),  # gain
        space.empty((groups, n_rows), np.int32),  # slot
        space.empty((groups, n_rows), np.int32),  # items that go left
    )
    in_warp = space.empty((len(batches[0]) * n_channels, width), np.uint64)
    n_present = space.empty((len(batches[0]) * search.may_miss, nodes.n_nodes), np.int32)
    directions = space.empty(0, np.int8) if search.direction is None else search.direction
    limits = int(search.min_rows), float(search.min_weight), float(search.l2), directions
    scoring = summary.totals, summary.weight_unit, *limits
    for slots in batches:
        warp_totals = space.empty((len(slots) * n_channels, width // WARP), np.int64)
        where = *layout(nodes), search.is_open, search.features, slots.start, slots.stop, items
        sums = in_warp, warp_totals, n_present
        launch(space, gather, n_rows, *where, stats, *sums, n_groups=groups)
        sums = in_warp, space.running_sum(warp_totals), n_present
        launch(space, score, n_rows, *where, *sums, *scoring, *best, n_groups=groups)
    return _first_best(space, nodes, search.features, *best)


def _first_best(
    space: Space, nodes: Segments, features: Array, gains: Array, slots: Array, n_left: Array
) -> Cuts:
    """Atomics take 64 bits: one pass finds each node's gain, and one the first cut to reach it."""
    winners = space.full((nodes.n_nodes, 2), 0, np.uint64)
    args = *layout(nodes), gains.view(np.int64), slots, winners  # gains order as their bits do
    for column in GAIN, ORDER:
        launch(space, compiled(_rank), nodes.n_rows, *args, column, n_groups=len(gains))
    cuts = Cuts._make(space.empty(nodes.n_nodes, t) for t in (np.int64, *[np.int32] * 3))
    launch(
        space, compiled(_pick), nodes.n_rows, *args, features, n_left, *cuts, n_groups=len(gains)
    )
    return cuts._replace(gain=cuts.gain.view(np.float64))


def _feature_in(features: Array, node: Any, slot: Any) -> Any:
    return features[min(node, len(features) - 1), slot]


def _gather(
    node_of: Array, start: Array, offset: Array,
    is_open: Array, features: Array, first_slot: int, last_slot: int, items: Array,
    stats: Array, in_warp: Array, warp_totals: Array, n_present: Array,
) -> None:  # fmt: skip
    node, position, reach, _leads = find_row(node_of, start, offset)
    index = thread_index()
    is_searched = (reach >= 0) & is_open[node]
    for column in range(group(), last_slot - first_slot, n_groups()):
        item = 0
        if is_searched:
            feature = _feature_in(features, node, first_slot + column)
            item = items[feature, position]
            if MAY_MISS:  # one thread of each node writes
                if item < MISSING_ITEM:
                    following = min(position + 1, position + offset[node + 1] - 1 - index)
                    if (following == position) | (items[feature, following] >= MISSING_ITEM):
                        n_present[column, node] = index + 1 - offset[node]
                elif index == offset[node]:
                    n_present[column, node] = 0
        for channel in range(N_CHANNELS):
            value = np.uint64(0)  # unsigned, because sums over several nodes may wrap around
            if is_searched:
                value = np.uint64(stats[item & POSITION_MASK, channel])
            line = column * N_CHANNELS + channel
            in_warp[line, index] = sum_before(value, warp_totals, line)


def _score(
    node_of: Array, start: Array, offset: Array,
    is_open: Array, features: Array, first_slot: int, last_slot: int, items: Array,
    in_warp: Array, before_warp: Array, n_present: Array,
    totals: Array, weight_unit: Array, min_rows: int, min_weight: float,
    l2: float, directions: Array, best_gain: Array, best_slot: Array, best_n_left: Array,
) -> None:  # fmt: skip
    node, position, reach, _leads = find_row(node_of, start, offset)
    if reach < 0:
        return
    index = thread_index()
    first, stop = offset[node], offset[node + 1]
    if first_slot == 0:
        best_gain[group(), index] = NO_CUT
        best_slot[group(), index] = group()
        best_n_left[group(), index] = 0
    if (index + 1 == stop) | (not is_open[node]):
        return
    record = best_gain[group(), index]
    least_weight = min_weight / weight_unit[node]
    for column in range(group(), last_slot - first_slot, n_groups()):
        feature = _feature_in(features, node, first_slot + column)
        if (items[feature, position] ^ items[feature, position + 1]) >> POSITION_BITS == 0:
            continue
        line = column * N_CHANNELS
        if COUNTED:  # noqa: SIM102, as ``and`` would evaluate both sides
            if _left_sum(in_warp, before_warp, line + N_CHANNELS - 1, first, index, 0, 0) == 0:
                continue
        n_missing = 0
        if MAY_MISS:
            n_missing = stop - first - n_present[column, node]
        direction = 0
        if MONOTONIC:
            direction = directions[feature]
        for missing_left in range(1 + min(n_missing, 1)):
            n_joined = missing_left * n_missing
            found = _cut_gain(
                in_warp, before_warp, line, first, index, n_joined, stop,
                totals, node, min_rows, least_weight, l2, direction,
            )  # fmt: skip
            if beats(found, record):
                record = found
                best_gain[group(), index] = found
                best_slot[group(), index] = first_slot + column
                best_n_left[group(), index] = index + 1 - first + n_joined


def _cut_gain(
    in_warp: Array, before_warp: Array, line: Any, first: Any, last: Any, n_joined: Any, stop: Any,
    totals: Array, node: Any, min_rows: int, min_weight: float, l2: float, direction: Any,
) -> Any:  # fmt: skip
    """The gain of sending left a node's items up to `last`, and its final `n_joined`."""
    n_left, count = last + 1 - first + n_joined, stop - first
    weight_left = n_left
    if N_CHANNELS > N_OUTPUTS:
        weight_left = _left_sum(in_warp, before_warp, line + N_OUTPUTS, first, last, n_joined, stop)
    weight_right = totals[node, N_OUTPUTS] - weight_left
    if COUNTED:
        n_left = _left_sum(in_warp, before_warp, line + N_CHANNELS - 1, first, last, n_joined, stop)
        count = totals[node, N_CHANNELS - 1]
    if not allowed(n_left, count - n_left, weight_left, weight_right, min_rows, min_weight):
        return NO_CUT
    padded_left, padded_right = np.float64(weight_left) + l2, np.float64(weight_right) + l2
    total_gain = 0.0
    for output in range(N_OUTPUTS):
        left = _left_sum(in_warp, before_warp, line + output, first, last, n_joined, stop)
        right = totals[node, output] - left
        if MONOTONIC:
            is_kept = keeps_direction(direction, padded_left, padded_right, left, right)
            if (output == 0) & (not is_kept):
                return NO_CUT
        if POISSON:  # noqa: SIM102
            if not keeps_counts(left, right):
                return NO_CUT
        if not LOGARITHMIC:
            total_gain += gain(padded_left, padded_right, left, right)
        elif totals[node, output] > 0:  # most classes are absent from a deep node
            total_gain += log_gain(weight_left, weight_right, left, right)
    return total_gain


def _left_sum(
    in_warp: Array, before_warp: Array, line: Any, first: Any, last: Any, n_joined: Any, stop: Any
) -> Any:
    total = _range_sum(in_warp, before_warp, line, first, last + 1)
    if n_joined > 0:
        total += _range_sum(in_warp, before_warp, line, stop - n_joined, stop)
    return total


def _range_sum(in_warp: Array, before_warp: Array, line: Any, first: Any, stop: Any) -> Any:
    to_stop = np.uint64(before_warp[line, stop >> WARP_BITS]) + in_warp[line, stop]
    to_first = np.uint64(before_warp[line, first >> WARP_BITS]) + in_warp[line, first]
    return np.int64(to_stop - to_first)


def _earliness(slots: Array, index: Any) -> Any:
    """Larger for the cut that the tie rule meets first."""
    return -((np.int64(slots[group(), index]) << POSITION_BITS) + index)


def _rank(
    node_of: Array, start: Array, offset: Array,
    gain_bits: Array, slots: Array, winners: Array, column: int,
) -> None:  # fmt: skip
    node, _position, reach, leads = find_row(node_of, start, offset)
    index = min(thread_index(), len(node_of) - 1)
    key = gain_bits[group(), index]
    if column == ORDER:
        is_best = unsigned_key(key) == winners[node, GAIN]
        key = _earliness(slots, index) if is_best else -(1 << 62)
    raise_node(winners, node, column, key, reach, leads)


def _pick(
    node_of: Array, start: Array, offset: Array,
    gain_bits: Array, slots: Array, winners: Array, features: Array, n_left: Array,
    cut_gain_bits: Array, cut_feature: Array, cut_n_below: Array, cut_n_left: Array,
) -> None:  # fmt: skip
    index = thread_index()
    if index >= len(node_of):
        return
    node = node_of[index]
    if unsigned_key(_earliness(slots, index)) == winners[node, ORDER]:
        cut_gain_bits[node] = gain_bits[group(), index]
        cut_feature[node] = _feature_in(features, node, slots[group(), index])
        cut_n_below[node] = index + 1 - offset[node]
        cut_n_left[node] = n_left[group(), index]
