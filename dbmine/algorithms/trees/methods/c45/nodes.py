"""A C4.5 tree as linked nodes, since pruning moves whole subtrees about."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.trees.growing.finishing import as_tuple
from dbmine.algorithms.trees.growing.forest import Forest, NodeStats
from dbmine.algorithms.trees.methods.c45.rule import fan_out
from dbmine.backends.memory.heap import return_freed_memory
from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.segments import Segments


class SplitCondition(NamedTuple):
    feature: int
    categorical: bool
    keys: tuple[int, ...]
    """The category of each branch, or the one cut."""
    lacking: bool
    """Whether some rows lack the value, and so go down every branch."""
    gain: float
    scored: int
    """Its place among the candidates of the tree as it was grown."""


@dataclass(slots=True, eq=False)
class LinkedNode:
    rows: int
    """A fraction of a row counts as a whole one."""
    weight: float
    classes: Sequence[float]
    condition: SplitCondition | None = None
    children: Sequence[LinkedNode] = ()

    def __add__(self, other: LinkedNode) -> LinkedNode:
        classes = [mine + theirs for mine, theirs in zip(self.classes, other.classes, strict=True)]
        return LinkedNode(self.rows + other.rows, self.weight + other.weight, classes)

    def walk(self) -> list[LinkedNode]:
        """This node and all below it, in preorder."""
        found, pending = [], [self]
        while pending:
            found.append(node := pending.pop())
            pending += node.children[::-1]
        return found

    def collapse(self) -> None:
        self.condition, self.children = None, ()


def linked(grown: Forest) -> LinkedNode:
    stats, splits = grown.stats, grown.splits
    return_freed_memory(len(grown))
    classes = zip(*map(as_tuple, stats.classes.T), strict=True)
    nodes = [*map(LinkedNode, as_tuple(stats.rows), as_tuple(stats.weight), classes)]
    for node, parent in zip(nodes[1:], as_tuple(grown.parent[1:]), strict=True):
        nodes[parent].children = nodes[parent].children or []
        nodes[parent].children += [node]  # type: ignore[operator]
    keys, routes = as_tuple(splits.key), splits.routes
    columns = (splits.node, routes.starts, routes.lasts, splits.feature, splits.n_keys == splits.n_branches)
    notes = (routes.greatest(splits.share) > 0, splits.gain, grown.scored[splits.node])
    for at, start, stop, feature, categorical, *noted in zip(
        *(c.tolist() for c in (*columns, *notes)), strict=True
    ):
        nodes[at].condition = SplitCondition(feature, categorical, keys[start:stop], *noted)
    return nodes[0]


def splits_of(nodes: Mapping[int, LinkedNode]) -> SplitTable:
    """Of nodes that all split, by their rising numbers."""
    conditions = [node.condition for node in nodes.values() if node.condition]
    feature, categorical, keys, lacking, gain, _ = zip(*conditions, strict=True)
    branches = Segments.of_lengths(np.array([len(node.children) for node in nodes.values()]))
    weights = np.array([child.weight for node in nodes.values() for child in node.children])
    listed = np.array([key for some in keys for key in some], np.int64)
    where = np.array([*nodes]), np.array(feature), np.array(categorical)
    return replace(fan_out(*where, listed, branches, weights, np.array(lacking)), gain=np.array(gain))


def unlinked(root: LinkedNode, candidates: Numbers, factors: Numbers | None) -> Forest:
    """With fractions of rows counted as such, without the `factors` by which costs weighed the classes."""
    nodes = root.walk()
    position = {node: at for at, node in enumerate(nodes)}
    parent, depth, rows = [-1] * len(nodes), [0] * len(nodes), [float(root.rows)] * len(nodes)
    for at, node in enumerate(nodes):
        whole = sum(child.rows for child in node.children) == rows[at]
        for child in node.children:
            parent[position[child]], depth[position[child]] = at, depth[at] + 1
            rows[position[child]] = child.rows if whole else rows[at] * child.weight / node.weight
    classes = np.array([node.classes for node in nodes]) / (1 if factors is None else factors)
    inner = {at: node for at, node in enumerate(nodes) if node.children}
    return Forest(
        np.array(parent),
        np.zeros(len(nodes), np.int64),
        np.array(depth),
        NodeStats.of_classes(np.round(rows, 6).round().astype(np.int64), classes),
        splits_of(inner) if inner else SplitTable.concatenate([]),
        np.array([node.condition.scored if node.condition else 0 for node in nodes]),
        candidates,
    )
