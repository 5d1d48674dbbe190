"""Score histograms with the same `Scorer` as sorted columns: each bin is one item."""

from gputree.arrays import Array, Space
from gputree.kernels.interface import (
    MISSING_CODE,
    POSITION_BITS,
    BinCuts,
    Bins,
    Cuts,
    Kernels,
    Search,
    Segments,
    Siblings,
    Summary,
)
from gputree.kernels.portable.scan import first_best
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

    # Each pair of a node and a feature becomes a segment of one long column.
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
    if search.direction is not None:  # one copy of the column per direction, from -1 to 1
        items = xp.tile(items, (3, 1))
        pair_search = pair_search._replace(
            features=space.cast(space.take(search.direction, feature), xp.int32)[:, None] + 1,
            direction=space.cast(space.arange(3) - 1, xp.int8),
        )
    pair_summary = Summary._make(space.take(field, node) for field in summary)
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
    missing_left = space.cast(cuts.n_left > cuts.n_below, xp.int32)
    cuts = cuts._replace(n_left=cuts.n_below + missing_left)
    return cuts, _describe(space, bins, histograms, cuts)


def subtract(space: Space, histograms: Array, siblings: Siblings) -> None:
    xp, is_left = space.xp, siblings.is_built[0::2][:, None, None, None]
    built = xp.where(is_left, histograms[0::2, ...], histograms[1::2, ...])
    rest = space.take(siblings.parents, siblings.parent) - built
    histograms[0::2, ...] = xp.where(is_left, built, rest)
    histograms[1::2, ...] = xp.where(is_left, rest, built)


def _describe(space: Space, bins: Bins, histograms: Array, cuts: Cuts) -> BinCuts:
    xp = space.xp
    n_nodes, n_features, width, n_channels = histograms.shape
    pair = space.arange(n_nodes) * n_features + cuts.feature
    chosen = space.take(xp.reshape(histograms, (-1, width, n_channels)), pair)
    code, missing = space.arange(width), space.take(bins.n_bins, cuts.feature)[:, None]
    n_below, missing_left = cuts.n_below[:, None], (cuts.n_left > cuts.n_below)[:, None]
    is_left = space.rules.bin_goes_left(code, n_below, missing, missing_left)
    is_used = chosen[..., -1] > 0
    above = xp.min(xp.where(is_used & (code >= n_below) & (code < missing), code, width), axis=1)
    return BinCuts(
        left_totals=xp.sum(xp.where(is_left[..., None], chosen, 0), axis=1),
        above=xp.where(above == width, xp.nan, space.cast(above, xp.float64)),
        has_missing=xp.any(is_used & (code == missing), axis=1),
    )
