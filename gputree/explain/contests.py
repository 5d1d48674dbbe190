"""Each split as a contest among features: the evidence on every entrant, and a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, Array
from gputree.explain.bootstrap import win_shares
from gputree.explain.conditions import Cut
from gputree.explain.curves import Curve, gain_curves, thresholds_between
from gputree.explain.level import FeatureCuts, Level, tie_margin
from gputree.explain.replay import other_data
from gputree.explain.surrogates import Surrogates, best_surrogates
from gputree.model.tree import Tree
from gputree.rules import NO_CUT

RIVAL_WIN_SHARE = 0.05
N_CURVES = 5


class Candidate(NamedTuple):
    """One feature's best cut in one node. docs/split-report.md defines the fields."""

    feature: int
    cut: Cut
    surrogate: Cut | None
    threshold: float  # NaN if the feature is nominal
    chosen: bool
    n_left: int
    n_right: int
    mean_left: float | list[float]
    mean_right: float | list[float]
    sse_left: float
    sse_right: float
    gain: float
    gap: float
    rows_moved: int
    win_share: float
    surrogate_threshold: float
    surrogate_reversed: bool
    agree: float
    adj: float
    is_rival: bool


@dataclass(frozen=True, eq=False)
class Contest:
    node: int
    verdict: str
    candidates: list[Candidate]  # the chosen one, its rivals, then the rest; each by falling gain
    curves: list[Curve]  # of the first few candidates

    @property
    def chosen(self) -> Candidate:
        return self.candidates[0]

    @property
    def rivals(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.is_rival]


@dataclass(frozen=True)
class Judge:
    """Holds the contests of one tree."""

    tree: Tree
    saw_all_features: bool  # False if `max_features` may have hidden the best from a node
    original: np.ndarray  # from `find_copies`
    n_resamples: int
    tolerance: float
    seed: int

    def contests(self, numbers: np.ndarray, level: Level, go_left: Array) -> Iterator[Contest]:
        """The contests of one step of `replay`. Tables here are features by nodes."""
        cuts, surrogates, rows_moved = _measure(level, go_left)
        chosen = self.tree.feature[numbers], np.arange(len(numbers))
        is_chosen = np.arange(len(cuts.gain))[:, None] == chosen[0]
        can_split = cuts.gain != NO_CUT
        is_nominal = np.isin(np.arange(len(cuts.gain)), level.training.nominal)[:, None]
        threshold = np.where(is_nominal, np.nan, thresholds_between(cuts.below, cuts.above))
        gain = cuts.gain[chosen]
        margin = tie_margin(level.training.samples.criterion, level.host_summary, gain)
        is_same = (is_nominal | (threshold == self.tree.threshold[numbers])) & can_split
        is_same &= rows_moved == 0
        is_beaten = self.saw_all_features & (cuts.gain.max(axis=0) > gain + margin)
        for node in numbers[~is_same[chosen] | is_beaten][:1]:
            raise other_data(f"node {node} would split differently")

        keys = HOST.rules.keyed_hash(HOST.rules.mix(self.seed), numbers)
        shares = win_shares(level, keys, can_split, self.original, self.n_resamples)
        gap = np.where(np.maximum(gain, cuts.gain) <= margin, 0.0, (gain - cuts.gain) / gain)
        grounds = {
            "same_partition": rows_moved == 0,
            "equal_gain": np.abs(gain - cuts.gain) <= margin,
            "near_tie": (gap <= self.tolerance) | (shares >= RIVAL_WIN_SHARE),
        }
        holds = np.stack(list(grounds.values())) & can_split & ~is_chosen
        verdicts = np.select(list(holds.any(axis=1)), list(grounds), "clear").tolist()
        is_rival = holds.any(axis=0)

        mean = cuts.mean[..., 0] if cuts.mean.shape[-1] == 1 else cuts.mean
        columns = {
            "threshold": threshold,
            "chosen": is_chosen,
            "n_left": cuts.n_left,
            "n_right": self.tree.nodes.n_rows[numbers] - cuts.n_left,
            "mean_left": mean[:, :, 0],
            "mean_right": mean[:, :, 1],
            "sse_left": cuts.sse[:, :, 0],
            "sse_right": cuts.sse[:, :, 1],
            "gain": level.in_user_units(cuts.gain),
            "gap": gap,
            "rows_moved": rows_moved,
            "win_share": shares,
            "surrogate_threshold": np.where(
                is_chosen, np.nan, HOST.rules.threshold(*surrogates[:2])
            ),
            "surrogate_reversed": surrogates.is_reversed,
            "agree": np.where(is_chosen, np.nan, surrogates.agree),
            "adj": np.where(is_chosen, np.nan, surrogates.adj),
            "is_rival": is_rival,
        }
        ranking = np.lexsort((-cuts.gain, ~is_rival, ~is_chosen), axis=0)
        curves = [gain_curves(level, features) for features in ranking[:N_CURVES]]
        for i, node in enumerate(numbers.tolist()):
            features = ranking[: can_split[:, i].sum(), i]
            cut = (getattr(cuts, field)[features, i].tolist() for field in Cut._fields)
            best = list(map(Cut, *cut))
            if best[0].listed:  # the tree also lists absent levels that share a bin
                best[0] = Cut.of(self.tree, self.tree.children_left[node] // 2)
            imitations = [None, *(_imitation(surrogates, f, i) for f in features[1:])]
            evidence = (columns[field][features, i].tolist() for field in Candidate._fields[3:])
            candidates = list(map(Candidate, features.tolist(), best, imitations, *evidence))
            yield Contest(node, verdicts[i], candidates, [c[i] for c in curves[: len(features)]])


def _imitation(surrogates: Surrogates, feature: int, node: int) -> Cut | None:
    below, above, listed, _, agree, _ = (field[feature, node] for field in surrogates)
    return None if np.isnan(agree) else Cut(float(below), float(above), False, False, listed)


def _measure(level: Level, go_left: Array) -> tuple[FeatureCuts, Surrogates, np.ndarray]:
    """Every feature's best cuts, its surrogates, and the rows that those cuts move."""
    space, nodes = level.training.space, level.nodes
    cuts, surrogates, rows_moved = [], [], []
    for feature in range(level.training.X.shape[1]):
        found, sends_left = level.best_cuts(feature)
        n_differing = nodes.sum(space.take(sends_left != go_left, nodes.position))
        cuts.append(found)
        surrogates.append(best_surrogates(level, go_left, feature))
        rows_moved.append(space.to_host(space.xp.minimum(n_differing, nodes.count - n_differing)))
    return (
        FeatureCuts._make(map(np.stack, zip(*cuts, strict=True))),
        Surrogates._make(map(np.stack, zip(*surrogates, strict=True))),
        np.stack(rows_moved),
    )
