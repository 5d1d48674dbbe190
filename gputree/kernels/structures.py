"""The data that passes in and out of the kernels.

**Positions.** A fit keeps its rows in one array, ``rows``, in which each node owns a range of
*positions*. A split reorders that range, left child first. A leaf's range is not touched again::

    position  0 1 2 3 4 5 6 7
    depth 0  [0 1 2 3 4 5 6 7]
    depth 1  [1 4 6][0 2 3 5 7]
    depth 2   1 4 6 [2 7][0 3 5]      the first node became a leaf

**Items.** A sorted column holds one int64 *item* per position: a 32-bit code that orders as the
feature's values do, above the position of the row. Within a node's range items rise, and missing
values come last.

**Statistics** are int64, positions by channels: one per output or class, then the weight, unless
all rows weigh the same. Where an item stands for any number of rows (a bin, or a row's draws in a
resample), the last channel counts them; it may be the weight channel itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from gputree.arrays import Array, Space
from gputree.criteria import Criterion
from gputree.lazy import cached_property

POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1
MISSING_CODE = (1 << 31) - 1
MISSING_ITEM = MISSING_CODE << POSITION_BITS
"""Items from here up are missing values."""
LEVEL_BITS = 16
"""A nominal feature's values are level numbers of this size."""
NO_LEVEL = (1 << LEVEL_BITS) - 1


@dataclass(frozen=True)
class Segments:
    """Nodes as non-empty ranges of positions, in rising order.

    Array code lines the ranges up without gaps; the properties describe that *packed* order.
    """

    space: Space
    start: Array  # (nodes,) int64
    count: Array  # (nodes,) int64
    n_rows: int  # the sum of `count`

    @classmethod
    def of_sizes(cls, space: Space, sizes: Sequence[int]) -> "Segments":
        """Ranges that follow each other from position 0."""
        if len(sizes) == 1:  # nothing to upload
            start, count = (space.full(1, value, space.xp.int64) for value in (0, sizes[0]))
            return cls(space, start, count, sizes[0])
        count = np.array(sizes, np.int64)
        return cls(
            space, space.from_host(count.cumsum() - count), space.from_host(count), sum(sizes)
        )

    @property
    def n_nodes(self) -> int:
        return self.start.shape[0]

    @cached_property
    def offset(self) -> Array:
        """(nodes + 1,) The bounds of each node in packed order."""
        return self.space.running_sum(self.count)

    @cached_property
    def node(self) -> Array:
        """(n_rows,) The node of each packed row."""
        space = self.space
        is_first = space.full(self.n_rows, False, space.xp.bool)
        space.put(is_first, self.offset[1:-1], True)
        return space.running_sum(is_first)[1:]

    @cached_property
    def position(self) -> Array:
        """(n_rows,) The position of each packed row."""
        return self.space.arange(self.n_rows) + self.spread(self.start - self.offset[:-1])

    def spread(self, per_node: Array) -> Array:
        """Repeat each node's entry (last axis) for its rows."""
        return self.space.take(per_node, self.node, axis=-1)

    def sum(self, per_row: Array) -> Array:
        """Each node's int64 sum along the last axis."""
        bounds = self.space.take(self.space.running_sum(per_row), self.offset, axis=-1)
        return bounds[..., 1:] - bounds[..., :-1]

    def max(self, per_row: Array) -> Array:
        """Each node's largest int64 along the last axis."""
        return self.space.segment_max(per_row, self.offset, self.node)

    def select(self, nodes: Array, n_rows: int) -> "Segments":
        take = self.space.take
        return Segments(self.space, take(self.start, nodes), take(self.count, nodes), n_rows)

    def children(self, n_left: Array) -> "Segments":
        """Each node's left child, then its right."""
        n_left = self.space.cast(n_left, self.space.xp.int64)
        start = self.space.interleave(self.start, self.start + n_left)
        count = self.space.interleave(n_left, self.count - n_left)
        return Segments(self.space, start, count, self.n_rows)


class Weighting(Enum):
    EQUAL = 0  # there is no weight channel
    WHOLE = 1  # whole numbers that total under 2^32: the same as repeated rows
    FRACTIONAL = 2  # fixed point, on each node's own scale


