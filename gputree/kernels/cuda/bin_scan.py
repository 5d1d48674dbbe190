"""Score histograms: a block per node and feature, and a thread per bin.

Each bin has a *place* in the order of cutting: its number, or for a nominal feature the rank of its
mean. Bins that count as missing add nothing there, so what a scan of the places leaves of the
node's total is the missing values' share::

    bin          0  1  2  3  missing
    place        2  0  -  1  -            (a nominal feature; level 2 is too rare)
    by place    [1][3][0]                 the cut after place p is number 2p,
    cuts        0,1 2,3 4,5               or 2p + 1 with the missing values on its left

A second kernel, with a block per node, picks among the features and describes that cut.
"""

from typing import Any

import numpy as np
from cupyx import jit

from gputree.arrays import Array
from gputree.criteria import Criterion
from gputree.kernels.cuda.compiler import BLOCK, compiled, launch_blocks
from gputree.kernels.cuda.warps import (
    ALL_LANES,
    LAST_LANE,
    WARP,
    WARP_BITS,
    add_to_node,
    block_index,
    index_in_block,
    lane,
    warp_sum,
)
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import BinCuts, Bins, Cuts, Search, Siblings, Summary
from gputree.rules import NO_CUT, allowed, beats, gain, keeps_direction, level_mean

N_WARPS = BLOCK // WARP
SUM, WEIGHT = 0, 1
"""Channels. The last one counts."""

N_CHANNELS: Any = None  # replaced in each compiled copy


def best_bin_cuts(
    kernels: Kernels,
    bins: Bins,
    histograms: Array,
    siblings: Siblings | None,
    summary: Summary,
    search: Search,
    n_drawn: int,
) -> tuple[Cuts, BinCuts]:
    assert summary.n_sums == 1 and search.criterion is Criterion.SQUARES and bins.width <= BLOCK
    space, (n_nodes, n_features, width, n_channels) = kernels.space, histograms.shape
    flat = histograms.reshape(n_nodes, n_features, -1)
    family = flat, space.empty(0, np.int64), space.empty(0, bool)
    if siblings is not None:
        family = siblings.parents.reshape(-1, *flat.shape[1:]), *siblings[1:]
    is_nominal = space.empty(0, bool) if bins.is_nominal is None else bins.is_nominal
    directions = space.empty(0, np.int8) if search.direction is None else search.direction
    columns = flat, bins.n_bins, is_nominal, int(search.min_level_rows)
    limits = int(search.min_rows), float(search.min_weight), float(search.l2), directions
    found = [space.empty((n_nodes, n_features), t) for t in (np.float64, np.int32, bool)]
    scoring = search.is_open, summary.totals, summary.weight_unit, *limits
    kernel = compiled(_score_bins, N_CHANNELS=n_channels)
    launch_blocks(space, kernel, (n_nodes * n_features, 1), *columns, *family, *scoring, *found)

    cuts = Cuts._make(space.empty(n_nodes, t) for t in (np.float64, *[np.int32] * 3))
    more = BinCuts(
        space.full((n_nodes, n_channels), 0, np.uint64),
        *(space.empty(n_nodes, t) for t in (np.float64, np.float64, bool)),
        *space.full((2, n_nodes, width), False, bool),
    )
    choice = search.is_open, search.features, int(n_drawn), *found
    kernel = compiled(_choose_bins, N_CHANNELS=n_channels)
    launch_blocks(space, kernel, (n_nodes, 1), *columns, *choice, *cuts, *more)
    return cuts, more._replace(left_totals=more.left_totals.view(np.int64))


def _own_sum(histograms: Array, n_bins: Array, node: Any, feature: Any, channel: Any) -> Any:
    """This thread's bin. Those past the missing values' are empty."""
    if index_in_block() > n_bins[feature]:
        return 0
    return histograms[node, feature, index_in_block() * N_CHANNELS + channel]


