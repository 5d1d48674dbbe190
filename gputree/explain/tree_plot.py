"""Draw a tree with matplotlib.

It grows from left to right: text is wide and low, so leaves stack far closer than they would line
up. All lengths here are in units of the font size.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from gputree.explain.curve_plot import OTHER_COLOUR, RIVAL_COLOUR
from gputree.explain.diagram import BRANCHES, Box, boxes_of
from gputree.explain.optional import require
from gputree.explain.report import SplitReport

FONT_POINTS = 10
LINE, PADDING, ROW_GAP, COLUMN_GAP = 1.3, 0.45, 0.55, 3.4
MAX_BOXES = 511
INK = "#1b1f24"


def plot_tree(
    model: Any,
    report: SplitReport | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    max_depth: int | None = 4,
    ax: Any = None,
) -> Any:
    """Draw the top `max_depth` levels of a fitted tree, and return the matplotlib Axes.

    Given the tree's split `report`, contested nodes are outlined and name their rivals. Without
    `ax`, a new figure is sized to the tree; with it, the text is sized to `ax`.
    """
    boxes = boxes_of(model, report, feature_names, max_depth)
    if len(boxes) > MAX_BOXES:
        raise ValueError(
            f"The picture would have {len(boxes):,} nodes; the limit is {MAX_BOXES}. Lower "
            "max_depth, or use export_graphviz or export_text."
        )
    pyplot = require("matplotlib.pyplot", "Plotting")
    widths = [0.0] * (boxes[-1].depth + 1)
    for box in boxes:
        widths[box.depth] = max(widths[box.depth], _width(box))
    lefts = list(accumulate((width + COLUMN_GAP for width in widths), initial=ROW_GAP))
    middles, height = _stack(boxes)
    width = lefts[-1] - COLUMN_GAP + ROW_GAP
    if ax is None:
        inches = width * FONT_POINTS / 72, height * FONT_POINTS / 72
        ax = pyplot.figure(figsize=inches).add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    points = min(ax.bbox.width / width, ax.bbox.height / height) * 72 / ax.figure.dpi
    for box, middle in zip(boxes, middles, strict=True):
        _draw_box(ax, box, lefts[box.depth], middle, widths[box.depth], points)
        start, end = lefts[box.depth] + widths[box.depth], lefts[box.depth + 1]
        for child, branch in zip(box.children, BRANCHES, strict=False):
            fork, y = start + 0.9, middles[child]
            line = [start, fork, fork, end], [middle, middle, y, y]
            ax.plot(*line, color=OTHER_COLOUR, linewidth=0.9, zorder=0)
            ax.text(fork + 0.4, y - 0.3, branch, fontsize=0.85 * points, color=OTHER_COLOUR)
    return ax


def _lines(box: Box) -> list[tuple[str, str, str]]:
    """Text, weight and colour."""
    styled = (
        (box.title, "bold", INK),
        (box.details, "normal", INK),
        (box.contest, "normal", RIVAL_COLOUR),
    )
    return [(line, weight, colour) for text, weight, colour in styled for line in text.splitlines()]


def _width(box: Box) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    measure = text_to_path.get_text_width_height_descent
    widths = (
        measure(text, FontProperties(size=FONT_POINTS, weight=weight), ismath=False)[0]
        for text, weight, _ in _lines(box)
    )
    return max(widths) / FONT_POINTS + 4 * PADDING


def _height(box: Box) -> float:
    return len(_lines(box)) * LINE + 2 * PADDING


def _stack(boxes: list[Box]) -> tuple[list[float], float]:
    """The middle of each box from the top, and the whole height. Each subtree has its own band."""
    bands = [_height(box) + ROW_GAP for box in boxes]
    upwards = [(node, box) for node, box in enumerate(boxes) if box.children][::-1]
    for node, box in upwards:
        bands[node] = max(bands[node], sum(bands[child] for child in box.children))
    middles = [(bands[0] + ROW_GAP) / 2] * len(boxes)
    for node, box in reversed(upwards):
        upper, lower = box.children
        middles[upper] = middles[node] - bands[lower] / 2
        middles[lower] = middles[node] + bands[upper] / 2
    return middles, bands[0] + ROW_GAP


def _draw_box(ax: Any, box: Box, left: float, middle: float, width: float, points: float) -> None:
    from matplotlib.patches import FancyBboxPatch

    top = middle - _height(box) / 2
    outline = FancyBboxPatch(
        (left, top),
        width,
        _height(box),
        boxstyle="round,pad=0,rounding_size=0.4",
        facecolor=box.fill,
        edgecolor=RIVAL_COLOUR if box.contest else OTHER_COLOUR,
        linewidth=points * (0.2 if box.contest else 0.07),
    )
    ax.add_patch(outline)
    for i, (text, weight, colour) in enumerate(_lines(box)):
        place = left + width / 2, top + PADDING + (i + 0.77) * LINE
        style = {"fontsize": points, "weight": weight, "color": colour}
        ax.text(*place, text, ha="center", parse_math=False, **style)
