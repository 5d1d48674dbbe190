"""Add up many shallow trees. Each is filled out to a complete heap, and rows are staged as keys.

A step is then three loads and an integer comparison, with no pointer to follow and no NaN to
test for::

    slot = 2 * slot + (stage[place[slot] + lane] > key[slot])

The stage holds groups of `GROUP` rows, as uint64 keys that order as the values do. Each feature is
there twice, once with NaN above all values and once with NaN below them::

    place   0               8               16
            x0, NaN high    x0, NaN low     x1, NaN high   ...    (a lane for each row)

A nominal feature's key is its level's bit, which a node tests against its mask of listed levels.
"""

from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, MAGNITUDE_BITS, Array
from gputree.kernels.cpu.intrinsics import at, float_bits, local_array, prefetch, select
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL, Forest

GROUP = 8
"""Rows in step. Their slots stay in registers."""
MAX_DEPTH = 12
MAX_SLOTS_PER_NODE = 32
STAGE_BYTES = 1 << 15
SIGN_BIT = ~MAGNITUDE_BITS
NOMINAL = False  # specialised: whether any node is


class Heaps(NamedTuple):
    """By tree, then slot. The root is slot 1, and a leaf fills all the slots below its own."""

    key: Array  # uint64
    place: Array  # uint32
    mask: Array  # uint64: all ones but at nominal nodes, whose listed levels take the second child
    node: Array  # int32, and one level deeper than the others
    is_nominal: Array  # (features,) bool


def make_heaps(forest: Forest, n_features: int) -> Heaps | None:
    """None if the trees are too deep or sparse for it, or list levels that no mask has room for."""
    routes, n_slots = forest.routes, 1 << min(forest.routes.depth, 32)
    lister, level = routes.listed >> LEVEL_BITS, routes.listed & NO_LEVEL
    is_sparse = len(forest.root) * n_slots > MAX_SLOTS_PER_NODE * len(routes.left)
    if routes.depth > MAX_DEPTH or is_sparse or (level >= 64).any():
        return None
    key, mask = HOST.ordered_bits(routes.threshold + 0.0) ^ SIGN_BIT, np.full(len(routes.left), -1)
    key[lister] = mask[lister] = 0
    np.bitwise_or.at(mask, lister, 1 << level)
    children = routes.left[:, None].repeat(2, axis=1)
    children[:, 1] += routes.left != np.arange(len(key))
    swapped = lister[~routes.missing_left[lister]]
    children[swapped] = children[swapped, ::-1]

    levels = [forest.root[:, None]] * 2
    for _ in range(routes.depth):
        levels.append(children[levels[-1]].reshape(len(forest.root), -1))
    node = np.concatenate(levels, axis=1)
    place = (2 * routes.feature + routes.missing_left) * GROUP
    is_nominal = np.isin(np.arange(n_features), routes.feature[lister])
    key, place, mask = (field[node[:, :n_slots]] for field in (key, place, mask))
    return Heaps(key.view(np.uint64), place.view(np.uint32), mask.view(np.uint64), node, is_nominal)


def make_stages(n_threads: int, n_features: int) -> Array:
    """(threads, groups, places and lanes)"""
    width = 2 * n_features * GROUP
    return HOST.aligned((n_threads, max(8, STAGE_BYTES // (8 * width)), width), np.uint64)


def stage_row(X: Array, row: int, is_nominal: Array, lane: Array) -> None:
    for feature in range(at(X.shape[1])):
        value = np.float64(X[row, feature]) + 0.0  # -0.0 is 0.0
        prefetch(lane, 0)  # keeps LLVM from using scatter instructions, which are slower
        bits = float_bits(value)
        key = bits ^ (bits >> 63 | SIGN_BIT)
        high, low = select(value != value, -1, key), select(value != value, 0, key)
        if NOMINAL and is_nominal[feature]:
            high = low = 1 << int(value) if 0 <= value < 64 else 0
        lane[at(2 * GROUP) * feature] = high
        lane[at(2 * GROUP) * feature + at(GROUP)] = low


def walk_stage(stage: Array, heaps: Heaps, tree: int, depth: int, leaves: Array) -> None:
    """Fill `leaves`, whose length is a multiple of `GROUP`."""
    key, place, mask = heaps.key[tree], heaps.place[tree], heaps.mask[tree]
    slots, node = local_array(GROUP, key), heaps.node[tree]
    for group in range(at(len(leaves) // GROUP)):
        staged = stage[group]
        for lane in range(GROUP):
            slots[lane] = _child(staged, key, place, mask, at(1), lane)
        for _ in range(depth - 1):
            for lane in range(GROUP):
                slots[lane] = _child(staged, key, place, mask, slots[lane], lane)
        for lane in range(GROUP):
            leaves[group * at(GROUP) + at(lane)] = node[slots[lane]]


def _child(staged: Array, key: Array, place: Array, mask: Array, slot: int, lane: int) -> int:
    value = staged[at(place[slot]) + at(lane)]
    return slot + slot + at((value & mask[slot] if NOMINAL else value) > key[slot])
