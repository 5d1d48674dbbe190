"""Send each row to a child, and reorder rows and items so that children are contiguous."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.scan import column_batches
from gputree.kernels.structures import MISSING_ITEM, POSITION_MASK, Cuts, Neighbours, Segments


def route(
    kernels: Kernels,
    X: Array,
    items: Array,
    rows: Array,
    nodes: Segments,
    cuts: Cuts,
    go_left: Array,
) -> Neighbours:
    space, xp = kernels.space, kernels.space.xp
    chosen = items[nodes.spread(cuts.feature), nodes.position]
    first_above = nodes.start + cuts.n_below
    is_left = nodes.position < nodes.spread(first_above)
    is_left |= (chosen >= MISSING_ITEM) & nodes.spread(cuts.n_left > cuts.n_below)
    space.put(go_left, chosen & POSITION_MASK, is_left)

    def value_at(position: Array) -> Array:
        row = space.take(rows, items[cuts.feature, position] & POSITION_MASK)
        return space.cast(X[row % X.shape[0], cuts.feature], xp.float64)

    has_missing = items[cuts.feature, nodes.start + nodes.count - 1] >= MISSING_ITEM
    return Neighbours(value_at(first_above - 1), value_at(first_above), has_missing)


def partition_rows(
    kernels: Kernels, rows: Array, nodes: Segments, n_left: Array, go_left: Array, moved: Array
) -> None:
    space = kernels.space
    destination = _Destinations(nodes, n_left).of(space.take(go_left, nodes.position))
    space.put(rows, destination, space.take(rows, nodes.position))
    space.put(moved, nodes.position, space.cast(destination, space.xp.int32))


def partition_items(
    kernels: Kernels, items: Array, nodes: Segments, n_left: Array, moved: Array
) -> None:
    space, xp = kernels.space, kernels.space.xp
    destinations = _Destinations(nodes, n_left)
    first_right = nodes.spread(nodes.start + n_left)
    flat = xp.reshape(items, (-1,), copy=False)
    for features in column_batches(space, items.shape[0], nodes.n_rows):
        first = (space.arange(items.shape[0]) * items.shape[1])[features, None]
        old = space.take(items[features, :], nodes.position, axis=1)
        position = space.take(moved, old & POSITION_MASK)
        destination = destinations.of(position < first_right)
        space.put(flat, first + destination, (old & ~POSITION_MASK) | position)


class _Destinations:
    """A stable partition of all nodes by one running count of the rows that go left."""

    def __init__(self, nodes: Segments, n_left: Array) -> None:
        self.space = nodes.space
        earlier_left = self.space.running_sum(n_left)[:-1]
        self.left_base = nodes.spread(nodes.start - earlier_left)
        self.right_base = nodes.position + nodes.spread(n_left + earlier_left)

    def of(self, is_left: Array) -> Array:
        n_before = self.space.running_sum(is_left)[..., :-1]
        return self.space.xp.where(is_left, self.left_base + n_before, self.right_base - n_before)
