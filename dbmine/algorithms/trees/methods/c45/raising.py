"""Pruning with subtree raising, which must send each node's rows down its largest branch.

It goes from the bottom up, with all the nodes of a level together.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from typing import TypeAlias

from dbmine.algorithms.trees.methods.c45.nodes import LinkedNode
from dbmine.algorithms.trees.methods.c45.pruning import MARGIN, Pessimist
from dbmine.algorithms.trees.methods.c45.resending import (
    Nodes,
    descend,
    has_subtree,
    refill,
    selected,
    top_up,
)
from dbmine.algorithms.trees.methods.c45.rule import SMALL
from dbmine.backends.partition import RowPartition

_Job: TypeAlias = Generator["_Job", None, None]
"""Yields the jobs that must finish before it goes on. A tree may be too deep for recursion."""


class Raising:
    def __init__(self, pessimist: Pessimist) -> None:
        self._pessimist = pessimist
        self._expected: dict[LinkedNode, float] = {}

    def prune(self, rows: RowPartition, nodes: Nodes) -> None:
        jobs = [self._prune(rows, nodes)]
        try:
            while jobs:
                if inner := next(jobs[-1], None):
                    jobs.append(inner)
                else:
                    jobs.pop()
        finally:
            for job in reversed(jobs):
                job.close()

    def _prune(self, rows: RowPartition, nodes: Nodes) -> _Job:
        while nodes:  # a raised branch has more rows than before, so it is pruned again
            yield self._prune_children(rows, {at: node for at, node in nodes.items() if has_subtree(node)})
            raised = _raised(rows, nodes)
            nodes = {at: node for at, node in nodes.items() if self._settle(node, raised.get(at))}

    def _prune_children(self, rows: RowPartition, parents: Nodes) -> _Job:
        children = [child for node in parents.values() for child in node.children if child.children]
        if any(map(has_subtree, children)):
            with rows.fork() as own:
                yield self._prune(*selected(*descend(own, parents), self.prune))
        else:  # with nothing to raise, no rows are needed
            for child in children:
                self._settle(child, None)

    def _settle(self, node: LinkedNode, raised: LinkedNode | None) -> bool:
        """Choose among the subtree, a leaf and the raised branch. True if it was the last."""
        errors = self._pessimist.as_leaf
        as_leaf = errors(node)
        as_tree = sum(
            self._expected.pop(child) if child.children else errors(child) for child in node.children
        )
        as_raised = sum(errors(below) for below in raised.walk() if not below.children) if raised else as_leaf
        if as_leaf <= min(as_tree, as_raised) + MARGIN:
            node.collapse()
        elif raised and as_raised <= as_tree + MARGIN:
            node.condition, node.children = raised.condition, raised.children
            return True
        else:
            self._expected[node] = as_tree
        return False


def _raised(rows: RowPartition, nodes: Nodes) -> Nodes:
    """Each node as it would be with its largest branch in its place, unless that is a leaf."""
    largest = {
        at: branch for at, node in nodes.items() if node.children[branch := _largest_branch(node)].children
    }

    def moved_up(at: int) -> LinkedNode:
        branch = nodes[at].children[largest[at]]
        return replace(nodes[at], condition=branch.condition, children=branch.children)

    raised = {at: moved_up(at) for at in largest}
    done = top_up(rows, nodes, largest, raised)
    if rest := {at: moved_up(at) for at in largest if at not in done}:
        raised |= rest
        with rows.fork() as own:
            refill(own, rest)
    return raised


def _largest_branch(node: LinkedNode) -> int:
    """Of branches that tie, the last, as in Weka."""
    weights = [child.weight for child in node.children]
    enough = max(weights) - SMALL
    return max(at for at, weight in enumerate(weights) if weight >= enough)
