"""The prefix-sum scorer: every threshold of every node of a level at once.

One running sum covers all the nodes of a column. Subtracting its value at a node's first item
gives, at each item, the totals left of the cut that follows it::

    node            [   0    ][    1     ]
    statistic        3  1  4   1  5  9  2
    running sum   0  3  4  8   9 14 23 25
    left of cut      3  4  8   1  6 15 17

The sums are integers, so the subtraction is exact even after they wrap around.
"""

from collections.abc import Iterator

from gputree.arrays import Array, Space
from gputree.criteria import Criterion, keeps_counts, log_gain
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import (
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Cuts,
    Search,
    Segments,
    Summary,
)
from gputree.rules import NO_CUT


def best_cuts(
    kernels: Kernels, items: Array, stats: Array, nodes: Segments, summary: Summary, search: Search
) -> Cuts:
    space = kernels.space
    scorer = Scorer(stats, nodes, summary, search)
    best = None
    cells = nodes.n_rows * max(1, stats.shape[1] // 2)
    for slots in column_batches(space, search.features.shape[1], cells):
        features = space.xp.matrix_transpose(search.features[:, slots])
        cuts = first_best(space, scorer.best_per_feature(items, features))
        best = cuts if best is None else better(space, best, cuts)
    assert best is not None
    return best


def column_batches(space: Space, n_columns: int, n_rows: int) -> Iterator[slice]:
    """Batches of one column or more, within the space's cap on cells."""
    size = max(1, space.tile_cells // n_rows)
    return (slice(first, min(first + size, n_columns)) for first in range(0, n_columns, size))


def better(space: Space, earlier: Cuts, later: Cuts) -> Cuts:
    wins = space.rules.beats(later.gain, earlier.gain)
    return Cuts(*(space.xp.where(wins, new, old) for new, old in zip(later, earlier, strict=True)))


def first_best(space: Space, cuts: Cuts) -> Cuts:
    """Reduce (features, nodes) to (nodes,). `argmax` keeps the first of equals."""
    if cuts.gain.shape[0] == 1:
        return Cuts(*(field[0, :] for field in cuts))
    winner, node = space.xp.argmax(cuts.gain, axis=0), space.arange(cuts.gain.shape[1])
    return Cuts(*(field[winner, node] for field in cuts))


class Scorer:
    """Scores the cuts of one level. It holds what all features share, by packed row."""

    def __init__(self, stats: Array, nodes: Segments, summary: Summary, search: Search) -> None:
        space, xp = nodes.space, nodes.space.xp
        self.nodes, self.search = nodes, search
        self.n_outputs = summary.n_sums
        self.channels = [xp.asarray(stats[:, c], copy=True) for c in range(stats.shape[1])]
        self.totals = [nodes.spread(summary.totals[:, c]) for c in range(summary.totals.shape[1])]
        self.count = self.totals[-1] if search.counted else nodes.spread(nodes.count)
        self.n_below = space.arange(nodes.n_rows) + 1 - nodes.spread(nodes.offset[:-1])
        self.min_weight = nodes.spread(search.min_weight / summary.weight_unit)

    def best_per_feature(self, items: Array, features: Array) -> Cuts:
        """The best cut of each feature in each node. `features` is (slots, nodes or 1)."""
        nodes, space, xp = self.nodes, self.nodes.space, self.nodes.space.xp
        gain, n_left = self.score(items, features)
        best_bits = nodes.max(space.view(gain, xp.int64))  # gains order as their bits do
        is_best = space.view(gain, xp.int64) == nodes.spread(best_bits)
        n_below = -nodes.max(xp.where(is_best, -self.n_below, -nodes.n_rows))
        chosen = nodes.offset[:-1] + n_below - 1
        return Cuts(
            gain=xp.where(self.search.is_open, space.view(best_bits, xp.float64), NO_CUT),
            feature=xp.broadcast_to(features, best_bits.shape),
            n_below=space.cast(n_below, xp.int32),
            n_left=space.cast(xp.take_along_axis(n_left, chosen, axis=1), xp.int32),
        )

    def score(self, items: Array, features: Array) -> tuple[Array, Array]:
        """The gain of the cut after each item, and the rows it sends left: (slots, n_rows)."""
        nodes, space, xp = self.nodes, self.nodes.space, self.nodes.space.xp
        first = space.cast(features, xp.int64) * items.shape[1]
        first = first if features.shape[1] == 1 else nodes.spread(first)
        items = space.take(xp.reshape(items, (-1,)), first + nodes.position)
        code = items >> POSITION_BITS
        is_cut = code != xp.roll(code, -1, axis=1)  # `allowed` refuses a node's last item
        positions = items & POSITION_MASK
        running = [space.running_sum(space.take(channel, positions)) for channel in self.channels]
        start, stop = nodes.offset[:-1], nodes.offset[1:]
        below = [s[:, 1:] - nodes.spread(space.take(s, start, axis=1)) for s in running]
        if self.search.counted:
            is_cut = is_cut & (below[-1] > 0)
        direction = self.search.direction
        if direction is not None:
            direction = space.take(direction, features)
            direction = direction if features.shape[1] == 1 else nodes.spread(direction)
        gain = self._gain(is_cut, direction, below, self.n_below)
        n_left = xp.broadcast_to(self.n_below, gain.shape)
        if self.search.may_miss:
            n_missing = nodes.sum(items >= MISSING_ITEM)
            missing = [
                space.take(s, stop, axis=1) - xp.take_along_axis(s, stop - n_missing, axis=1)
                for s in running
            ]
            joined = [b + nodes.spread(m) for b, m in zip(below, missing, strict=True)]
            n_joined = self.n_below + nodes.spread(n_missing)
            joined_gain = self._gain(is_cut, direction, joined, n_joined)
            wins = space.rules.beats(joined_gain, gain)
            gain, n_left = xp.where(wins, joined_gain, gain), xp.where(wins, n_joined, n_left)
        return gain, n_left

    def _gain(self, is_cut: Array, direction: Array, left: list[Array], n_left: Array) -> Array:
        space, xp, rules = self.nodes.space, self.nodes.space.xp, self.nodes.space.rules
        weight_left = left[self.n_outputs] if len(left) > self.n_outputs else n_left
        weights = [weight_left, self.totals[self.n_outputs] - weight_left]
        n_left = left[-1] if self.search.counted else n_left
        is_cut = is_cut & rules.allowed(
            n_left, self.count - n_left, *weights, self.search.min_rows, self.min_weight
        )
        if self.search.l2:
            weights = [space.cast(weight, xp.float64) + self.search.l2 for weight in weights]
        criterion = self.search.criterion
        gain_of = rules.gain if criterion is Criterion.SQUARES else space.bind(log_gain)
        gain = None
        for k in range(self.n_outputs):
            sums = left[k], self.totals[k] - left[k]
            gain = gain_of(*weights, *sums) if gain is None else gain + gain_of(*weights, *sums)
            if criterion is Criterion.POISSON:
                is_cut = is_cut & keeps_counts(*sums)
        if direction is not None:
            is_cut &= rules.keeps_direction(direction, *weights, left[0], self.totals[0] - left[0])
        return xp.where(is_cut, gain, NO_CUT)
