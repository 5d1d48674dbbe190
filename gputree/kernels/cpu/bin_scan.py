"""Scan histograms. A sibling's is subtracted just before it is scanned, while it is in cache."""

from typing import Any

import numpy as np

from gputree.arrays import HOST, Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.cuts import (
    N_CHANNELS,
    N_OUTPUTS,
    SUM_CELLS,
    open_node,
    scan_items,
    scan_state,
)
from gputree.kernels.cpu.intrinsics import at, local_array
from gputree.kernels.cpu.scan import keep_best, prepare_scan, store_cut
from gputree.kernels.cpu.threads import Task, Threaded, part_of
from gputree.kernels.interface import (
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    BinCuts,
    Bins,
    Cuts,
    Search,
    Siblings,
    Summary,
)
from gputree.kernels.portable.scan import first_best
from gputree.rules import NO_CUT, bin_goes_left

MAX_ITEMS = 256
_NO_SIBLINGS = np.empty((0, 0, 0), np.int64), np.empty(0, np.int64), np.empty(0, bool)


def best_bin_cuts(
    kernels: Threaded,
    bins: Bins,
    histograms: Array,
    siblings: Siblings | None,
    summary: Summary,
    search: Search,
    n_drawn: int,
) -> tuple[Cuts, BinCuts]:
    n_nodes, n_features, width, n_channels = histograms.shape
    flat = histograms.reshape(n_nodes, n_features, -1)
    family: tuple[Array, ...] = _NO_SIBLINGS
    if siblings is not None:
        family = siblings.parents.reshape(-1, *flat.shape[1:]), *siblings[1:]
    cells = n_nodes * n_features * width // 2
    bounds = kernels.ranges(n_nodes, cells)
    parts = min(n_features, kernels.n_tasks(cells) // (2 * n_nodes)) if n_drawn == n_features else 1
    parts = max(1, parts)
    kernel, inputs, cuts = prepare_scan(kernels, _scan_bins, n_channels, summary, search, parts)
    kernels.launch(
        kernel, bounds, flat, bins.n_bins, *family, n_drawn, *inputs, tuple(cuts), parts=parts
    )
    cuts = first_best(HOST, cuts)
    more = BinCuts(
        np.empty((n_nodes, n_channels), np.int64), np.empty(n_nodes), np.empty(n_nodes, bool)
    )
    compiled(_describe)(histograms, bins.n_bins, *cuts, *more)
    return cuts, more


def _scan_bins(
    task: Task,
    histograms: Array,
    n_bins: Array,
    parents: Array,
    parent: Array,
    is_built: Array,
    n_drawn: int,
    totals: Array,
    weight_units: Array,
    is_open: Array,
    features: Array,
    settings: tuple[Any, ...],
    scratch: Array,
    float_scratch: Array,
    cuts: tuple[Array, ...],
) -> None:
    first, last, part, thread = task
    first_slot, last_slot = part_of(features.shape[1], part, len(cuts[0]))
    sums = local_array(SUM_CELLS, scratch[thread])
    state = scan_state(settings, sums, local_array(N_OUTPUTS, float_scratch[thread]))
    items = local_array(MAX_ITEMS, scratch[thread])
    for index in range(first, last):
        best = NO_CUT, 0, 0, 0
        if is_open[index]:
            node = open_node(state, totals[index], weight_units[index])
            drawn, varies = features[min(index, len(features) - 1)], False
            for slot in range(first_slot, last_slot):
                feature = drawn[slot]
                stats = histograms[index, feature]
                if len(parent) and not is_built[index]:
                    whole, other = (
                        parents[parent[index // 2], feature],
                        histograms[index ^ 1, feature],
                    )
                    for i in range((n_bins[feature] + 1) * N_CHANNELS):
                        stats[i] = whole[i] - other[i]
                if slot >= n_drawn and varies:
                    continue
                n_items = _used_bins(stats, n_bins[feature], items)
                varies |= n_items > 1
                gain, n_below, n_left = scan_items(
                    state, node, feature, items[:n_items], stats, best[0]
                )
                if n_left > 0:  # from counts of used bins to counts of all bins
                    n_all = (items[n_below - 1] & POSITION_MASK) + 1
                    best = keep_best(best, feature, (gain, n_all, n_all + n_left - n_below))
        store_cut(cuts, part, index, best)


def _used_bins(stats: Array, n_bins: int, items: Array) -> int:
    """Write an item for each bin that holds rows, and count them."""
    n_items = 0
    for code in range(n_bins):
        items[at(n_items)] = (code << POSITION_BITS) | code
        n_items += stats[code * N_CHANNELS + N_CHANNELS - 1] != 0
    items[n_items] = MISSING_ITEM | n_bins
    return n_items + (stats[n_bins * N_CHANNELS + N_CHANNELS - 1] != 0)


def _describe(
    histograms: Array,
    n_bins: Array,
    gains: Array,
    features: Array,
    n_belows: Array,
    n_lefts: Array,
    left_totals: Array,
    above: Array,
    has_missing: Array,
) -> None:
    for node in range(len(gains)):
        if gains[node] == NO_CUT:
            continue
        histogram, missing = histograms[node, features[node]], n_bins[features[node]]
        n_below, missing_left = n_belows[node], n_lefts[node] > n_belows[node]
        for channel in range(histogram.shape[1]):
            total = 0
            for code in range(missing + 1):
                total += histogram[code, channel] * bin_goes_left(
                    code, n_below, missing, missing_left
                )
            left_totals[node, channel] = total
        code = n_below
        while code < missing and histogram[code, -1] == 0:
            code += 1
        above[node] = code if code < missing else np.nan
        has_missing[node] = histogram[missing, -1] > 0
