"""What a single tree keeps beside its flat arrays, and a record of each node for those who read it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from dbmine.algorithms.trees.growing.growth import Bud, Question
from dbmine.algorithms.trees.growing.inputs import Input
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.targets import Target
from dbmine.columns.types import Value
from dbmine.models.trees.tree import Split, Splits, Tree

SCORED_SPLITS = 1_000
"""The splits, from the top down, for which every column's score is kept."""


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


def classified(target: Target, rows: Sequence[int], weight: Sequence[float], classes: Numbers) -> list[Node]:
    """Leaves with these class weights, of shape (n_leaves, n_classes)."""
    shares = classes / np.array(weight)[:, None]
    found = zip(
        rows, weight, classes.tolist(), target.decide(shares), target.rates(shares).tolist(), strict=True
    )
    return [
        Node(n, total, target.classes[chosen], tuple(weights), rates[chosen], rates)
        for n, total, weights, chosen, rates in found
    ]


def records(tree: Tree, diagnostics: Diagnostics, target: Target) -> list[Node]:
    if target.classifies:
        nodes = classified(target, tree.rows, tree.cover, np.reshape(tree.value, (len(tree), -1)))
    else:
        found = zip(tree.rows, tree.cover, tree.value, diagnostics.variance, strict=True)
        nodes = [Node(n, weight, mean, variance=variance) for n, weight, mean, variance in found]
    for node, children, splits, gain in zip(nodes, tree.children, tree.splits_at, tree.gain, strict=True):
        node.children, node.splits, node.gain = children, splits, gain
    return nodes


def finished(
    root: Bud, inputs: Sequence[Input], prices: Mapping[Bud, float] | None = None
) -> tuple[Tree, Diagnostics]:
    position = {bud: at for at, bud in enumerate(root.walk())}
    parent = {child: at for bud, at in position.items() for child in bud.children}
    summaries = [bud.summary for bud in position]
    inner = [(bud, bud.division) for bud in position if bud.division]
    tree = Tree(
        tuple(parent.get(bud, -1) for bud in position),
        tuple(float(summary.weight) for summary in summaries),
        tuple(float(value) for summary in summaries for value in summary.classes or [summary.mean]),
        Splits.of((position[bud], _split(q, inputs[q.column])) for bud, d in inner for q in d.questions),
        tuple(bud.division.gain / bud.division.weight if bud.division else 0.0 for bud in position),
        tuple(summary.rows for summary in summaries),
        tuple(bud.division.default if bud.division else 0 for bud in position),
    )
    top = sorted(inner, key=lambda pair: pair[0].depth)[:SCORED_SPLITS]
    top.sort(key=lambda pair: position[pair[0]])
    return tree, Diagnostics(
        () if root.summary.classes else tuple(summary.squares / summary.weight for summary in summaries),
        tuple(prices[bud] if bud.division else 0.0 for bud in position) if prices else (),
        tuple(position[bud] for bud, _ in top),
        tuple(
            (_finite(d.scores / d.weight), *map(_finite, () if d.figures is None else d.figures))
            for _, d in top
        ),
    )


def _finite(scores: Numbers) -> tuple[float | None, ...]:
    return tuple(score if math.isfinite(score) else None for score in scores.tolist())


def _split(question: Question, input: Input) -> Split:
    listed = question.categories
    return Split(
        question.column,
        question.branches,
        tuple(starmap(input.threshold, question.thresholds)),
        None if listed is None else tuple(map(input.category, listed.tolist())),
        question.missing,
        question.other,
        question.met_missing,
        question.agreement,
        question.adjusted_agreement,
    )
