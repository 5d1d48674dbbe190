"""The kernels in array-API code. They define the result, and run on NumPy and CuPy alike."""

from gputree.arrays import Space
from gputree.kernels.portable import (
    bagging,
    bin_partition,
    bin_scan,
    classes,
    descent,
    elementwise,
    encoding,
    histograms,
    leaves,
    nominal,
    partition,
    ranges,
    resampling,
    sampling,
    scan,
    sorting,
    statistics,
)
from gputree.team import ALONE


class PortableKernels:
    name = "portable"
    n_threads = 1
    team = ALONE

    def __init__(self, space: Space) -> None:
        self.space = space

    sort_columns = sorting.sort_columns
    summarise = statistics.summarise
    count_classes = classes.count_classes
    count_draws = bagging.count_draws
    select_items = bagging.select_items
    draw_features = sampling.draw_features
    best_cuts = scan.best_cuts
    route = partition.route
    partition_rows = partition.partition_rows
    partition_items = partition.partition_items
    apply = elementwise.apply
    fold = elementwise.fold
    map = elementwise.map_items
    encode = encoding.encode
    accumulate = histograms.accumulate
    best_bin_cuts = bin_scan.best_bin_cuts
    partition_bins = bin_partition.partition_bins
    add_to_rows = leaves.add_to_rows
    quantiles = leaves.quantiles
    order_levels = nominal.order_levels
    load_forest = descent.load_forest
    add_leaves = descent.add_leaves
    load_routes = descent.load_routes
    descend = descent.descend
    draw_positions = resampling.draw_positions
    tally_draws = resampling.tally_draws
    feature_ranges = ranges.feature_ranges
