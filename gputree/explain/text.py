"""A tree's rules as indented text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputree.explain.conditions import conditions
from gputree.inputs.schema import Schema
from gputree.model.tree import Tree


def export_text(
    model: Any, *, feature_names: Sequence[str] | None = None, max_depth: int | None = None
) -> str:
    """The rules of a fitted tree, one node per line with its rows and value.

    A threshold is the shortest number, or roundest date, that routes the training rows as the
    model does. Below `max_depth`, a subtree is summed up by its number of leaves.
    """
    tree, schema = tree_and_schema(model, feature_names)
    check_depth(max_depth)
    n_leaves, outcome = count_leaves(tree), outcome_writer(model)
    lines, pending = [], [(0, 0, "all rows")]
    while pending:
        node, depth, condition = pending.pop()
        indent = "|   " * (depth - 1) + "|-- " if depth else ""
        line = f"{indent}{condition}: n={tree.nodes.n_rows[node]}, {outcome(node)}"
        left = tree.children_left[node]
        if left > 0 and depth == max_depth:
            line += f" ... {n_leaves[node]} leaves below"
        elif left > 0:
            if_left, if_right = conditions(tree, left // 2, schema)
            pending += [(left + 1, depth + 1, if_right), (left, depth + 1, if_left)]
        lines.append(line)
    return "\n".join(lines) + "\n"


def check_depth(max_depth: int | None) -> None:
    if max_depth is not None and not (isinstance(max_depth, int | np.integer) and max_depth >= 0):
        raise ValueError(f"max_depth must be None or an integer of at least 0. Got {max_depth!r}.")


def count_leaves(tree: Tree) -> np.ndarray:
    """(nodes,) The leaves of each node's subtree."""
    n_leaves = np.ones(tree.node_count, np.intp)
    for parents, level in reversed(list(tree.levels())):
        n_leaves[parents[::2]] = n_leaves[level][::2] + n_leaves[level][1::2]
    return n_leaves


def tree_and_schema(model: Any, feature_names: Sequence[str] | None) -> tuple[Tree, Schema]:
    """A single tree's nodes, and its schema with the names to show."""
    check_is_fitted(model)
    tree = getattr(model, "tree_", None)
    if not isinstance(tree, Tree):
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"model must be a single gputree tree, not a {kind}.")
    names = model.schema_.labels if feature_names is None else [str(n) for n in feature_names]
    if len(names) != tree.n_features:
        raise ValueError(f"feature_names must hold {tree.n_features} names, not {len(names)}.")
    return tree, replace(model.schema_, names=tuple(names))


def outcome_writer(model: Any) -> Callable[[int], str]:
    """For a node: its values, or each output's likeliest class and its share."""
    tree = model.tree_
    if tree.classes_per_output:
        return partial(_class_text, model)
    values = tree.nodes.value
    spreads = np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), np.abs(values[0]))
    spreads[spreads == 0] = 1.0
    return partial(_value_text, tree, spreads.tolist())


def _class_text(model: Any, node: int) -> str:
    tree = model.tree_
    classes = model.classes_ if tree.n_outputs > 1 else [model.classes_]
    texts = [
        f"{labels[shares.argmax()]} ({_share_text(shares.max())})"
        for labels, shares in zip(classes, tree.value[node], strict=True)
    ]
    return f"class={texts[0]}" if len(texts) == 1 else f"class=[{', '.join(texts)}]"


def _share_text(share: float) -> str:
    """Only a pure node reads 100%."""
    return "100%" if share == 1 else f"{min(share, 0.999):.1%}"


def _value_text(tree: Tree, spreads: list[float], node: int) -> str:
    """Each output to a thousandth of its spread, and to four digits at least."""
    texts = list(map(_rounded, tree.nodes.value[node].tolist(), spreads))
    return f"value={texts[0]}" if len(texts) == 1 else f"value=[{', '.join(texts)}]"


def _rounded(value: float, spread: float) -> str:
    digits = 4 + len(str(int(min(abs(value) / spread, 1e12)))) - 1
    if 1e4 <= abs(value) < 1e15:  # whole numbers read better than powers of ten
        digits = max(digits, len(str(int(abs(value)))) + (abs(value) % 1 > 0))
    return f"{value:.{digits}g}"
