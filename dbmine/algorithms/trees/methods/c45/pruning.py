"""Error-based pruning: a subtree gives way to a leaf or to its largest branch, if that should err no more."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

from dbmine.algorithms.trees.methods.c45.nodes import LinkedNode
from dbmine.algorithms.trees.methods.c45.rule import SMALL

MARGIN = 0.1 + SMALL
"""The simpler tree wins unless it is expected to make this many more errors."""


@dataclass(frozen=True)
class Pessimist:
    confidence: float

    @cached_property
    def _z(self) -> float:
        return -NormalDist().inv_cdf(self.confidence)

    def errors(self, weight: float, wrong: float) -> float:
        """The upper confidence limit on the errors among so many rows."""
        if wrong < 1:  # the normal approximation fails here, so go straight from the exact limit for none
            none: float = weight * (1 - self.confidence ** (1 / weight))
            return wrong + none + wrong * (self.errors(weight, 1) - 1 - none)
        if wrong + 0.5 >= weight:
            return max(weight, wrong)
        wrong, square = wrong + 0.5, self._z**2
        spread = self._z * math.sqrt(wrong * (1 - wrong / weight) + square / 4)
        return (wrong + square / 2 + spread) / (1 + square / weight)

    def as_leaf(self, node: LinkedNode) -> float:
        return self.errors(node.weight, _wrong(node))


def collapse(root: LinkedNode) -> None:
    """Drop the subtrees that put no more training rows right than a leaf would."""
    wrong: dict[LinkedNode, float] = {}
    for node in reversed(root.walk()):
        wrong[node] = sum(map(wrong.pop, node.children)) if node.children else _wrong(node)
        if wrong[node] >= _wrong(node) - 1e-3:
            node.collapse()


def replace_subtrees(root: LinkedNode, pessimist: Pessimist) -> None:
    """Pruning without raising, which needs no rows."""
    expected: dict[LinkedNode, float] = {}
    for node in reversed(root.walk()):
        as_leaf = pessimist.as_leaf(node)
        expected[node] = sum(map(expected.pop, node.children)) if node.children else as_leaf
        if as_leaf <= expected[node] + MARGIN:
            node.collapse()
            expected[node] = as_leaf


def _wrong(node: LinkedNode) -> float:
    return max(node.weight - max(node.classes), 0)