@dataclass(frozen=True)
class Samples:
    """What is to be learned, by row."""

    targets: Array  # (rows, outputs) float64; for classes, int32 columns of `Summary.value`
    weights: Array  # (rows,) float64; (0,) if they are equal
    weighting: Weighting
    criterion: Criterion = Criterion.SQUARES
    n_classes: tuple[int, ...] = ()  # of each output; none for regression

    @property
    def n_values(self) -> int:
        return sum(self.n_classes) or self.targets.shape[1]

    @property
    def n_sums(self) -> int:
        """The channels that gains come from. Of two classes, each has half the Gini gain."""
        is_binary = self.n_classes == (2,) and self.criterion is Criterion.SQUARES
        return 1 if is_binary else self.n_values

    @property
    def n_channels(self) -> int:
        return self.n_sums + (self.weighting is not Weighting.EQUAL)


class Summary(NamedTuple):
    """The nodes of one level. All but `totals` are float64."""

    totals: Array  # (nodes, outputs + 1) int64: each output's statistics, then the weight
    value: Array  # (nodes, outputs) weighted means
    impurity: Array  # (nodes,) variance, summed over outputs
    target_unit: Array  # (nodes,) `rules.target_unit` of the widest output; 0 if the node is pure
    weight_unit: Array  # (nodes,) the weight of one integer step

    @property
    def n_sums(self) -> int:
        """`Samples.n_sums`"""
        return min(self.value.shape[1], self.totals.shape[1] - 1)


class Search(NamedTuple):
    """Where to look for cuts, and which are allowed."""

    is_open: Array  # (nodes,) bool
    features: Array  # (nodes or 1, slots) int32: the features to try, in the order of the tie rule
    min_rows: int  # per child
    min_weight: float  # per child, in the units of `Samples.weights`
    may_miss: bool  # False promises that no column has missing values
    counted: bool = False  # whether the last channel counts rows; `Summary.totals` then has it too
    l2: float = 0.0  # added to both children's weights in the gain; only if `counted`
    least_gain: Array | None = None  # (nodes,) a hint: cuts that gain no more will be refused
    min_level_rows: int = 1  # a nominal level with fewer rows in a node counts as missing there
    direction: Array | None = None  # (features,) int8: 1 if the right mean may not be lower, or -1
    criterion: Criterion = Criterion.SQUARES  # the others take neither `l2` nor `direction`


class Cuts(NamedTuple):
    """Each node's best cut. Where `gain` is `rules.NO_CUT`, the other fields mean nothing."""

    gain: Array  # float64, in the node's integer steps
    feature: Array  # int32
    n_below: Array  # int32: items of present values that go left
    n_left: Array  # int32: items that go left; more than `n_below` if missing values do too


class Neighbours(NamedTuple):
    """The values around each node's cut."""

    below: Array  # float64
    above: Array  # float64; NaN if the cut parts present values from missing ones
    has_missing: Array  # bool: whether any of the node's rows lacks this feature


class Bins(NamedTuple):
    """Each cell's bin, in both orders: histograms read rows, and partitions read features."""

    by_row: Array  # (rows, features) uint8
    by_feature: Array  # (features, rows) uint8
    n_bins: Array  # (features,) int32; also the number of the bin of missing values
    width: int  # more than any of `n_bins`
    is_nominal: Array | None = None  # (features,) bool, if any feature is


class Siblings(NamedTuple):
    """How to get the histograms that were not built: the parent's, less the sibling's."""

    parents: Array  # the histograms of the level above
    parent: Array  # (pairs,) int64: which of them
    is_built: Array  # (2 * pairs,) bool, true for one node of each pair


class BinCuts(NamedTuple):
    """What only the histograms can tell of each node's cut."""

    left_totals: Array  # (nodes, channels) int64
    below: Array  # `Neighbours`, with bin numbers for values
    above: Array
    has_missing: Array
    goes_left: Array  # (nodes, width of the histograms) bool; any value for a bin with no rows
    is_ranked: Array  # likewise: the bins that hold rows and did not count as missing


class Routes(NamedTuple):
    """Trees as prediction reads them. A leaf leads to itself, whatever the row."""

    threshold: Array  # (nodes,) float64
    feature: Array  # (nodes,) int32
    missing_left: Array  # (nodes,) bool
    left: Array  # (nodes,) int32; the right child is the next node
    listed: Array  # `Tree.listed`, by node instead of by split; such nodes' thresholds are NaN
    depth: int  # of the deepest leaf


class Forest(NamedTuple):
    """Several trees in one table of nodes."""

    routes: Routes
    values: Array  # (nodes, width) float64
    root: Array  # (trees,) int32
    depth: Array  # (trees,) int32
    column: Array  # (trees,) int32: the first of the `width` outputs that the tree adds to
