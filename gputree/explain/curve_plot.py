"""Draw one node's contest: a panel per feature, all on one scale of gain."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.explain.contests import N_CURVES, Contest
from gputree.explain.optional import require
from gputree.explain.wording import node_title, percent
from gputree.inputs.schema import Schema
from gputree.inputs.times import value_text
from gputree.model.tree import Tree

CHOSEN_COLOUR, RIVAL_COLOUR, OTHER_COLOUR = "#1f5f99", "#ad3d00", "#707780"
PANEL_INCHES = 3.0
MAX_TICKS = 8
DAY_SECONDS = 86400


def plot_curves(tree: Tree, contest: Contest, schema: Schema, n_features: int | None) -> Any:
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
        is_finite = np.isfinite(curve.threshold)
        place = _prepare_axis(ax, schema, candidate.feature)
        colour = RIVAL_COLOUR if candidate.is_rival else OTHER_COLOUR
        standing = f"gap {percent(candidate.gap, 2)}"
        if candidate.chosen:
            colour, standing = CHOSEN_COLOUR, "chosen"
        if not np.isnan(candidate.win_share):
            standing += f", wins {percent(candidate.win_share)}"
        ax.axhline(contest.chosen.gain, color=CHOSEN_COLOUR, linestyle=":", linewidth=1)
        marker = "." if len(curve.gain) < 30 else ""
        ax.plot(
            place(curve.threshold[is_finite]), curve.gain[is_finite], color=colour, marker=marker
        )
        # A best cut with no finite threshold, such as "is missing", sits at the panel's edge.
        x, transform = candidate.threshold, ax.transData
        if np.isinf(x):
            x, transform = float(x > 0), ax.get_yaxis_transform()
        else:
            x = place(curve.threshold[curve.gain.argmax()] if candidate.cut.listed else x)
        ax.plot(x, candidate.gain, "o", color=colour, transform=transform, clip_on=False)
        condition = candidate.cut.conditions(schema, candidate.feature, brief=True)[0]
        title = f"{textwrap.fill(condition, int(PANEL_INCHES * 11))}\n{standing}"
        ax.set_title(title, color=colour, fontsize=10, parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set_ylabel("gain")
    panels[0, 0].set_ylim(bottom=0)
    title = textwrap.fill(node_title(tree, contest, schema), int(width * 11))
    figure.suptitle(title, fontsize=11, parse_math=False)
    return figure


def _prepare_axis(ax: Any, schema: Schema, feature: int) -> Callable[[Any], Any]:
    """Label the x axis in the feature's own terms. Returns where on it a threshold lies."""
    name, coding = schema.labels[feature], schema.coding_of.get(feature)
    kind = coding.kind if coding else "number"
    label = f"levels of {name} on the left" if kind == "nominal" else f"threshold of {name}"
    ax.set_xlabel(label + " (UTC)" * (kind == "instant"), parse_math=False)
    if coding and kind in ("datetime", "instant"):
        dates = require("matplotlib.dates", "Plotting")
        locator = dates.AutoDateLocator(tz="UTC", minticks=2, maxticks=5)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz="UTC"))
        epoch = dates.date2num(np.datetime64(0, "s"))
        return lambda seconds: epoch + (seconds + coding.origin) / DAY_SECONDS
    if coding and kind == "ordered":
        ranks = range(0, len(coding.levels), -(-len(coding.levels) // MAX_TICKS))
        labels = [str(coding.levels[rank]) for rank in ranks]
        ax.set_xticks(ranks, labels, rotation=30, ha="right", parse_math=False)
        ax.set_xlim(0, len(coding.levels) - 1)
    elif coding and kind in ("duration", "time"):
        ax.xaxis.set_major_formatter(lambda x, _: value_text(coding, round(x, 6)))
        ax.locator_params("x", nbins=3, steps=[1, 1.8, 3.6, 6, 7.2, 10])
    elif kind == "nominal":
        ax.locator_params("x", integer=True, min_n_ticks=1)
    return lambda threshold: threshold
