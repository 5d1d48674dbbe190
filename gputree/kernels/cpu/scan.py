"""Find each node's best cut in one pass over its items.

The exact gain takes three divisions, so a cheap bound skips most cuts. With ``s`` a cut's left
sum, ``l`` and ``r`` its weights and ``m`` the node's mean, ``gain = (s - l m)^2 (l + r) / (l r)``.
A cut is scored only if ``(s - l m)^2 + SLACK >= best / (l + r) * MARGIN * l * r``.

That skips no winner and no tie. Sums are under 2^62, so rounding moves ``s - l m``, here or inside
`rules.gain`, by less than ``e = 2^14``. And ``(x + e)^2 <= (1 + 2^-20) x^2 + (1 + 2^20) e^2``,
which `MARGIN` and `SLACK` cover twice over, leaving room for every relative rounding error.
"""

import numpy as np

from gputree.arrays import HOST, Array
from gputree.kernels.cpu.intrinsics import at, local_array, prefetch, select
from gputree.kernels.cpu.lanes import LANES
from gputree.kernels.cpu.threads import Task, Threaded, part_of, task_kernel
from gputree.kernels.interface import (
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Cuts,
    Search,
    Segments,
    Summary,
)
from gputree.kernels.portable.scan import first_best
from gputree.rules import NO_CUT, allowed, beats, gain

BLOCK = 64
MAX_FIXED_CHANNELS = 12
"""Up to here each number of channels is compiled for, and its sums live in registers."""
SLACK = 2.0**49
MARGIN = 1 - 2.0**-19

# Specialised by `compiled`.
N_OUTPUTS = 0  # 0: any number
N_CHANNELS = 0
BLOCK_CELLS = 0
WEIGHTED = False
COUNTED = False


def best_cuts(
    kernels: Threaded, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
) -> Cuts:
    n_outputs, n_channels = summary.value.shape[1], stats.shape[1]
    is_fixed = n_channels <= MAX_FIXED_CHANNELS
    kernel = task_kernel(
        _scan_nodes,
        N_OUTPUTS=is_fixed * n_outputs,
        N_CHANNELS=is_fixed * n_channels,
        BLOCK_CELLS=is_fixed * n_channels * BLOCK,
        WEIGHTED=n_channels > n_outputs,
        COUNTED=search.counted,
    )
    n_slots = search.features.shape[1]
    bounds, parts = kernels.tiles(nodes, n_slots, n_slots)
    cuts = Cuts(np.empty((parts, nodes.n_nodes)), *np.empty((3, parts, nodes.n_nodes), np.int32))
    inputs = items, stats.ravel(), nodes.start, nodes.count, summary.totals, summary.weight_unit
    scratch = kernels.scratch(3 * n_channels)
    sums = scratch, scratch.view(np.float64), n_channels, n_outputs
    kernels.launch(kernel, bounds, *inputs, *search[:4], *sums, *cuts, parts=parts)
    return first_best(HOST, cuts)


def _scan_nodes(
    task: Task,
    items: Array,
    stats: Array,
    starts: Array,
    counts: Array,
    totals: Array,
    weight_units: Array,
    is_open: Array,
    features: Array,
    min_rows: int,
    min_weight: float,
    sums: Array,
    means: Array,
    n_channels: int,
    n_outputs: int,
    gains: Array,
    best_features: Array,
    n_belows: Array,
    n_lefts: Array,
) -> None:
    first, last, part, thread = task
    first_slot, last_slot = part_of(features.shape[1], part, len(gains))
    left = local_array(N_CHANNELS, sums[thread, :n_channels])
    missing = local_array(N_CHANNELS, sums[thread, n_channels : 2 * n_channels])
    mean = local_array(N_OUTPUTS, means[thread, 2 * n_channels : 2 * n_channels + n_outputs])
    for node in range(at(first), at(last)):
        best, best_feature, best_below, best_left = NO_CUT, 0, 0, 0
        if is_open[node]:
            start, count, total = starts[node], counts[node], totals[node]
            least_weight = min_weight / weight_units[node]
            for k in range(len(mean)):
                mean[k] = total[k] / total[len(mean)]
            drawn = features[min(node, at(len(features) - 1))]
            for slot in range(at(first_slot), at(last_slot)):
                feature = drawn[slot]
                prefetch(items, feature * items.shape[1] + start + count + 16)
                column = items[at(feature), at(start) : at(start + count)]
                best, n_below, n_left = scan_items(
                    column, stats, total, mean, min_rows, least_weight, best, left, missing
                )
                best_feature = select(n_left > 0, feature, best_feature)
                best_below = select(n_left > 0, n_below, best_below)
                best_left = select(n_left > 0, n_left, best_left)
                if (count == 2) & (n_left > 0):  # any other cut would be the same one
                    break
        gains[part, node], best_features[part, node] = best, best_feature
        n_belows[part, node], n_lefts[part, node] = best_below, best_left


