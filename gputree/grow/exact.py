"""What a single tree and the trees of a forest have in common: their data and their settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gputree.arrays import Array
from gputree.columns import Columns
from gputree.columns.binning import Edges
from gputree.columns.nominal import NominalColumns, list_levels
from gputree.columns.ranked import RankedColumns
from gputree.columns.sorted import SortedColumns
from gputree.grow.levels import grow
from gputree.grow.pruning import prune
from gputree.grow.sampling import FeatureSampler
from gputree.grow.statistics import CentredTargets
from gputree.grow.stopping import Limits
from gputree.kernels.structures import Samples, Segments
from gputree.model.tree import Tree


@dataclass(frozen=True)
class Task:
    X: Array  # (rows, features); bin numbers if there are `edges`
    edges: Edges | None
    samples: Samples
    rows: Array  # int32: those of positive weight
    weight_scale: float  # restores the user's weights
    limits: Limits
    n_drawn: int  # features per node
    ccp_alpha: float
    nominal: tuple[int, ...] = ()  # these features need `SortedColumns`

    def grow(
        self,
        columns: Columns,
        statistics: CentredTargets,
        rows: Array,
        roots: Segments,
        seeds: Sequence[int] | None,
    ) -> list[Tree]:
        """A finished tree for each root. `rows` are used up."""
        sampler = FeatureSampler(roots.space, self.X.shape[1], self.n_drawn, seeds)
        if self.nominal:
            assert isinstance(columns, SortedColumns)
            columns = NominalColumns(columns, self.nominal)
        if isinstance(columns, RankedColumns):
            columns.on_renumber = statistics.renumber
        trees = grow(columns, statistics, rows, roots, self.limits, sampler)
        if self.nominal:
            space, starts = roots.space, roots.space.to_host(roots.start).tolist()
            trees = [
                list_levels(space, tree, self.X, rows[start:], self.nominal)
                for tree, start in zip(trees, starts, strict=True)
            ]
        if self.edges is not None:
            trees = [self.edges.restore(tree) for tree in trees]
        if self.samples.n_classes:
            trees = [replace(tree, classes_per_output=self.samples.n_classes) for tree in trees]
        return [prune(tree, self.ccp_alpha) for tree in trees]
