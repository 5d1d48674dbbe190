"""Draw one node's contest: a panel per feature, all on one scale of gain."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.explain.contests import N_CURVES, Contest
from gputree.explain.optional import require
from gputree.explain.wording import node_title, percent
from gputree.model.tree import Tree

CHOSEN_COLOUR, RIVAL_COLOUR, OTHER_COLOUR = "#1f5f99", "#ad3d00", "#707780"
PANEL_INCHES = 3.0


def plot_curves(tree: Tree, contest: Contest, names: Sequence[str], n_features: int | None) -> Any:
    if n_features is None:
        n_features = max(3, 1 + len(contest.rivals))
    elif not (isinstance(n_features, int | np.integer) and 1 <= n_features <= N_CURVES):
        raise ValueError(f"n_features must be an integer from 1 to {N_CURVES}. Got {n_features!r}.")
    curves = contest.curves[:n_features]
    width = max(5.0, PANEL_INCHES * len(curves) + 0.6)
    figure, panels = require("matplotlib.pyplot", "Plotting").subplots(
        1, len(curves), figsize=(width, 3.4), sharey=True, squeeze=False, layout="constrained"
    )
    for ax, candidate, curve in zip(panels[0], contest.candidates, curves, strict=False):
        name, is_finite = names[candidate.feature], np.isfinite(curve.threshold)
        colour = RIVAL_COLOUR if candidate.is_rival else OTHER_COLOUR
        standing = f"gap {percent(candidate.gap, 2)}"
        if candidate.chosen:
            colour, standing = CHOSEN_COLOUR, "chosen"
        if not np.isnan(candidate.win_share):
            standing += f", wins {percent(candidate.win_share)}"
        ax.axhline(contest.chosen.gain, color=CHOSEN_COLOUR, linestyle=":", linewidth=1)
        marker = "." if len(curve.gain) < 30 else ""
        ax.plot(curve.threshold[is_finite], curve.gain[is_finite], color=colour, marker=marker)
        # A best cut with no finite threshold, such as "is missing", sits at the panel's edge.
        x, transform = candidate.threshold, ax.transData
        if np.isinf(x):
            x, transform = float(x > 0), ax.get_yaxis_transform()
        ax.plot(x, candidate.gain, "o", color=colour, transform=transform, clip_on=False)
        title = f"{candidate.cut.conditions(name)[0]}\n{standing}"
        ax.set_title(title, color=colour, fontsize=10, parse_math=False)
        ax.set_xlabel(f"threshold of {name}", parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set_ylabel("gain")
    panels[0, 0].set_ylim(bottom=0)
    title = textwrap.fill(node_title(tree, contest, names), int(width * 11))
    figure.suptitle(title, fontsize=11, parse_math=False)
    return figure
