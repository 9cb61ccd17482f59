"""A tree as text."""

from __future__ import annotations

from collections.abc import Iterator

from dbmine.algorithms.trees.models.nodes import Node
from dbmine.algorithms.trees.models.stored import StoredTree
from dbmine.algorithms.trees.models.tables import rate_and_lift
from dbmine.errors import percent
from dbmine.models.trees.conditions import branches

_MOST_LINES = 255
_MOST_CATEGORIES = 6
_WIDEST = 70


def tree_lines(tree: StoredTree) -> list[str]:
    """A line for each node, down to the depth at which there would be too many to read."""
    depth, hidden = _readable_depth(tree)
    shown = [("all rows", tree.nodes[0]), *_branches(tree, tree.nodes[0], depth)]
    cells = [(text, f"{node.rows:,}", *_outcome(tree, node)) for text, node in shown]
    if (positive := tree.target.positive) is not None:
        sought = tree.target.column.show(tree.target.classes[positive])
        cells.insert(0, ("", "rows", "predicts", f"rate of {sought}", "lift"))
    text, rows, outcome, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    align = "<" if tree.target.classifies else ">"
    lines = [
        f"{a:<{min(text, _WIDEST)}}   {b:>{rows}}   {c:{align}{outcome}}  "
        + "   ".join(map(str.rjust, rest, widths))
        for a, b, c, *rest in cells
    ]
    return [*lines, *[f'{hidden:,} deeper nodes are not shown: see the table "nodes".'] * bool(hidden)]


def amount(value: float, spread: float) -> str:
    """A mean, with enough digits to tell it from others that lie `spread` away."""
    digits = len(f"{abs(value) / spread:.0f}") + 3 if spread else 12
    return f"{float(f'{value:.{min(max(digits, 4), 15)}g}'):,.15g}"


def _outcome(tree: StoredTree, node: Node) -> tuple[str, ...]:
    if not tree.target.classifies:
        return amount(
            float(node.prediction), tree.nodes[0].variance ** 0.5
        ), f"± {amount(node.variance**0.5, node.variance**0.5)}"
    prediction = tree.target.column.show(node.prediction)
    if tree.target.positive is None:
        return prediction, f"{node.probability:.0%}"
    rate, lift = rate_and_lift(tree, node)
    return prediction, percent(rate), f"{lift:.2f}"


def _readable_depth(tree: StoredTree) -> tuple[int, int]:
    """The depth to print, and how many nodes lie below it."""
    level, depth, shown = [0], 0, 1
    while level := [child for position in level for child in tree.nodes[position].children]:
        if depth and shown + len(level) > _MOST_LINES:
            break
        depth, shown = depth + 1, shown + min(len(level), _MOST_LINES)
    return depth, len(tree.nodes) - shown


def _branches(tree: StoredTree, node: Node, depth: int, indent: str = "") -> Iterator[tuple[str, Node]]:
    for position, condition in zip(
        node.children[:_MOST_LINES],
        branches(node.splits[0], len(node.children)) if depth and node.splits else (),
        strict=False,
    ):
        last = position == node.children[-1]
        text = tree.wording(node.splits[0].feature, condition, _MOST_CATEGORIES)
        more = " ..." if depth == 1 and tree.nodes[position].children else ""
        yield f"{indent}{'└─' if last else '├─'} {text}{more}", tree.nodes[position]
        yield from _branches(tree, tree.nodes[position], depth - 1, indent + ("   " if last else "│  "))