def _find_place(
    histograms: Array, n_bins: Array, is_nominal: Array, min_level_rows: int,
    node: Any, feature: Any,
) -> Any:  # fmt: skip
    """This thread's place, which no other has, and whether its bin is ranked there."""
    means = jit.shared_memory(np.float64, BLOCK)
    code = index_in_block()
    count = _own_sum(histograms, n_bins, node, feature, N_CHANNELS - 1)
    is_ranked = (count > 0) & (code < n_bins[feature])
    if len(is_nominal) == 0:
        return code, is_ranked
    if not is_nominal[feature]:
        return code, is_ranked
    is_ranked = is_ranked & (count >= min_level_rows)
    mean = np.inf
    if is_ranked:
        total = _own_sum(histograms, n_bins, node, feature, SUM)
        mean = level_mean(total, _own_sum(histograms, n_bins, node, feature, WEIGHT))
    means[code] = mean
    jit.syncthreads()
    place = np.int64(0)
    for other in range(BLOCK):
        place += np.int64((means[other] < mean) | ((means[other] == mean) & (other < code)))
    return place, is_ranked


def _sum_up_to(value: Any, place: Any, is_ranked: Any) -> Any:
    """The sum of the ranked bins' values up to this thread's `place`, and that of them all."""
    running = jit.shared_memory(np.uint64, BLOCK)
    jit.syncthreads()  # the call before may still be reading
    running[place] = np.uint64(value * np.int64(is_ranked))
    jit.syncthreads()
    running[index_in_block()] = warp_sum(running[index_in_block()])
    jit.syncthreads()
    part, whole = running[place], np.uint64(0)
    for warp in jit.range(N_WARPS, unroll=True):
        if warp == place >> WARP_BITS:
            part += whole
        whole += running[warp * WARP + LAST_LANE]
    return np.int64(part), np.int64(whole)


def _block_max(value: Any) -> Any:
    by_warp = jit.shared_memory(np.float64, N_WARPS)
    largest = np.float64(value)
    for step in jit.range(WARP_BITS, unroll=True):
        largest = max(largest, jit.shfl_xor_sync(ALL_LANES, largest, 1 << step, width=WARP))
    jit.syncthreads()  # the call before may still be reading
    if lane() == 0:
        by_warp[index_in_block() >> WARP_BITS] = largest
    jit.syncthreads()
    for warp in jit.range(N_WARPS, unroll=True):
        largest = max(largest, by_warp[warp])
    return largest


def _block_min(number: Any, takes_part: Any) -> Any:
    """The least `number` of the threads that take part, or ``2 * BLOCK`` if none does."""
    return -np.int64(_block_max(-np.float64(number if takes_part else 2 * BLOCK)))


def _bin_gain(
    totals: Array, node: Any, sum_left: Any, weight_left: Any, n_left: Any,
    min_rows: int, min_weight: float, l2: float, direction: Any,
) -> Any:  # fmt: skip
    weight_right, sum_right = totals[node, WEIGHT] - weight_left, totals[node, SUM] - sum_left
    n_right = totals[node, N_CHANNELS - 1] - n_left
    if not allowed(n_left, n_right, weight_left, weight_right, min_rows, min_weight):
        return NO_CUT
    left, right = np.float64(weight_left) + l2, np.float64(weight_right) + l2
    if direction != 0:  # noqa: SIM102, as ``and`` would evaluate both sides
        if not keeps_direction(direction, left, right, sum_left, sum_right):
            return NO_CUT
    return gain(left, right, sum_left, sum_right)


