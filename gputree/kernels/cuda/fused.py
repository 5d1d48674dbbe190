"""The kernels as ``cupyx.jit`` functions. They only move data; `gputree.rules` decides."""

from gputree.kernels.cuda import descent, partition, sampling, scan, sorting, statistics
from gputree.kernels.portable import PortableKernels


class CudaKernels(PortableKernels):
    """An operation that has no kernel here runs as array code."""

    name = "fused"

    sort_columns = sorting.sort_columns
    summarise = statistics.summarise
    draw_features = sampling.draw_features
    best_cuts = scan.best_cuts
    route = partition.route
    partition_rows = partition.partition_rows
    partition_items = partition.partition_items
    load_forest = descent.load_forest
    add_leaves = descent.add_leaves
    descend = descent.descend
