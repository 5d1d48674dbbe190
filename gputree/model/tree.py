"""A fitted tree.

Nodes are numbered level by level, left to right. So one flag per node gives the whole shape: the
children of the j-th node that splits are nodes 2j + 1 and 2j + 2. scikit-learn's arrays are
derived from that when they are first asked for.

A split on a *nominal* feature (unordered categories, held as level numbers) has no threshold. It
lists the levels that go the other way from missing values; every other level goes with them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gputree.arrays import HOST
from gputree.kernels import make_kernels
from gputree.kernels.structures import LEVEL_BITS
from gputree.lazy import cached_property

LEAF = -1
"""The child of a leaf."""
UNDEFINED = -2
"""The feature and threshold of a leaf."""


class Nodes(NamedTuple):
    """One entry per node."""

    is_split: np.ndarray  # bool
    value: np.ndarray  # (nodes, outputs) float64, or the shares of each output's classes in turn
    impurity: np.ndarray  # float64
    n_rows: np.ndarray  # int32
    weight: np.ndarray  # float64


class Splits(NamedTuple):
    """One entry per node that splits, in node order."""

    feature: np.ndarray  # int32
    below: np.ndarray  # float64: the node's greatest value on the left; NaN if nominal
    above: np.ndarray  # float64: its least on the right; NaN if nominal, or only missing go right
    missing_left: np.ndarray  # bool
    has_missing: np.ndarray  # bool: whether that side was learned from missing values
    gain: np.ndarray  # float64: the fall in the tree's impurity, over `Tree.gain_unit` squared


def _frozen(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array


def thresholds_of(below: np.ndarray, above: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Per split. NaN for the splits that `nominal` numbers."""
    with HOST.activate():
        thresholds = np.where(np.isnan(above), np.inf, HOST.rules.threshold(below, above))
    thresholds[nominal] = np.nan
    return thresholds


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """The node arrays of one tree, under scikit-learn's names and shapes. All are read-only."""

    nodes: Nodes
    splits: Splits
    n_features: int
    gain_unit: float  # kept apart from the gains, because their product may overflow or vanish
    listed: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """``split << LEVEL_BITS | level`` for each listed level, rising."""
    classes_per_output: tuple[int, ...] = ()  # none for regression

    def __post_init__(self) -> None:
        for array in (*self.nodes, *self.splits, self.listed):
            _frozen(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, each.name) for each in fields(self))

    def __repr__(self) -> str:
        return f"<Tree of {self.n_leaves} leaves and depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return len(self.nodes.is_split)

    @property
    def n_leaves(self) -> int:
        return len(self.splits.feature) + 1

    @property
    def n_outputs(self) -> int:
        return len(self.classes_per_output) or self.nodes.value.shape[1]

    @property
    def n_classes(self) -> np.ndarray:
        return np.array(self.classes_per_output or [1] * self.n_outputs, np.intp)

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    @property
    def max_depth(self) -> int:
        return len(self.level_starts) - 2

    @cached_property
    def value(self) -> np.ndarray:
        """(nodes, outputs, classes), where outputs of fewer classes are padded with 0."""
        is_class = np.arange(self.max_n_classes) < self.n_classes[:, None]
        if is_class.all():
            return _frozen(self.nodes.value.reshape(-1, *is_class.shape))
        value = np.zeros((self.node_count, *is_class.shape))
        value[:, is_class] = self.nodes.value
        return _frozen(value)

    @property
    def impurity(self) -> np.ndarray:
        return self.nodes.impurity

    @property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.nodes.weight

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        return _frozen(self.nodes.n_rows.astype(np.intp))

    @cached_property
    def children_left(self) -> np.ndarray:
        return _frozen(self.per_node(np.arange(1, self.node_count, 2), LEAF, np.intp))

    @cached_property
    def children_right(self) -> np.ndarray:
        return _frozen(self.per_node(np.arange(2, self.node_count, 2), LEAF, np.intp))

    @cached_property
    def feature(self) -> np.ndarray:
        return _frozen(self.per_node(self.splits.feature, UNDEFINED, np.intp))

    @cached_property
    def threshold(self) -> np.ndarray:
        return _frozen(self.per_node(self.split_thresholds(), UNDEFINED, np.float64))

    @cached_property
    def missing_go_to_left(self) -> np.ndarray:
        return _frozen(self.per_node(self.splits.missing_left, 0, np.uint8))

    @cached_property
    def split_nodes(self) -> np.ndarray:
        """The node of each split. The parent of node ``i`` is ``split_nodes[(i - 1) // 2]``."""
        return _frozen(np.flatnonzero(self.nodes.is_split))

    @cached_property
    def level_starts(self) -> list[int]:
        """The first node of each level, then `node_count`."""
        starts = [0, 1]
        while starts[-1] < self.node_count:
            n_splits = np.count_nonzero(self.nodes.is_split[starts[-2] : starts[-1]])
            starts.append(starts[-1] + 2 * int(n_splits))
        return starts

    def levels(self) -> Iterator[tuple[np.ndarray, slice]]:
        """From the top, each level below the root: its nodes' parents, and its nodes."""
        for first, last in pairwise(self.level_starts[1:]):
            yield np.repeat(self.split_nodes[first // 2 : last // 2], 2), slice(first, last)

    def first_positions(self) -> np.ndarray:
        """Where each node's rows begin, once they are grouped by leaf from left to right."""
        start = np.zeros(self.node_count, np.int64)
        start[2::2] = self.nodes.n_rows[1::2]
        for parents, level in self.levels():
            start[level] += start[parents]
        return start

    def per_node(self, per_split: np.ndarray, at_leaves: float, dtype: Any) -> np.ndarray:
        array = np.full(self.node_count, at_leaves, dtype)
        array[self.split_nodes] = per_split
        return array

    def split_thresholds(self) -> np.ndarray:
        return thresholds_of(self.splits.below, self.splits.above, self.listed >> LEVEL_BITS)

    def listed_levels(self, split: int) -> np.ndarray:
        """The levels that go against `Splits.missing_left`. None, unless the split is nominal."""
        first, last = self.listed.searchsorted([split << LEVEL_BITS, (split + 1) << LEVEL_BITS])
        return self.listed[first:last] - (split << LEVEL_BITS)

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf. `X` is numbers on the host, with level numbers for nominal features."""
        from gputree.model.prediction import Predictor  # which imports this module

        X = np.ascontiguousarray(X.toarray() if scipy.sparse.issparse(X) else X, np.float64)
        if X.shape[1:] != (self.n_features,):
            raise ValueError(f"X must have shape (rows, {self.n_features}), not {X.shape}.")
        return Predictor(self).leaves(make_kernels(HOST, "portable", 1), X)

    def predict(self, X: Any) -> np.ndarray:
        """The `value` of each row's leaf, without the axis of outputs if there is one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_node_depths(self) -> np.ndarray:
        """Each node's depth, the root's being 1 as in scikit-learn."""
        return np.repeat(np.arange(1, self.max_depth + 2), np.diff(self.level_starts))

    def feature_gains(self) -> np.ndarray:
        """The sum of each feature's `Splits.gain`."""
        gains = np.bincount(self.splits.feature, self.splits.gain, self.n_features)
        return gains.astype(np.float64, copy=False)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        gains = self.feature_gains()
        if not normalize:
            return gains * self.gain_unit * self.gain_unit
        return gains / gains.sum() if gains.any() else gains

    def keeping(self, wanted: np.ndarray) -> "Tree":
        """The subtree of the splits that are `wanted` (bool per split), with all above them."""
        is_split = self.per_node(wanted, False, bool)
        is_kept = np.ones(self.node_count, bool)
        for parents, level in self.levels():
            is_kept[level] = is_split[parents]
            is_split[level] &= is_kept[level]
        nodes = Nodes._make(array[is_kept] for array in self.nodes._replace(is_split=is_split))
        stays = is_split[self.split_nodes]
        splits = Splits._make(array[stays] for array in self.splits)
        listed = self.listed[stays[self.listed >> LEVEL_BITS]]
        if len(listed):
            listed = listed - (np.cumsum(~stays)[listed >> LEVEL_BITS] << LEVEL_BITS)
        return replace(self, nodes=nodes, splits=splits, listed=listed)
