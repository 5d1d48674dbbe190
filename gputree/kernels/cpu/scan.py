"""Scan sorted columns.

Nodes are the outer loop. A node's statistics then stay in cache for all its features, and its best
gain so far lets the scan skip most of the later ones.
"""

from typing import Any

import numpy as np

from gputree.arrays import HOST, Array
from gputree.kernels.cpu.cuts import (
    N_OUTPUTS,
    SUM_CELLS,
    open_node,
    scan_constants,
    scan_items,
    scan_settings,
    scan_state,
)
from gputree.kernels.cpu.intrinsics import at, local_array, prefetch, select
from gputree.kernels.cpu.threads import Task, Threaded, part_of, task_kernel
from gputree.kernels.interface import Cuts, Search, Segments, Summary
from gputree.kernels.portable.scan import first_best
from gputree.rules import NO_CUT


def best_cuts(
    kernels: Threaded, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
) -> Cuts:
    n_slots = search.features.shape[1]
    bounds, parts = kernels.tiles(nodes, n_slots, n_slots)
    kernel, inputs, cuts = prepare_scan(
        kernels, _scan_nodes, stats.shape[1], summary, search, parts
    )
    columns = items, stats.ravel(), nodes.start, nodes.count
    kernels.launch(kernel, bounds, *columns, *inputs, tuple(cuts), parts=parts)
    return first_best(HOST, cuts)


def prepare_scan(
    kernels: Threaded, function: Any, n_channels: int, summary: Summary, search: Search, parts: int
) -> tuple[Any, tuple[Any, ...], Cuts]:
    """A scanning kernel, the arguments that all of them take, and room for each part's cuts."""
    n_nodes, n_outputs = len(summary.value), summary.n_sums
    scratch = kernels.scratch(3 * n_channels)
    inputs = (
        summary.totals,
        summary.weight_unit,
        search.is_open,
        search.features,
        scan_settings(n_outputs, n_channels, search),
        scratch,
        scratch.view(np.float64),
    )
    cuts = Cuts(np.empty((parts, n_nodes)), *np.empty((3, parts, n_nodes), np.int32))
    return task_kernel(function, **scan_constants(n_outputs, n_channels, search)), inputs, cuts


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
    settings: tuple[Any, ...],
    scratch: Array,
    float_scratch: Array,
    cuts: tuple[Array, ...],
) -> None:
    first, last, part, thread = task
    first_slot, last_slot = part_of(features.shape[1], part, len(cuts[0]))
    sums = local_array(SUM_CELLS, scratch[thread])
    state = scan_state(settings, sums, local_array(N_OUTPUTS, float_scratch[thread]))
    for index in range(at(first), at(last)):
        best = NO_CUT, 0, 0, 0
        if is_open[index]:
            start, count = starts[index], counts[index]
            node = open_node(state, totals[index], weight_units[index])
            drawn = features[min(index, at(len(features) - 1))]
            for slot in range(at(first_slot), at(last_slot)):
                feature = drawn[slot]
                prefetch(items, feature * items.shape[1] + start + count + 16)
                column = items[at(feature), at(start) : at(start + count)]
                best = keep_best(
                    best, feature, scan_items(state, node, feature, column, stats, best[0])
                )
                if (count == 2) & (best[3] > 0):  # any other cut would be the same one
                    break
        store_cut(cuts, part, index, best)


Cut = tuple[float, int, int, int]
"""One node's entry in `Cuts`."""


def keep_best(best: Cut, feature: int, found: tuple[float, int, int]) -> Cut:
    """`found` is from `scan_items`, which has applied the tie rule."""
    gain, n_below, n_left = found
    is_new = n_left > 0
    return (
        gain,
        select(is_new, feature, best[1]),
        select(is_new, n_below, best[2]),
        select(is_new, n_left, best[3]),
    )


def store_cut(cuts: tuple[Array, ...], part: int, node: int, cut: Cut) -> None:
    cuts[0][part, node], cuts[1][part, node], cuts[2][part, node], cuts[3][part, node] = cut
