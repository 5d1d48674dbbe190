"""Score histograms with the same `Scorer` as sorted columns: each bin is one item."""

from gputree.arrays import Array, Space
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.scan import first_best
from gputree.kernels.structures import (
    MISSING_CODE,
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    BinCuts,
    Bins,
    Cuts,
    Search,
    Segments,
    Siblings,
    Summary,
)
from gputree.rules import NO_CUT


def best_bin_cuts(
    kernels: Kernels,
    bins: Bins,
    histograms: Array,
    siblings: Siblings | None,
    summary: Summary,
    search: Search,
    n_drawn: int,
) -> tuple[Cuts, BinCuts]:
    space, xp = kernels.space, kernels.space.xp
    n_nodes, n_features, width, n_channels = histograms.shape
    if siblings is not None:
        subtract(space, histograms, siblings)

    # Each pair of a node and a feature becomes a segment of one long column. The cells past its
    # missing bin count as missing too, and add nothing: `accumulate` left zeros there.
    n_pairs = n_nodes * n_features
    pair, bin_number = space.arange(n_pairs), space.arange(width)
    node, feature = pair // n_features, pair % n_features
    code = xp.where(bin_number < bins.n_bins[:, None], bin_number, MISSING_CODE)
    position = xp.reshape(space.arange(n_pairs * width), (n_nodes, n_features, width))
    items = xp.reshape((code << POSITION_BITS) | position, (1, -1))
    stats = xp.reshape(histograms, (-1, n_channels))
    pairs = Segments(space, pair * width, space.full(n_pairs, width, xp.int64), n_pairs * width)
    pair_search = search._replace(
        is_open=space.take(search.is_open, node),
        features=space.full((1, 1), 0, xp.int32),
        direction=None,
    )
    pair_summary = Summary._make(space.take(field, node) for field in summary)
    if bins.is_nominal is not None:
        ordered = xp.asarray(items, copy=True)
        kernels.order_levels(ordered, stats, pairs, pair_summary, pair_search, (0,))
        items = xp.where(pairs.spread(space.take(bins.is_nominal, feature)), ordered, items)
    by_pair = xp.reshape(items, (n_pairs, width))
    if search.direction is not None:  # one copy of the column per direction, from -1 to 1
        items = xp.tile(items, (3, 1))
        pair_search = pair_search._replace(
            features=space.cast(space.take(search.direction, feature), xp.int32)[:, None] + 1,
            direction=space.cast(space.arange(3) - 1, xp.int8),
        )
    found = kernels.best_cuts(items, stats, pairs, pair_summary, pair_search)

    order = xp.broadcast_to(search.features, (n_nodes, n_features))
    tried = xp.matrix_transpose(order + space.arange(n_nodes)[:, None] * n_features)
    gain, _, n_below, n_left = (space.take(field, tried) for field in found)
    if n_drawn < n_features:
        varies = xp.count_nonzero(histograms[..., -1], axis=2) > 1
        n_varied = space.running_sum(
            xp.matrix_transpose(space.take(xp.reshape(varies, (-1,)), tried))
        )
        is_tried = (space.arange(n_features) < n_drawn) | (n_varied[:, :-1] == 0)
        gain = xp.where(xp.matrix_transpose(is_tried), gain, NO_CUT)
    cuts = first_best(space, Cuts(gain, xp.matrix_transpose(order), n_below, n_left))
    chosen = space.take(by_pair, space.arange(n_nodes) * n_features + cuts.feature)
    return cuts, _describe(space, chosen, stats, cuts)


def subtract(space: Space, histograms: Array, siblings: Siblings) -> None:
    xp, is_left = space.xp, siblings.is_built[0::2][:, None, None, None]
    built = xp.where(is_left, histograms[0::2, ...], histograms[1::2, ...])
    rest = space.take(siblings.parents, siblings.parent) - built
    histograms[0::2, ...] = xp.where(is_left, built, rest)
    histograms[1::2, ...] = xp.where(is_left, rest, built)


def _describe(space: Space, items: Array, stats: Array, cuts: Cuts) -> BinCuts:
    """`items` are (nodes, width): those of each node's chosen feature."""
    xp, (n_nodes, width) = space.xp, items.shape
    node, index = space.arange(n_nodes), space.arange(width)
    sums, code = space.take(stats, items & POSITION_MASK), (items & POSITION_MASK) % width
    is_used, is_present = sums[..., -1] > 0, items < MISSING_ITEM
    is_below = index < cuts.n_below[:, None]
    is_left = is_below | (~is_present & (cuts.n_left > cuts.n_below)[:, None])
    first_above = xp.min(xp.where(is_used & is_present & ~is_below, index, width), axis=1)
    above = space.cast(code[node, first_above % width], xp.float64)
    goes_left, is_ranked = (space.empty((n_nodes, width), xp.bool) for _ in range(2))
    space.put(goes_left, (node[:, None], code), is_left)
    space.put(is_ranked, (node[:, None], code), is_used & is_present)
    return BinCuts(
        left_totals=xp.sum(xp.where(is_left[..., None], sums, 0), axis=1),
        below=space.cast(code[node, cuts.n_below - 1], xp.float64),
        above=xp.where(first_above == width, xp.nan, above),
        has_missing=xp.any(is_used & ~is_present, axis=1),
        goes_left=goes_left,
        is_ranked=is_ranked,
    )
