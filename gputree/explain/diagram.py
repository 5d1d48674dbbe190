"""What a picture of a tree shows, whichever program draws it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gputree.explain.conditions import BRIEF_SET, conditions
from gputree.explain.contests import Contest
from gputree.explain.report import SplitReport
from gputree.explain.text import check_depth, count_leaves, outcome_writer, tree_and_schema
from gputree.explain.wording import VERDICTS, listed
from gputree.model.tree import Tree

BRANCHES = ("yes", "no")
LOW_FILL, HIGH_FILL = np.array([247, 250, 253]), np.array([140, 186, 226])
CLASS_FILLS = np.array(
    [HIGH_FILL, (245, 184, 122), (150, 208, 160), (203, 170, 222), (232, 218, 120), (238, 160, 170)]
)


class Box(NamedTuple):
    """One node. Boxes are listed by node number."""

    depth: int
    children: tuple[int, ...]  # none for a leaf, or at the depth limit
    title: str  # the condition for going left; empty unless children are shown
    details: str
    contest: str  # empty unless a report found rivals
    fill: str  # darker for a greater value, or a purer node


def boxes_of(
    model: Any,
    report: SplitReport | None,
    feature_names: Sequence[str] | None,
    max_depth: int | None,
) -> list[Box]:
    if report is not None and not isinstance(report, SplitReport):
        raise TypeError(f"report must come from model.split_report, not be a {type(report)}.")
    tree, schema = tree_and_schema(model, feature_names)
    check_depth(max_depth)
    if report is not None and not _is_same(report.tree, tree):
        raise ValueError("The report is of another tree. Call model.split_report again.")
    if report is not None and feature_names is None:
        schema = report.schema
    contests = {} if report is None else report.contests
    depths, n_leaves = tree.compute_node_depths() - 1, count_leaves(tree)
    depths = depths if max_depth is None else depths[depths <= max_depth]
    values = tree.nodes.value[: len(depths)]
    fills = _class_fills(values) if len(tree.classes_per_output) == 1 else _fills(values)
    boxes, outcome = [], outcome_writer(model)
    for node, depth in enumerate(depths.tolist()):
        details = f"n={tree.nodes.n_rows[node]}, {outcome(node)}"
        box, left = Box(depth, (), "", details, "", fills[node]), int(tree.children_left[node])
        if left > 0 and depth == max_depth:
            box = box._replace(details=f"{details} ... {n_leaves[node]} leaves")
        elif left > 0:
            box = box._replace(
                children=(left, left + 1),
                title=_folded(conditions(tree, left // 2, schema, brief=True)[0]),
                contest=_rivalry(contests.get(node), schema.labels),
            )
        boxes.append(box)
    return boxes


def _folded(condition: str) -> str:
    """A long set gets a line of its own, as one wide box widens all those of its depth."""
    return condition.replace(" in {", " in\n{", 1) if len(condition) > BRIEF_SET else condition


def _rivalry(contest: Contest | None, names: Sequence[str]) -> str:
    if contest is None or not contest.rivals:
        return ""
    rivals = [names[rival.feature] for rival in contest.rivals]
    return f"{VERDICTS[contest.verdict]}: {listed(rivals, 3)}"


def _is_same(one: Tree, other: Tree) -> bool:
    pairs = zip(*((*tree.nodes, *tree.splits, tree.listed) for tree in (one, other)), strict=True)
    return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def _fills(values: np.ndarray) -> list[str]:
    """Several outputs have no one order, so they all get the lightest shade."""
    spread = np.ptp(values) if values.shape[1] == 1 else 0.0
    shade = (values - values.min()) / spread if spread else np.zeros((len(values), 1))
    return _shaded(shade, HIGH_FILL)


def _class_fills(shares: np.ndarray) -> list[str]:
    """The likeliest class picks the hue, and its lead over an even share the depth."""
    even = 1 / max(2, shares.shape[1])
    shade = (shares.max(axis=1, keepdims=True) - even) / (1 - even)
    return _shaded(shade, CLASS_FILLS[shares.argmax(axis=1) % len(CLASS_FILLS)])


def _shaded(shade: np.ndarray, fullest: np.ndarray) -> list[str]:
    colours = np.rint(LOW_FILL + shade * (fullest - LOW_FILL)).astype(int).tolist()
    return [f"#{bytes(colour).hex()}" for colour in colours]
