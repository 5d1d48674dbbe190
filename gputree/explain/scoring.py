"""Score one cut that a user names."""

import math

import numpy as np
from sklearn.utils import Bunch

from gputree.arrays import Array
from gputree.explain.level import Level, TrainingRows
from gputree.kernels import Kernels
from gputree.kernels.structures import Segments
from gputree.rules import NO_CUT


def score_sides(kernels: Kernels, go_left: Array, targets: Array, weights: Array | None) -> Bunch:
    """Score the bool `go_left` (rows,), as the one cut of a feature that is 0 on the left."""
    space = kernels.space
    training = TrainingRows(
        kernels, space.cast(~go_left, space.xp.float64)[:, None], targets, weights
    )
    level = Level.of(training, Segments.of_sizes(space, [training.n_rows]))
    parent = training.describe(level.summary)
    n_left = int(space.to_host(space.xp.count_nonzero(space.take(go_left, training.rows))))
    counts = np.array([n_left, training.n_rows - n_left])
    # This is the answer where no cut is scored: one side is empty, or the target is constant.
    mean = np.where(counts[:, None] > 0, parent.mean, math.nan)
    sse, gain = np.where(counts > 0, parent.sse, 0.0), 0.0
    if counts.all():
        cuts, _ = level.best_cuts(0)
        if cuts.gain[0] != NO_CUT:
            mean, sse, gain = cuts.mean[0], cuts.sse[0], level.in_user_units(cuts.gain).item()
    mean_left, mean_right = (mean[:, 0] if mean.shape[1] == 1 else mean).tolist()
    return Bunch(
        n_left=n_left,
        n_right=training.n_rows - n_left,
        mean_left=mean_left,
        mean_right=mean_right,
        sse_parent=parent.sse.item(),
        sse_left=sse[0].item(),
        sse_right=sse[1].item(),
        gain=gain,
    )
