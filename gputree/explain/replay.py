"""Send the training data down a fitted tree again, stopping at each level as the grower did."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from gputree.arrays import Array
from gputree.explain.level import Level, TrainingRows
from gputree.explain.text import count_leaves
from gputree.grow.stopping import ROUNDING, Limits
from gputree.kernels.structures import Segments
from gputree.model.prediction import Predictor
from gputree.model.tree import Tree


def replay(
    training: TrainingRows, tree: Tree, limits: Limits, max_depth: int | None
) -> Iterator[tuple[np.ndarray, Level, Array]]:
    """For each depth: the numbers of the nodes that split, their level, and each position's side.

    Sides come from prediction, whatever the kind of split: with leaves ranked from left to right,
    a row goes left if its leaf ranks before all those of the right child.
    """
    kernels, space, xp = training.kernels, training.space, training.space.xp
    n_leaves = count_leaves(tree)
    first_rank, start = np.zeros((2, tree.node_count), np.int64)
    for parents, children in tree.levels():
        for firsts, sizes in ((first_rank, n_leaves), (start, tree.nodes.n_rows)):
            firsts[children] = firsts[parents]
            firsts[children][1::2] += sizes[children][::2]
    rank = space.take(space.from_host(first_rank), Predictor(tree).leaves(kernels, training.values))
    leaves = np.flatnonzero(~tree.nodes.is_split)
    _check_leaves(training, tree, leaves[np.argsort(first_rank[leaves])], rank)

    root_weight = float(tree.nodes.weight[0]) / training.weight_scale
    min_weight = limits.min_weight_fraction_leaf * root_weight * (1 - ROUNDING)
    moved = xp.empty_like(training.rows)
    for first, last in islice(pairwise(tree.level_starts[:-1]), max_depth):
        numbers = first + np.flatnonzero(tree.nodes.is_split[first:last])
        count, left = tree.nodes.n_rows[numbers], tree.children_left[numbers]
        nodes = replace(
            Segments.of_sizes(space, count.tolist()), start=space.from_host(start[numbers])
        )
        row_rank = space.take(rank, space.take(training.rows, nodes.position))
        go_left = space.full(training.n_rows, False, xp.bool)
        first_right = nodes.spread(space.from_host(first_rank[left + 1]))
        space.put(go_left, nodes.position, row_rank < first_right)
        yield numbers, Level.of(training, nodes, limits.min_samples_leaf, min_weight), go_left
        n_left = space.from_host(tree.nodes.n_rows[left])
        kernels.partition_rows(training.rows, nodes, n_left, go_left, moved)
        kernels.partition_items(training.items, nodes, n_left, moved)


def other_data(finding: str) -> ValueError:
    return ValueError(
        f"This data does not reproduce the tree: {finding}. Pass the X, y and sample_weight that "
        "it was fitted on."
    )


def _check_leaves(training: TrainingRows, tree: Tree, leaves: np.ndarray, rank: Array) -> None:
    """Compare all `leaves`, given from left to right. If they match, so do the nodes above."""
    space = training.space
    n_outputs = training.samples.targets.shape[1]
    if training.n_rows != tree.nodes.n_rows[0]:
        raise other_data(
            f"it has {training.n_rows} rows of positive weight, not {tree.nodes.n_rows[0]}"
        )
    if n_outputs != tree.n_outputs:
        raise other_data(f"y has {n_outputs} outputs, not {tree.n_outputs}")
    if training.samples.n_classes != tree.classes_per_output:
        raise other_data("y has other classes")

    def compare(noun: str, found: np.ndarray, fitted: np.ndarray) -> None:
        fitted = fitted[leaves]
        differs = ~np.isclose(found, fitted, rtol=ROUNDING, atol=0)
        for index in map(tuple, np.argwhere(differs)[:1]):
            raise other_data(
                f"the {noun} of node {leaves[index[0]]} is {found[index]}, not {fitted[index]}"
            )

    rank = space.take(rank, training.rows)
    counts = np.bincount(space.to_host(rank), minlength=len(leaves))
    compare("row count", counts, tree.nodes.n_rows)
    rows = space.take(training.rows, space.xp.argsort(rank))
    stats = training.new_stats(training.n_rows)
    nodes = Segments.of_sizes(space, counts.tolist())
    summary = training.summarise(rows, nodes, stats)
    groups = training.describe(summary)
    compare("weight", groups.weight, tree.nodes.weight)
    compare("value", groups.mean, tree.nodes.value)
    compare("impurity", space.to_host(summary.impurity) / n_outputs, tree.nodes.impurity)
