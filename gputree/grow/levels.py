"""The level loop: the one way in which gputree grows a tree.

Each pass handles all the nodes of one depth at once: describe them, find their best cuts, choose
which to split, and move their rows into the children. `gputree.kernels.interface` draws the layout.
"""

from itertools import count

from gputree.arrays import Array
from gputree.columns.sorted import SortedColumns
from gputree.grow.assembly import Assembly
from gputree.grow.sampling import FeatureSampler
from gputree.grow.statistics import CentredTargets
from gputree.grow.stopping import Limits, Stopping
from gputree.kernels import Kernels
from gputree.kernels.interface import Cuts, Search, Segments
from gputree.model.tree import Tree


def grow(
    kernels: Kernels,
    columns: SortedColumns,
    statistics: CentredTargets,
    rows: Array,
    limits: Limits,
    sampler: FeatureSampler,
) -> Tree:
    """Grow a tree on `rows`, which ends up grouped by leaf."""
    space, xp = kernels.space, kernels.space.xp
    n_rows = rows.shape[0]
    nodes = Segments(space, space.full(1, 0, xp.int64), space.full(1, n_rows, xp.int64), n_rows)
    go_left, moved = space.empty(n_rows, xp.bool), space.empty(n_rows, xp.int32)
    stopping = Stopping(space, limits, statistics)
    assembly = Assembly(space)

    for depth in count():
        summary = statistics.summarise(rows, nodes)
        assembly.add_nodes(nodes, summary)
        if depth == limits.max_depth:
            break

        search = Search(
            is_open=stopping.may_split(nodes, summary),
            features=sampler.features(columns, nodes),
            min_rows=limits.min_samples_leaf,
            min_weight=stopping.min_weight,
            may_miss=columns.may_miss,
        )
        cuts = columns.best_cuts(statistics.stats, nodes, summary, search)
        gain = statistics.relative_gain(summary, cuts.gain)
        is_split = stopping.accepts(cuts, gain)

        # The level's one wait for the device: the next level's shapes depend on these two.
        n_splits, n_rows = space.count_selected(is_split, nodes.count)
        if n_splits == 0:
            break
        chosen = space.flatnonzero(is_split, n_splits)
        parents = nodes.select(chosen, n_rows)
        cuts = Cuts._make(space.take(field, chosen) for field in cuts)

        neighbours = columns.route(rows, parents, cuts, go_left)
        assembly.add_splits(is_split, cuts, neighbours, space.take(gain, chosen))
        kernels.partition_rows(rows, parents, cuts.n_left, go_left, moved)
        if depth + 1 != limits.max_depth:
            columns.follow(parents, cuts.n_left, moved)
        nodes = parents.children(cuts.n_left)
        stopping.descend(chosen)
        sampler.descend(chosen)

    return stopping.trim(assembly.finish(statistics, sampler.n_features))
