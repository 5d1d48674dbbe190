"""Scan histograms. A sibling's is subtracted just before it is scanned, while it is in cache."""

from typing import Any

import numpy as np

from gputree.arrays import HOST, Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.cuts import (
    MAX_BINS,
    N_CHANNELS,
    N_OUTPUTS,
    SUM_CELLS,
    bins_may_reach,
    open_node,
    scan_items,
    scan_state,
)
from gputree.kernels.cpu.intrinsics import at, local_array
from gputree.kernels.cpu.nominal import order_items
from gputree.kernels.cpu.scan import keep_best, prepare_scan, store_cut
from gputree.kernels.cpu.threads import Task, Threaded, part_of
from gputree.kernels.portable.scan import first_best
from gputree.kernels.structures import (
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
from gputree.rules import NO_CUT

Columns = tuple[Array, Array, int]  # `Bins.n_bins`, `Bins.is_nominal`, `Search.min_level_rows`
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
    is_nominal = _NO_SIBLINGS[2] if bins.is_nominal is None else bins.is_nominal
    least_gain = np.full(n_nodes, NO_CUT) if search.least_gain is None else search.least_gain
    columns = bins.n_bins, is_nominal, search.min_level_rows
    kernels.launch(
        kernel,
        bounds,
        flat,
        columns,
        *family,
        n_drawn,
        least_gain,
        *inputs,
        tuple(cuts),
        parts=parts,
    )
    cuts = first_best(HOST, cuts)
    more = BinCuts(
        np.zeros((n_nodes, n_channels), np.int64),
        np.empty(n_nodes),
        np.empty(n_nodes),
        np.empty(n_nodes, bool),
        np.zeros((n_nodes, width), bool),
        np.zeros((n_nodes, width), bool),
    )
    compiled(_describe, N_CHANNELS=n_channels)(flat, columns, summary.totals, *cuts, *more)
    return cuts, more


def _scan_bins(
    task: Task,
    histograms: Array,
    columns: Columns,
    parents: Array,
    parent: Array,
    is_built: Array,
    n_drawn: int,
    least_gain: Array,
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
    items, keys = (
        local_array(MAX_BINS, scratch[thread]),
        local_array(MAX_BINS, float_scratch[thread]),
    )
    n_bins = columns[0]
    for index in range(first, last):
        best = least_gain[index], 0, 0, 0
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
                if varies and (
                    slot >= n_drawn
                    or not (
                        _is_nominal(columns, feature)
                        or bins_may_reach(state, node, stats, n_bins[feature], best[0])
                    )
                ):
                    continue
                n_items = _items_of(stats, columns, feature, totals[index], items, keys)
                varies |= n_items > 1
                found = scan_items(state, node, feature, items[:n_items], stats, best[0])
                best = keep_best(best, feature, found)
        store_cut(cuts, part, index, best if best[3] else (NO_CUT, 0, 0, 0))


def _is_nominal(columns: Columns, feature: int) -> bool:
    return len(columns[1]) > 0 and columns[1][feature]


def _items_of(
    stats: Array, columns: Columns, feature: int, total: Array, items: Array, keys: Array
) -> int:
    """Write an item for each bin that holds rows, in the order to scan them, and count them."""
    n_bins, n_items = columns[0][feature], 0
    for code in range(n_bins):
        items[at(n_items)] = (code << POSITION_BITS) | code
        n_items += stats[code * N_CHANNELS + N_CHANNELS - 1] != 0
    items[n_items] = MISSING_ITEM | n_bins
    n_items += stats[n_bins * N_CHANNELS + N_CHANNELS - 1] != 0
    if _is_nominal(columns, feature):
        layout = N_CHANNELS, 1, 1, N_CHANNELS - 1
        order_items(items[:n_items], stats, layout, total, columns[2], keys)
    return n_items


def _describe(
    histograms: Array,
    columns: Columns,
    totals: Array,
    gains: Array,
    features: Array,
    n_belows: Array,
    n_lefts: Array,
    left_totals: Array,
    below: Array,
    above: Array,
    has_missing: Array,
    goes_left: Array,
    is_ranked: Array,
) -> None:
    items, keys = local_array(MAX_BINS, totals[0]), local_array(MAX_BINS, gains)
    for node in range(len(gains)):
        if gains[node] == NO_CUT:
            continue
        stats, n_below = histograms[node, features[node]], n_belows[node]
        n_items = _items_of(stats, columns, features[node], totals[node], items, keys)
        for i in range(n_items):
            code, is_present = items[i] & POSITION_MASK, items[i] < MISSING_ITEM
            is_ranked[node, code] = is_present
            if i < n_below or (n_lefts[node] > n_below and not is_present):
                goes_left[node, code] = True
                for channel in range(N_CHANNELS):
                    left_totals[node, channel] += stats[code * N_CHANNELS + channel]
        below[node] = items[n_below - 1] & POSITION_MASK
        above[node] = items[n_below] & POSITION_MASK if items[n_below] < MISSING_ITEM else np.nan
        has_missing[node] = items[n_items - 1] >= MISSING_ITEM
