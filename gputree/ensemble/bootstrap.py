"""Which rows each tree of a forest sees, and how much they weigh there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.grow.exact import Task
from gputree.grow.statistics import summarise, whole_weights
from gputree.kernels import Kernels
from gputree.kernels.structures import Samples, Segments, Weighting

MAX_DRAWS = 2**31 - 1
ROW_STREAM = (1 << 30) + 2
"""Where in a root's random stream the key of its bootstrap is: past those of its children."""


class Bootstrap(NamedTuple):
    n_rows: int
    n_draws: int  # per tree
    running: Array | None  # (n_rows,) int64 running sums of the weights, unless those are equal

    def on(self, space: Space) -> "Bootstrap":
        """A copy in `space` of one that is on the host."""
        running = None if self.running is None else space.from_host(self.running)
        return self._replace(running=running)

    def counts(self, kernels: Kernels, seeds: Sequence[int]) -> Array:
        """(trees * n_rows,) float64"""
        keys = HOST.rules.keyed_hash(HOST.rules.mix(np.array(seeds, np.int64)), ROW_STREAM)
        keys = kernels.space.from_host(keys)
        return kernels.count_draws(keys, self.n_draws, self.n_rows, self.running)


def plan_bootstrap(kernels: Kernels, task: Task, max_samples: float | None) -> Bootstrap:
    """A float `max_samples` is relative to the total weight. Rows of weight 0 never count."""
    space, n_rows, n_used = kernels.space, task.X.shape[0], task.rows.shape[0]
    steps, step_weight = whole_weights(kernels, task.samples, task.rows)
    running, total = None, n_rows
    if steps is not None or n_used < n_rows:
        weights = space.full(n_rows, 0, space.xp.int64)
        space.put(weights, task.rows, 1 if steps is None else steps)
        running = space.running_sum(weights)[1:]
        total = int(space.to_host(running[-1]))
    n_draws = n_used if max_samples is None else max_samples
    if isinstance(max_samples, float):
        n_draws = max_samples * (total * step_weight * task.weight_scale)
    if n_draws > MAX_DRAWS:
        raise ValueError(
            f"max_samples={max_samples} asks for {n_draws:.3g} draws per tree; the limit is "
            f"{MAX_DRAWS:,}. A float is relative to the total weight: pass a number of rows."
        )
    return Bootstrap(n_rows, max(1, int(n_draws)), running)


class Bags(NamedTuple):
    """The rows of several trees. Row ``tree * n + i`` of `samples` is row ``i`` of the data."""

    samples: Samples
    rows: Array  # int32
    roots: Segments


def fill_bags(
    kernels: Kernels, task: Task, bootstrap: Bootstrap | None, seeds: Sequence[int], balances: bool
) -> Bags:
    space, xp, samples = kernels.space, kernels.space.xp, task.samples
    n_trees, n_rows = len(seeds), task.X.shape[0]
    samples = replace(samples, targets=xp.tile(samples.targets, (n_trees, 1)))
    if bootstrap is None:
        samples = replace(samples, weights=xp.tile(samples.weights, (n_trees,)))
        rows = xp.reshape((space.arange(n_trees) * n_rows)[:, None] + task.rows, (-1,))
        sizes = [task.rows.shape[0]] * n_trees
    else:
        counts = bootstrap.counts(kernels, seeds)
        samples = replace(samples, weights=counts, weighting=Weighting.WHOLE)
        is_drawn = counts > 0
        sizes = space.to_host(
            xp.count_nonzero(xp.reshape(is_drawn, (n_trees, -1)), axis=1)
        ).tolist()
        rows = space.flatnonzero(is_drawn, sum(sizes))
    bags = Bags(samples, space.cast(rows, xp.int32), Segments.of_sizes(space, sizes))
    return _balanced(kernels, bags) if balances else bags


def _balanced(kernels: Kernels, bags: Bags) -> Bags:
    """Give the classes in each bag equal weights, and keep the bag's total."""
    space, xp, (samples, rows, roots) = kernels.space, kernels.space.xp, bags
    stats = space.empty((roots.n_rows, samples.n_channels), xp.int64)
    drawn = summarise(kernels, samples, rows, roots, stats)
    weights, labels = space.take(samples.weights, rows), space.take(samples.targets, rows)
    for output in range(labels.shape[1]):
        weights = weights / drawn.value[roots.node, space.cast(labels[:, output], xp.int64)]
    space.put(samples.weights, rows, weights)
    samples = replace(samples, weighting=Weighting.FRACTIONAL)
    weighted = summarise(kernels, samples, rows, roots, stats)
    total = space.cast(weighted.totals[:, -1], xp.float64) * weighted.weight_unit
    factor = space.cast(drawn.totals[:, -1], xp.float64) / total
    space.put(samples.weights, rows, weights * roots.spread(factor))
    return Bags(samples, rows, roots)
