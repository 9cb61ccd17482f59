"""Error-based pruning: a subtree gives way to a leaf or to its largest branch, if that should err no more."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from dbmine.algorithms.trees.growing.finishing import as_tuple
from dbmine.algorithms.trees.growing.forest import Forest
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

    @cached_property
    def errors(self) -> Callable[[float, float], float]:
        """The upper confidence limit on the errors among so many rows. Small leaves are often alike."""
        return lru_cache(4096)(self._errors)

    def _errors(self, weight: float, wrong: float) -> float:
        if wrong < 1:  # the normal approximation fails here, so go straight from the exact limit for none
            none: float = weight * (1 - self.confidence ** (1 / weight))
            return wrong + none + wrong * (self.errors(weight, 1) - 1 - none)
        if wrong + 0.5 >= weight:
            return max(weight, wrong)
        wrong, square = wrong + 0.5, self._z**2
        spread = self._z * math.sqrt(wrong * (1 - wrong / weight) + square / 4)
        return (wrong + square / 2 + spread) / (1 + square / weight)

    def as_leaf(self, node: LinkedNode) -> float:
        return self.errors(node.weight, max(node.weight - max(node.classes), 0))


def without_weak_subtrees(grown: Forest, pessimist: Pessimist | None, raising: bool) -> Forest:
    """Drop the subtrees that put no more rows right than a leaf would, or that a `pessimist` expects not to.

    With `raising`, which needs the rows, a node that has a subtree below it is left to be judged later.
    """
    inner, parent, levels = grown.inner, grown.parent, grown.levels()
    wrong, (wrong_below, expected_below) = grown.stats.errors.clip(0), np.zeros((2, len(grown) + 1))
    deferred = np.zeros(len(grown) + 1, np.bool_)
    for nodes in reversed(levels):
        np.add.at(wrong_below, parent[nodes], np.where(inner[nodes], wrong_below[nodes], wrong[nodes]))
        inner[nodes] &= wrong_below[nodes] < wrong[nodes] - 1e-3
        if pessimist:
            own = as_tuple(grown.stats.weight[nodes]), as_tuple(wrong[nodes])
            as_leaf = np.fromiter(map(pessimist.errors, *own), np.float64)
            inner[nodes] &= (as_leaf > expected_below[nodes] + MARGIN) | deferred[nodes]
            np.add.at(expected_below, parent[nodes], np.where(inner[nodes], expected_below[nodes], as_leaf))
            deferred[parent[nodes[inner[nodes]]]] = raising
    for nodes in levels[1:]:
        inner[nodes] &= inner[parent[nodes]]
    return grown.take(np.flatnonzero(np.append(inner, True)[parent]))
