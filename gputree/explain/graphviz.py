"""A tree in Graphviz's DOT language."""

import re
from collections.abc import Sequence
from typing import Any

from gputree.explain.curve_plot import RIVAL_COLOUR
from gputree.explain.diagram import BRANCHES, boxes_of
from gputree.explain.report import SplitReport


def export_graphviz(
    model: Any,
    report: SplitReport | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    max_depth: int | None = None,
) -> str:
    """DOT source for a fitted tree. Given its split `report`, contested nodes name their rivals."""
    lines = [
        "digraph tree {",
        "  ordering=out;",
        '  node [shape=box, style="rounded,filled", fontname=Helvetica];',
        "  edge [fontname=Helvetica];",
    ]
    for node, box in enumerate(boxes_of(model, report, feature_names, max_depth)):
        label = _escaped("\n".join(filter(None, (box.title, box.details, box.contest))))
        border = f', color="{RIVAL_COLOUR}", penwidth=2.5' if box.contest else ""
        lines.append(f'  {node} [label="{label}", fillcolor="{box.fill}"{border}];')
        for child, branch in zip(box.children, BRANCHES, strict=False):
            lines.append(f'  {node} -> {child} [label="{branch}"];')
    return "\n".join([*lines, "}\n"])


def _escaped(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even in a quoted label."""
    text = re.sub(r"&(?=#?\w+;)", "&amp;", text)
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
