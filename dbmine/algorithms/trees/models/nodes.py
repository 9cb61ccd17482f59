"""What a single tree keeps beside its flat arrays, and a record of each node for those who read it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.columns.counting.counts import Numbers
from dbmine.columns.targets import Target
from dbmine.columns.types import Value
from dbmine.models.trees.tree import Split, Tree

_BY_CHANCE = 1e-6
"""Small, since a leaf is the purest of thousands that were tried."""


@dataclass(frozen=True)
class Diagnostics:
    """What training found, for `details`. Scoring needs none of it."""

    variance: tuple[float, ...] = ()
    """Of a continuous target, shape (n_nodes,)."""
    complexity: tuple[float, ...] = ()
    """For CART, the `cp` at which each node would become a leaf, shape (n_nodes,)."""
    scored: tuple[int, ...] = ()
    """The nodes that have `candidates`, in order."""
    candidates: tuple[tuple[tuple[float | None, ...], ...], ...] = ()
    """Each feature's best split: shape (n_scored, 1 + n_statistics, n_features), with the score first."""

    def check(self, n_nodes: int, n_features: int, n_statistics: int) -> None:
        shapes = {(len(found), len(line)) for found in self.candidates for line in found}
        if not (
            {len(self.variance), len(self.complexity)} <= {0, n_nodes}
            and len(self.scored) == len(self.candidates)
            and all(0 <= node < n_nodes for node in self.scored)
            and all(self.candidates)
            and shapes <= {(1 + n_statistics, n_features)}
        ):
            raise ValueError("the diagnostics do not match the tree")


@dataclass(slots=True)
class Node:
    """Some training rows and what is predicted for them. Outside the model, nodes are numbered from 1."""

    rows: int
    weight: float
    prediction: Value
    classes: tuple[float, ...] = ()
    """The weight of each class."""
    probability: float = 0.0
    """Of the predicted class."""
    probabilities: Sequence[float] = ()
    variance: float = 0.0
    children: tuple[int, ...] = ()
    splits: tuple[Split, ...] = ()
    """The node's split, then its surrogates."""
    gain: float = 0.0
    """The split's score for a unit of weight."""


def classified(
    target: Target,
    rows: Sequence[int],
    weight: Sequence[float],
    classes: Numbers,
    smoothed: Numbers | None = None,
) -> list[Node]:
    """Leaves with these class weights, and any `smoothed` shares, both of shape (n_leaves, n_classes)."""
    decided, each = outcomes(target, weight, classes, smoothed)
    found = zip(rows, weight, classes.tolist(), decided, each.tolist(), strict=True)
    return [
        Node(n, total, target.classes[chosen], tuple(weights), rates[chosen], rates)
        for n, total, weights, chosen, rates in found
    ]


def outcomes(
    target: Target, weight: Sequence[float], classes: Numbers, smoothed: Numbers | None
) -> tuple[Numbers, Numbers]:
    """The position of the class that each leaf predicts, and its probabilities."""
    shares = classes / np.array(weight)[:, None]
    scores = shares if smoothed is None else smoothed
    by_probability = target.calibration or target.decision.threshold is not None
    return target.decide(scores if by_probability else shares), target.rates(scores)


def class_weights(tree: Tree, smoothing_rows: int) -> tuple[Numbers, Numbers | None]:
    """Of each node, and any `smoothed_shares`."""
    classes = np.reshape(tree.value, (len(tree), -1))
    return classes, smoothed_shares(tree, classes, smoothing_rows) if smoothing_rows else None


def smoothed_shares(tree: Tree, classes: Numbers, n_rows: int) -> Numbers:
    """Each node's shares of the classes. A leaf that may be pure by chance gets Laplace's rule of succession.

    The classes that it lacks share 1 / (n + 2) as they do in its parent, and get no more than they had.
    A tree whose leaves are all pure has met no noise, and is left as it is.
    """
    cover, leaves = np.array(tree.cover), np.array(tree.leaves)
    shares: Numbers = classes / cover[:, None]
    pure = leaves[np.count_nonzero(classes[leaves], axis=1) == 1]
    if len(pure) < len(leaves):
        n = cover[pure, None] * (n_rows / cover[0])
        lacking = shares[np.array(tree.parent)[pure]] * (classes[pure] == 0)
        expected = lacking.sum(axis=1, keepdims=True).clip(1e-300, 1)
        doubt = np.minimum(1 / (n + 2), expected) * ((1 - expected) ** n > _BY_CHANCE)
        shares[pure] = shares[pure] * (1 - doubt) + lacking / expected * doubt
    return shares


def records(tree: Tree, diagnostics: Diagnostics, target: Target, smoothing_rows: int) -> list[Node]:
    if target.classifies:
        nodes = classified(target, tree.rows, tree.cover, *class_weights(tree, smoothing_rows))
    else:
        found = zip(tree.rows, tree.cover, tree.value, diagnostics.variance, strict=True)
        nodes = [Node(n, weight, mean, variance=variance) for n, weight, mean, variance in found]
    for node, children, splits, gain in zip(nodes, tree.children, tree.splits_at, tree.gain, strict=True):
        node.children, node.splits, node.gain = children, splits, gain
    return nodes
