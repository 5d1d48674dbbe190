"""Grow a forest in batches of trees that share a frontier.

A tree depends on its own seed alone. So the size of the batches, and which thread grows which,
change only the time and memory that a fit takes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from gputree.arrays import HOST, Array
from gputree.columns.shared import share_columns
from gputree.ensemble.bootstrap import Bootstrap, fill_bags
from gputree.grow.exact import Task
from gputree.grow.statistics import CentredTargets
from gputree.kernels import Kernels, make_kernels
from gputree.kernels.structures import Segments, Weighting
from gputree.model.prediction import ForestPredictor
from gputree.model.tree import Tree

CPU_BATCH_BYTES = 1 << 24
"""A larger batch spreads the Python of a level over more trees, but leaves the cache."""
MIN_BATCH_ROWS = 1 << 16
"""With fewer rows the Python costs more than the cache does, so a batch may be 4 times as large."""
CPU_FOREST_BYTES = 1 << 31
"""For all batches in progress. Where one tree needs more, all threads work on that one."""
DEVICE_BATCH_BYTES, DEVICE_BATCH_SHARE = 1 << 33, 8
"""At most, and at most this part of a card's free memory: temporaries take several times more."""
MAX_WORKERS = 8
"""Batches in progress at once. More would queue for the GIL, so further threads help these."""
BYTES_PER_ROW = 64
"""Beyond columns and channels: positions, weights, targets and a level's nodes."""


def grow_forest(
    kernels: Kernels,
    task: Task,
    bootstrap: Bootstrap | None,
    seeds: Sequence[int],
    balances: bool,
    advance: Callable[[int], object],
) -> list[Tree]:
    """A tree for each seed. `advance` is told how many have just been finished."""
    space, n_rows = kernels.space, task.X.shape[0]
    shared = share_columns(kernels, task.X, task.n_drawn, task.nominal)
    root = _root(kernels, task, bootstrap)
    weight_scale = task.weight_scale if bootstrap is None else 1.0
    tree_bytes = n_rows * (BYTES_PER_ROW + shared.bytes_per_row + 8 * task.samples.n_channels)
    n_workers = min(kernels.n_threads, len(seeds), MAX_WORKERS, CPU_FOREST_BYTES // tree_bytes) or 1
    on_card = min(DEVICE_BATCH_BYTES, space.free_bytes() // DEVICE_BATCH_SHARE)
    # Cuts that peel present values off missing ones make many more levels, each with its Python.
    least_rows = MIN_BATCH_ROWS * (4 if shared.may_miss else 1)
    on_cpu = min(max(CPU_BATCH_BYTES, least_rows * tree_bytes // n_rows), 4 * CPU_BATCH_BYTES)
    size = (on_cpu if space is HOST else on_card) // tree_bytes
    size = max(1, size) if task.limits.max_leaf_nodes is None else 1
    n_batches = min(len(seeds), -(-len(seeds) // (size * n_workers)) * n_workers)
    bounds = list(pairwise(len(seeds) * i // n_batches for i in range(n_batches + 1)))

    def grow_batch(number: int) -> list[Tree]:
        batch = seeds[slice(*bounds[number])]
        own = make_kernels(space, kernels.name, kernels.n_threads // n_workers)
        with space.activate():
            samples, rows, roots = fill_bags(own, task, bootstrap, batch, balances)
            statistics = CentredTargets(own, samples, roots.n_rows, weight_scale)
            statistics.root = root
            trees = task.grow(shared.for_roots(own, rows, roots), statistics, rows, roots, batch)
        advance(len(trees))
        return trees

    workers = make_kernels(space, kernels.name, n_workers)
    batches = workers.map(grow_batch, range(n_batches), tree_bytes * len(seeds) // n_batches)
    return [tree for batch in batches for tree in batch]


def _root(kernels: Kernels, task: Task, bootstrap: Bootstrap | None) -> tuple[float, float]:
    """`Statistics.root` for all the rows."""
    space, samples, n_rows = kernels.space, task.samples, task.rows.shape[0]
    if bootstrap is not None:  # any weights give the same unit; the trees' kind is compiled anyway
        ones = space.full(task.X.shape[0], 1.0, space.xp.float64)
        samples = replace(samples, weights=ones, weighting=Weighting.WHOLE)
    statistics = CentredTargets(kernels, samples, n_rows, task.weight_scale)
    statistics.summarise(task.rows, Segments.of_sizes(space, [n_rows]))
    unit, weight = statistics.root
    return unit, weight if bootstrap is None else float(bootstrap.n_draws)


def out_of_bag(
    kernels: Kernels,
    X: Array,
    bootstraps: Sequence[Bootstrap],
    seeds: Sequence[int],
    forest: ForestPredictor,
) -> Array:
    """(rows, values) Each row's mean over the trees that did not draw it; NaN if all did."""
    space, xp = kernels.space, kernels.space.xp
    sums = space.full((X.shape[0], forest.trees[0].nodes.value.shape[1]), 0.0, xp.float64)
    n_trees = space.full(X.shape[0], 0.0, xp.float64)
    for number, (bootstrap, seed) in enumerate(zip(bootstraps, seeds, strict=True)):
        is_out = bootstrap.counts(kernels, [seed]) == 0
        n_trees += space.cast(is_out, xp.float64)
        if n_out := int(space.to_host(xp.count_nonzero(is_out))):
            rows = space.cast(space.flatnonzero(is_out, n_out), xp.int32)
            forest.add(kernels, X, sums, range(number, number + 1), rows)
    return sums / n_trees[:, None]
