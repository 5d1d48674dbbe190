"""Scan sorted columns.

Nodes are the outer loop. A node's statistics then stay in cache for all its features, and its best
gain so far lets the scan skip most of the later ones.
"""

from typing import Any

import numpy as np

from gputree.arrays import HOST, Array
from gputree.criteria import Criterion
from gputree.kernels.cpu.cuts import (
    N_OUTPUTS,
    SCRATCH_PER_CHANNEL,
    SUM_CELLS,
    Node,
    State,
    open_node,
    scan_constants,
    scan_items,
    scan_settings,
    scan_state,
)
from gputree.kernels.cpu.intrinsics import at, local_array, prefetch, select
from gputree.kernels.cpu.lanes import LANES
from gputree.kernels.cpu.shortlist import (
    MAX_ROWS,
    Room,
    make_room,
    scan_pair,
    scan_rows,
    weigh_rows,
)
from gputree.kernels.cpu.threads import Task, Threaded, part_of, task_kernel
from gputree.kernels.portable.scan import first_best
from gputree.kernels.structures import POSITION_BITS, POSITION_MASK, Cuts, Search, Segments, Summary
from gputree.rules import NO_CUT

# Specialised by `scan_with`.
scan_column: Any = None
SHORTLIST_ROWS = 0
BY_RANK = False


def best_cuts(
    kernels: Threaded, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
) -> Cuts:
    parts = {"write_keys": _write_keys, "scan_column": _scan_column}
    return scan_with(kernels, (items,), stats, nodes, summary, search, **parts)


def _write_keys(columns: tuple[Array], feature: int, start: int, count: int, keys: Array) -> bool:
    prefetch(columns[0], feature * columns[0].shape[1] + start + count + 16)
    items = columns[0][at(feature)]
    if (items[at(start)] ^ items[at(start + count - 1)]) >> POSITION_BITS == 0:
        return False
    for position in range(at(start), at(start + count)):
        keys[at((items[position] & POSITION_MASK) - start)] = items[position] >> POSITION_BITS
    return True


def _scan_column(
    state: State,
    node: Node,
    columns: tuple[Array],
    thread: int,
    feature: int,
    start: int,
    count: int,
    stats: Array,
    best: float,
) -> tuple[float, int, int]:
    items = columns[0]
    prefetch(items, feature * items.shape[1] + start + count + 16)
    column = items[at(feature), at(start) : at(start + count)]
    return scan_items(state, node, feature, column, stats, best)


def scan_with(
    kernels: Threaded,
    columns: tuple[Array, ...],
    stats: Array,
    nodes: Segments,
    summary: Summary,
    search: Search,
    **constants: Any,
) -> Cuts:
    """`best_cuts` for any `columns`. `constants` name the functions that read them."""
    n_slots = search.features.shape[1]
    bounds, parts = kernels.tiles(nodes, n_slots, n_slots)
    is_plain = search.criterion is Criterion.SQUARES and search.direction is None
    most_rows = MAX_ROWS if constants.get("BY_RANK") else MAX_ROWS // 2  # sorting is spared too
    constants["SHORTLIST_ROWS"] = most_rows * (is_plain and not search.counted)
    kernel, inputs, cuts = prepare_scan(
        kernels, _scan_nodes, stats.shape[1], summary, search, parts, **constants
    )
    room = make_room(kernels.n_threads, n_slots, summary.n_sums)
    layout = columns, room, stats.ravel(), nodes.start, nodes.count
    kernels.launch(kernel, bounds, *layout, *inputs, tuple(cuts), parts=parts)
    return first_best(HOST, cuts)


def prepare_scan(
    kernels: Threaded,
    function: Any,
    n_channels: int,
    summary: Summary,
    search: Search,
    parts: int,
    **constants: Any,
) -> tuple[Any, tuple[Any, ...], Cuts]:
    """A scanning kernel, the arguments that all of them take, and room for each part's cuts."""
    n_nodes, n_outputs = len(summary.value), summary.n_sums
    scratch = kernels.scratch(SCRATCH_PER_CHANNEL * (n_channels + LANES))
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
    constants |= scan_constants(n_outputs, n_channels, search)
    return task_kernel(function, **constants), inputs, cuts


def _scan_nodes(
    task: Task,
    columns: tuple[Array, ...],
    rooms: tuple[Array, ...],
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
    room = Room(rooms[0][thread], rooms[1][thread], rooms[2][thread])
    for index in range(at(first), at(last)):
        best = NO_CUT, 0, 0, 0
        if is_open[index]:
            start, count = starts[index], counts[index]
            node = open_node(state, totals[index], weight_units[index])
            drawn = features[min(index, at(len(features) - 1)), at(first_slot) : at(last_slot)]
            weighed = 0, 0.0, 0.0
            if SHORTLIST_ROWS > 0 and 2 < count <= SHORTLIST_ROWS:
                weighed = weigh_rows(state, node, stats, start, count, room.terms)
            if SHORTLIST_ROWS > 0 and (count == 2 or weighed[0] > 0):
                gain, feature, n_below, n_left, key = (
                    scan_pair(state, node, columns, drawn, stats, start, room.keys)
                    if count == 2
                    else scan_rows(state, node, columns, drawn, stats, start, count, room, weighed)
                )
                if BY_RANK:
                    n_below, n_left = key + 1, key + 1 + (n_left > n_below)
                best = gain, feature, n_below, n_left
            else:
                for feature in drawn:
                    found = scan_column(
                        state, node, columns, thread, feature, start, count, stats, best[0]
                    )
                    best = keep_best(best, feature, found)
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