def scan_items(
    items: Array,
    stats: Array,
    total: Array,
    mean: Array,
    min_rows: int,
    min_weight: float,
    best: float,
    left: Array,
    missing: Array,
) -> tuple[float, int, int]:
    """The first cut with the greatest gain, if it beats `best`: (gain, n_below, n_left).

    Otherwise `best` and zeros. `left` and `missing` are scratch, one sum per channel.
    """
    count, n_outputs = len(items), len(mean)
    weight = total[n_outputs]
    for channel in range(len(left)):
        left[channel] = missing[channel] = 0
    n_missing = 0
    while n_missing < count and items[at(count - 1 - n_missing)] >= MISSING_ITEM:
        _add(missing, stats, items[at(count - 1 - n_missing)])
        n_missing += 1

    best_below = best_left = 0
    per_weight = MARGIN / weight
    n_below, n_cuts = 0, count - max(n_missing, 1)
    while n_below < n_cuts:
        stop = n_cuts
        if N_CHANNELS and n_cuts - n_below >= LANES:
            stop = n_below + min(BLOCK, (n_cuts - n_below) & -LANES)
            bar = best * per_weight
            if _skip_block(
                items, n_below, stop, stats, bar, left, missing, n_missing, weight, mean
            ):
                n_below = stop
        while n_below < stop:
            _add(left, stats, items[at(n_below)])
            n_below += 1
            bar = best * per_weight
            promising = _may_reach(bar, left, 0, 1, n_below, missing, 0, weight, mean)
            if n_missing > 0:
                promising |= _may_reach(bar, left, 0, 1, n_below, missing, n_missing, weight, mean)
            if promising & _is_cut(items, n_below):
                for missing_left in range(1 + (n_missing > 0)):
                    n_left = n_below + missing_left * n_missing
                    score = _score(
                        left,
                        missing,
                        missing_left,
                        total,
                        n_outputs,
                        n_left,
                        count,
                        min_rows,
                        min_weight,
                    )
                    wins = beats(score, best)
                    best = select(wins, score, best)
                    best_below = select(wins, n_below, best_below)
                    best_left = select(wins, n_left, best_left)
    return best, best_below, best_left


def _score(
    left: Array,
    missing: Array,
    missing_left: int,
    total: Array,
    n_outputs: int,
    n_left: int,
    count: int,
    min_rows: int,
    min_weight: float,
) -> float:
    """The exact gain of one cut, or `NO_CUT` if it is not allowed."""
    weight_left = left[n_outputs] + missing_left * missing[n_outputs] if WEIGHTED else n_left
    weight_right = total[n_outputs] - weight_left
    score = 0.0
    for k in range(n_outputs):
        sum_left = left[k] + missing_left * missing[k]
        score += gain(weight_left, weight_right, sum_left, total[k] - sum_left)
    if COUNTED:  # a cut needs a present value on its left
        n_left = (left[-1] > 0) * (left[-1] + missing_left * missing[-1])
        count = total[len(left) - 1]
    is_allowed = allowed(n_left, count - n_left, weight_left, weight_right, min_rows, min_weight)
    return select(is_allowed, score, NO_CUT)


def _skip_block(
    items: Array,
    first: int,
    stop: int,
    stats: Array,
    bar: float,
    left: Array,
    missing: Array,
    n_missing: int,
    weight: int,
    mean: Array,
) -> bool:
    """If no cut after ``items[first:stop]`` may reach `bar`, add them all to `left`.

    The running sums are written out first, so that LLVM vectorises the loop that tests them.
    """
    sums, running = local_array(BLOCK_CELLS, left), local_array(N_CHANNELS, left)
    for channel in range(len(left)):
        running[channel] = left[channel]
    for i in range(stop - first):
        _add(running, stats, items[at(first + i)])
        for channel in range(len(left)):
            sums[channel * BLOCK + i] = running[channel]
    promising = False
    for missing_left in range(1 + (n_missing > 0)):
        n_joined = missing_left * n_missing
        for i in range(stop - first):
            n_below = first + i + 1
            reaches = _may_reach(bar, sums, i, BLOCK, n_below, missing, n_joined, weight, mean)
            promising |= reaches & _is_cut(items, n_below)
    if not promising:
        for channel in range(len(left)):
            left[channel] = running[channel]
    return not promising


def _is_cut(items: Array, n_below: int) -> bool:
    return (items[at(n_below - 1)] ^ items[at(n_below)]) >> POSITION_BITS != 0


def _add(sums: Array, stats: Array, item: int) -> None:
    first = (item & POSITION_MASK) * len(sums)
    for channel in range(len(sums)):
        sums[channel] += stats[at(first + channel)]


def _may_reach(
    bar: float,
    sums: Array,
    first: int,
    stride: int,
    n_below: int,
    missing: Array,
    n_joined: int,
    weight: int,
    mean: Array,
) -> bool:
    """The bound, for the left sums ``sums[first::stride]`` and `n_joined` missing items."""
    n_outputs, joins = len(mean), n_joined > 0
    weight_left = n_below + n_joined
    if WEIGHTED:
        weight_left = sums[at(first + n_outputs * stride)] + joins * missing[n_outputs]
    squares = SLACK * n_outputs
    for k in range(n_outputs):
        excess = (sums[at(first + k * stride)] + joins * missing[k]) - weight_left * mean[k]
        squares += excess * excess
    return squares >= bar * weight_left * (weight - weight_left)
