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
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at, local_array, prefetch
from gputree.kernels.cpu.threads import Threaded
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

SLACK = 2.0**49
MARGIN = 1 - 2.0**-19

# Specialised by `compiled`.
N_OUTPUTS = 0  # 0: any number
N_CHANNELS = 0
WEIGHTED = False
COUNTED = False


def best_cuts(
    kernels: Threaded, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
) -> Cuts:
    n_outputs, n_channels = summary.value.shape[1], stats.shape[1]
    kernel = compiled(
        _scan_nodes,
        N_OUTPUTS=int(n_outputs == 1),
        N_CHANNELS=n_channels if n_outputs == 1 else 0,
        WEIGHTED=n_channels > n_outputs,
        COUNTED=search.counted,
    )
    node_ranges, slot_ranges = kernels.tiles(nodes, search.features.shape[1])
    shape = len(slot_ranges), nodes.n_nodes
    cuts = Cuts(np.empty(shape), *np.empty((3, *shape), np.int32))
    inputs = items, stats.ravel(), nodes.start, nodes.count, summary.totals, summary.weight_unit

    def scan(first: int, last: int, group: int) -> None:
        scratch = np.empty((2, n_channels), np.int64), np.empty(n_outputs)
        kernel(first, last, *slot_ranges[group], group, *inputs, *search[:4], *scratch, *cuts)

    kernels.run(scan, [(*r, group) for r in node_ranges for group in range(len(slot_ranges))])
    return first_best(HOST, cuts)


def _scan_nodes(
    first: int,
    last: int,
    first_slot: int,
    last_slot: int,
    group: int,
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
    gains: Array,
    best_features: Array,
    n_belows: Array,
    n_lefts: Array,
) -> None:
    left, missing = local_array(N_CHANNELS, sums[0]), local_array(N_CHANNELS, sums[1])
    mean = local_array(N_OUTPUTS, means)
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
                if n_left > 0:
                    best_feature, best_below, best_left = feature, n_below, n_left
                    if count == 2:  # any other cut would be the same one
                        break
        gains[group, node], best_features[group, node] = best, best_feature
        n_belows[group, node], n_lefts[group, node] = best_below, best_left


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
    missing_weight = missing[n_outputs] if WEIGHTED else n_missing

    best_below = best_left = 0
    per_weight = MARGIN / weight
    bar = best * per_weight
    for n_below in range(1, count - max(n_missing - 1, 0)):
        item = items[at(n_below - 1)]
        _add(left, stats, item)
        weight_below = left[n_outputs] if WEIGHTED else n_below
        promising = _may_reach(bar, left, missing, 0, weight_below, weight, mean)
        if n_missing > 0:
            joined = weight_below + missing_weight
            promising |= _may_reach(bar, left, missing, 1, joined, weight, mean)
        if promising & ((item ^ items[at(n_below)]) >> POSITION_BITS != 0):
            for missing_left in range(1 + (n_missing > 0)):
                n_left = n_below + missing_left * n_missing
                weight_left = weight_below + missing_left * missing_weight
                weight_right = weight - weight_left
                score = 0.0
                for k in range(n_outputs):
                    sum_left = left[k] + missing_left * missing[k]
                    score += gain(weight_left, weight_right, sum_left, total[k] - sum_left)
                rows_left, rows_right = n_left, count - n_left
                if COUNTED:  # a cut needs a present value on its left
                    rows_left = (left[-1] > 0) * (left[-1] + missing_left * missing[-1])
                    rows_right = total[len(left) - 1] - rows_left
                if beats(score, best) & allowed(
                    rows_left, rows_right, weight_left, weight_right, min_rows, min_weight
                ):
                    best, best_below, best_left = score, n_below, n_left
                    bar = best * per_weight
    return best, best_below, best_left


def _add(sums: Array, stats: Array, item: int) -> None:
    first = (item & POSITION_MASK) * len(sums)
    for channel in range(len(sums)):
        sums[channel] += stats[at(first + channel)]


def _may_reach(
    bar: float,
    left: Array,
    missing: Array,
    missing_left: int,
    weight_left: int,
    weight: int,
    mean: Array,
) -> bool:
    """The bound in this module's docstring, summed over outputs."""
    squares = SLACK * len(mean)
    for k in range(len(mean)):
        excess = (left[k] + missing_left * missing[k]) - weight_left * mean[k]
        squares += excess * excess
    return squares >= bar * weight_left * (weight - weight_left)
