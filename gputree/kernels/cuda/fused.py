"""The kernels as ``cupyx.jit`` functions. They only move data; `gputree.rules` decides."""

from gputree.kernels.cuda import (
    bagging,
    bin_scan,
    classes,
    descent,
    elementwise,
    encoding,
    histograms,
    partition,
    ranges,
    sampling,
    scan,
    sorting,
    statistics,
)
from gputree.kernels.portable import PortableKernels


class CudaKernels(PortableKernels):
    """An operation that has no kernel here runs as array code."""

    name = "fused"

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
    encode = encoding.encode
    accumulate = histograms.accumulate
    best_bin_cuts = bin_scan.best_bin_cuts
    partition_bins = partition.partition_bins
    add_to_rows = elementwise.add_to_rows
    load_forest = descent.load_forest
    add_leaves = descent.add_leaves
    descend = descent.descend
    feature_ranges = ranges.feature_ranges
