"""The level loop: the one way in which gputree grows trees.

Each pass handles all the nodes of one depth at once: describe them, find their best cuts, choose
which to split, and move their rows into the children. `kernels/structures.py` draws the layout.
"""

from itertools import count

from gputree.arrays import Array
from gputree.columns import Columns
from gputree.grow.assembly import Assembly
from gputree.grow.sampling import FeatureSampler
from gputree.grow.statistics import Statistics
from gputree.grow.stopping import Limits, Stopping, trim
from gputree.kernels.structures import Cuts, Search, Segments
from gputree.model.tree import Tree


def grow(
    columns: Columns,
    statistics: Statistics,
    rows: Array,
    roots: Segments,
    limits: Limits,
    sampler: FeatureSampler,
    trimmed: bool = True,
) -> list[Tree]:
    """Grow a tree from each of the `roots`. Their ranges of `rows` end up grouped by leaf.

    Unless `trimmed`, the trees keep all that was grown, which may be over `max_leaf_nodes`.
    """
    space, nodes = roots.space, roots
    stopping = Stopping(space, limits, statistics)
    assembly = Assembly(space, roots.n_nodes)

    for depth in count():
        summary = statistics.summarise(rows, nodes)
        assembly.add_nodes(summary, statistics.count_rows(nodes, summary))
        if depth == limits.max_depth:
            break

        search = Search(
            is_open=stopping.may_split(nodes, summary),
            features=sampler.features(columns, rows, nodes),
            min_rows=limits.min_samples_leaf,
            min_weight=stopping.min_weight,
            may_miss=columns.may_miss,
            **statistics.scoring,
        )
        cuts = columns.best_cuts(statistics.stats, rows, nodes, summary, search)
        gain = statistics.relative_gain(summary, cuts.gain)
        is_split = stopping.accepts(cuts, gain)

        # The level's one wait for the device: the next level's shapes depend on these two.
        n_splits, n_rows = space.count_selected(is_split, nodes.count)
        if n_splits == 0:
            break
        chosen = space.flatnonzero(is_split, n_splits)
        parents = nodes.select(chosen, n_rows)
        cuts = Cuts._make([space.take(field, chosen) for field in cuts])

        is_last = depth + 1 == limits.max_depth
        neighbours, n_left = columns.split(rows, parents, chosen, cuts, is_last)
        assembly.add_splits(is_split, cuts, neighbours, space.take(gain, chosen))
        nodes = parents.children(n_left)
        stopping.descend(chosen)
        sampler.descend(chosen)

    trees = assembly.finish(statistics, sampler.n_features)
    return [trim(tree, limits.max_leaf_nodes) for tree in trees] if trimmed else trees
