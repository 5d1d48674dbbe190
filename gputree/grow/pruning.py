"""Minimal cost-complexity pruning.

A subtree is worth its leaves while ``alpha`` is below its gain per split. Working upwards, each
split starts a *block*, and absorbs the blocks below it that would outlast it: they fall with it.
The blocks that remain are the steps of the pruning path.
"""

import heapq
from typing import NamedTuple

import numpy as np

from gputree.model.tree import Tree


class Block(NamedTuple):
    order: float  # minus the gain per split, so that a heap yields the most lasting block first
    gain: float
    n_splits: int


def prune(tree: Tree, alpha: float) -> Tree:
    if alpha == 0:
        return tree
    # Blocks are found split by split, so first drop the subtrees in which no gain comes near.
    tree = tree.keeping(_in_user_units(tree, _greatest_gains(tree)) >= alpha / 2)
    return tree.keeping(_in_user_units(tree, _blocks(tree)[0]) > alpha)


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The alphas at which the tree shrinks, from 0, and the total leaf impurity after each."""
    blocks = np.array(sorted(_blocks(tree)[1], reverse=True)).reshape(-1, 3)
    is_leaf, weight = ~tree.nodes.is_split, tree.nodes.weight
    impurity = np.sum(tree.impurity[is_leaf] * (weight[is_leaf] / weight[0]))
    alphas, gains = _in_user_units(tree, -blocks[:, 0]), _in_user_units(tree, blocks[:, 1])
    return np.append(0.0, alphas), np.cumsum(np.append(impurity, gains))


def _in_user_units(tree: Tree, gains: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return gains * tree.gain_unit * tree.gain_unit


def _greatest_gains(tree: Tree) -> np.ndarray:
    """The greatest gain at or below each split."""
    greatest = tree.per_node(tree.splits.gain, 0.0, np.float64)
    for parents, level in reversed(list(tree.levels())):
        np.maximum.at(greatest, parents, greatest[level].copy())
    return greatest[tree.split_nodes]


def _blocks(tree: Tree) -> tuple[np.ndarray, list[Block]]:
    """The relative alpha of the block that each split starts, and the blocks that remain."""
    gains, nodes = tree.splits.gain.tolist(), tree.split_nodes.tolist()
    alphas = np.empty(len(gains))
    heaps: dict[int, list[Block]] = {}
    for split in reversed(range(len(gains))):
        heap, smaller = heaps.pop(2 * split + 1, []), heaps.pop(2 * split + 2, [])
        if len(smaller) > len(heap):
            heap, smaller = smaller, heap
        for block in smaller:
            heapq.heappush(heap, block)
        gain, n_splits = gains[split], 1
        while heap and -heap[0].order >= gain / n_splits:
            block = heapq.heappop(heap)
            gain, n_splits = gain + block.gain, n_splits + block.n_splits
        alphas[split] = gain / n_splits
        heapq.heappush(heap, Block(-gain / n_splits, gain, n_splits))
        heaps[nodes[split]] = heap
    return alphas, heaps.get(0, [])
