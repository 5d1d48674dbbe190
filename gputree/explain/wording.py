"""A split report in words: one outline, laid out as plain text or as HTML."""

import math
import textwrap
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from gputree.explain.conditions import path_to
from gputree.explain.contests import RIVAL_WIN_SHARE, Candidate, Contest
from gputree.inputs.schema import Schema
from gputree.model.tree import Tree

MAX_NODES, MAX_RIVALS, MAX_GROUPS = 20, 5, 2
VERDICTS = {
    "same_partition": "same partition",
    "equal_gain": "equal gain",
    "near_tie": "near tie",
    "clear": "clear",
}
HEADER = ("cut", "gain", "gap", "rows moved", "wins")
CAUTION = "This describes how well features fit these rows, not what causes the target."


class Section(NamedTuple):
    title: str
    table: list[tuple[str, ...]]  # under `HEADER`
    footnote: str


class Outline(NamedTuple):
    headline: str
    sections: list[Section]
    notes: list[str]


def headline(tree: Tree, contests: Sequence[Contest], names: Sequence[str]) -> str:
    """The count of contested splits, and the features that contest the most valuable ones."""
    if not contests:
        return "The tree has no splits."
    contested = [contest for contest in contests if contest.rivals]
    verb = "has" if len(contested) == 1 or len(contests) == 1 else "have"
    noun = "split" if len(contests) == 1 else "splits"
    clauses = [f"{len(contested)} of {len(contests)} {noun} {verb} a close rival"]
    # Groups are not chained from node to node: small nodes would soon link every feature.
    named: set[int] = set()
    for contest in sorted(contested, key=lambda c: -_gain_in_tree(tree, c)):
        group = [candidate.feature for candidate in (contest.chosen, *contest.rivals)]
        if named.isdisjoint(group) and len(clauses) <= MAX_GROUPS:
            named.update(group)
            clauses.append(f"{listed([names[f] for f in group])} stand in for each other")
    return "; ".join(clauses) + "."


def outline(
    tree: Tree, contests: list[Contest], schema: Schema, n_resamples: int, tolerance: float
) -> Outline:
    names = schema.labels
    contested = [contest for contest in contests if contest.rivals]
    shown = sorted(contested, key=lambda c: -_gain_in_tree(tree, c))[:MAX_NODES]
    notes = []
    if len(contested) > len(shown):
        n_hidden = len(contested) - len(shown)
        notes.append(f"Smaller contested splits not shown: {n_hidden}. to_frame() has them all.")
    if clear := [f"node {c.node} ({names[c.chosen.feature]})" for c in contests if not c.rivals]:
        notes.append(f"Clear: {listed(clear, MAX_NODES)}.")
    if n_deeper := len(tree.split_nodes) - len(contests):
        notes.append(f"Deeper splits not examined: {n_deeper}. max_depth=None covers them all.")
    if contests:
        rule = f"A close rival is within {100 * tolerance:g}% of the chosen gain (gap)"
        resampling = f", or wins at least {RIVAL_WIN_SHARE:.0%} of {n_resamples} resamples"
        notes.append(f"{rule}{resampling if n_resamples else ''}.")
    sections = [_section(tree, c, schema) for c in sorted(shown, key=lambda c: c.node)]
    return Outline(headline(tree, contests, names), sections, [*notes, CAUTION])


def node_title(tree: Tree, contest: Contest, schema: Schema) -> str:
    path = " and ".join(
        f"({step})" if step.endswith(" or missing") else step
        for step in path_to(tree, contest.node, schema, brief=True)
    )
    size, verdict = tree.nodes.n_rows[contest.node], VERDICTS[contest.verdict]
    return f"Node {contest.node}, {path or 'the root'} ({size:,} rows): {verdict}"


def listed(words: Sequence[str], limit: int = MAX_RIVALS + 1) -> str:
    if len(words) > limit:
        words = [*words[: limit - 1], f"{len(words) - limit + 1} others"]
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def percent(share: float, digits: int = 0) -> str:
    return "-" if math.isnan(share) else f"{share:.{digits}%}"


def as_text(outline: Outline) -> str:
    blocks = [outline.headline]
    for title, table, footnote in outline.sections:
        rows = [HEADER, *table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        blocks.append(title + "\n" + textwrap.indent("\n".join([*lines, footnote]).rstrip(), "  "))
    return "\n\n".join([*blocks, "\n".join(outline.notes)])


def as_html(outline: Outline) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left"] + ["right"] * (len(cells) - 1)
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
        )

    parts = [f"<p><strong>{escape(outline.headline)}</strong></p>"]
    for title, table, footnote in outline.sections:
        body = "".join(row(cells, "td") for cells in table)
        parts.append(
            f"<details open><summary>{escape(title)}</summary><table><thead>{row(HEADER, 'th')}"
            f"</thead><tbody>{body}</tbody></table>{escape(footnote)}</details>"
        )
    parts.append(f"<p>{'<br>'.join(map(escape, outline.notes))}</p>")
    # The classes keep notebooks from typesetting names that hold dollar signs.
    return '<div class="tex2jax_ignore mathjax_ignore">\n{}\n</div>'.format("\n".join(parts))


def _gain_in_tree(tree: Tree, contest: Contest) -> float:
    """Unlike a gain in the target's units, it cannot overflow."""
    return float(tree.splits.gain[tree.children_left[contest.node] // 2])


def _section(tree: Tree, contest: Contest, schema: Schema) -> Section:
    def cells(candidate: Candidate) -> tuple[str, ...]:
        gain = candidate.gain
        return (
            candidate.cut.conditions(schema, candidate.feature, brief=True)[0],
            f"{gain:,.0f}" if 1e5 <= gain < 1e15 else f"{gain:,.6g}",
            "chosen" if candidate.chosen else percent(candidate.gap, 2),
            "-" if candidate.chosen else f"{candidate.rows_moved:,}",
            percent(candidate.win_share),
        )

    rivals = contest.rivals
    others = [schema.labels[rival.feature] for rival in rivals[MAX_RIVALS:]]
    return Section(
        node_title(tree, contest, schema),
        [cells(candidate) for candidate in (contest.chosen, *rivals[:MAX_RIVALS])],
        f"Also close: {listed(others)}." if others else "",
    )