def _score_bins(
    histograms: Array, n_bins: Array, is_nominal: Array, min_level_rows: int,
    parents: Array, parent: Array, is_built: Array,
    is_open: Array, totals: Array, weight_unit: Array,
    min_rows: int, min_weight: float, l2: float, directions: Array,
    gains: Array, numbers: Array, varies: Array,
) -> None:  # fmt: skip
    node, feature = block_index() // len(n_bins), block_index() % len(n_bins)
    if not is_open[node]:
        return
    if len(parent) > 0:  # noqa: SIM102
        if (not is_built[node]) & (index_in_block() <= n_bins[feature]):
            for cell in range(index_in_block() * N_CHANNELS, (index_in_block() + 1) * N_CHANNELS):
                whole = parents[parent[node >> 1], feature, cell]
                histograms[node, feature, cell] = whole - histograms[node ^ 1, feature, cell]

    place, is_ranked = _find_place(histograms, n_bins, is_nominal, min_level_rows, node, feature)
    count = _own_sum(histograms, n_bins, node, feature, N_CHANNELS - 1)
    if count > 0:  # all such threads agree
        varies[node, feature] = count < totals[node, N_CHANNELS - 1]
    n_left, n_ranked = _sum_up_to(count, place, is_ranked)
    weight_left, ranked_weight = n_left, n_ranked
    if N_CHANNELS > 2:
        weight = _own_sum(histograms, n_bins, node, feature, WEIGHT)
        weight_left, ranked_weight = _sum_up_to(weight, place, is_ranked)
    total = _own_sum(histograms, n_bins, node, feature, SUM)
    sum_left, ranked_sum = _sum_up_to(total, place, is_ranked)

    best, number, direction = NO_CUT, 2 * place, 0
    if len(directions) > 0:
        direction = directions[feature]
    least_weight = min_weight / weight_unit[node]
    n_missing = totals[node, N_CHANNELS - 1] - n_ranked
    for missing_left in range(np.int64(is_ranked) * (1 + min(n_missing, 1))):
        found = _bin_gain(
            totals, node,
            sum_left + missing_left * (totals[node, SUM] - ranked_sum),
            weight_left + missing_left * (totals[node, WEIGHT] - ranked_weight),
            n_left + missing_left * n_missing,
            min_rows, least_weight, l2, direction,
        )  # fmt: skip
        if beats(found, best):
            best, number = found, 2 * place + missing_left
    record = _block_max(best)
    number = _block_min(number, best == record)
    if index_in_block() == 0:
        gains[node, feature] = record
        numbers[node, feature] = number


def _choose_bins(
    histograms: Array, n_bins: Array, is_nominal: Array, min_level_rows: int,
    is_open: Array, features: Array, n_drawn: int, gains: Array, numbers: Array, varies: Array,
    cut_gain: Array, cut_feature: Array, cut_n_below: Array, cut_n_left: Array,
    left_totals: Array, below: Array, above: Array, has_missing: Array,
    goes_left: Array, ranked: Array,
) -> None:  # fmt: skip
    node, code = block_index(), index_in_block()
    best, feature, number, has_varied = NO_CUT, 0, 0, False
    for slot in range(len(n_bins) * np.int64(is_open[node])):
        if has_varied & (slot >= n_drawn):
            break
        tried = features[min(node, len(features) - 1), slot]
        has_varied = has_varied | varies[node, tried]
        if beats(gains[node, tried], best):
            best, feature, number = gains[node, tried], tried, numbers[node, tried]
    n_below, missing_left = (number >> 1) + 1, number & 1
    if code == 0:
        cut_gain[node], cut_feature[node] = best, feature
        cut_n_below[node], cut_n_left[node] = n_below, n_below + missing_left
        below[node], above[node], has_missing[node] = np.nan, np.nan, False
    if best == NO_CUT:
        return

    place, is_ranked = _find_place(histograms, n_bins, is_nominal, min_level_rows, node, feature)
    is_left = (place < n_below) if is_ranked else (missing_left == 1)
    # This holds a barrier, so the writes below land after those of thread 0 above.
    first_above = _block_min(place, is_ranked & (not is_left))
    if place == n_below - 1:
        below[node] = code
    if place == first_above:
        above[node] = code
    if (_own_sum(histograms, n_bins, node, feature, N_CHANNELS - 1) > 0) & (not is_ranked):
        has_missing[node] = True
    if code <= n_bins[feature]:
        goes_left[node, code], ranked[node, code] = is_left, is_ranked
    for channel in range(N_CHANNELS):
        value = _own_sum(histograms, n_bins, node, feature, channel) * np.int64(is_left)
        add_to_node(left_totals, node, channel, value, LAST_LANE - lane(), lane() == 0)
