"""Grow and prune one C4.5 tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dbmine.algorithms.trees.growing.datasets import Dataset, Part
from dbmine.algorithms.trees.growing.growth import Bud, Gap, Question
from dbmine.algorithms.trees.growing.inputs import Input, cut_between
from dbmine.algorithms.trees.methods.c45 import pruning
from dbmine.algorithms.trees.methods.c45.raising import Raising
from dbmine.algorithms.trees.methods.c45.rule import C45Rule
from dbmine.algorithms.trees.models.nodes import Diagnostics, finished
from dbmine.columns.counting.codes import Ints, doubles, halfway, sort_keys
from dbmine.columns.counting.counts import Numbers
from dbmine.models.trees.tree import Tree


def fit(
    data: Dataset,
    inputs: Sequence[Input],
    rule: C45Rule,
    pessimist: pruning.Pessimist | None,
    raising: bool,
    on_level: Callable[[], object],
) -> Bud:
    (root,) = data.grow([Part()], rule, on_level)
    pruning.collapse(root)
    if pessimist and not raising:
        pruning.replace_subtrees(root, pessimist)
    _lower_thresholds(data, inputs, root)
    if pessimist and raising and root.children:
        Raising(pessimist).prune(data.start([Part()]), root)
    return root


def blended_nodes(root: Bud, inputs: Sequence[Input], factors: Numbers | None) -> tuple[Tree, Diagnostics]:
    """The nodes as they are stored, without the `factors` by which costs weighed the classes."""
    for bud in root.walk():
        for below in bud.children:  # a raised branch has moved up
            below.depth = bud.depth + 1
    rows = {root: float(root.summary.rows)}
    for bud in root.walk():
        # Fractions of a row were counted as whole ones.
        whole = sum(child.summary.rows for child in bud.children) == rows[bud]
        for child in bud.children:
            rows[child] = (
                child.summary.rows if whole else rows[bud] * child.summary.weight / bud.summary.weight
            )
        for question in bud.division.questions if bud.division else ():
            question.missing = question.other = None
    tree, diagnostics = finished(root, inputs)
    tree = replace(tree, rows=tuple(round(round(rows[bud], 6)) for bud in root.walk()))
    if factors is not None:
        classes = np.reshape(tree.value, (len(tree), -1)) / factors
        tree = replace(tree, cover=tuple(classes.sum(axis=1).tolist()), value=tuple(classes.ravel().tolist()))
    return tree, diagnostics


def _lower_thresholds(data: Dataset, inputs: Sequence[Input], root: Bud) -> None:
    """Move each cut down from its midpoint to a value that the table holds, which rules can then quote."""
    asked: dict[int, list[Question]] = defaultdict(list)
    for question in (bud.division.questions[0] for bud in root.walk() if bud.division):
        if question.thresholds:
            asked[question.column].append(question)
    floors = data.floors({column: _midpoints(inputs[column], asked[column]) for column in asked})
    for column, questions in asked.items():
        for question, key in zip(questions, floors[column].tolist(), strict=True):
            question.thresholds = (Gap(key, key),)


def _midpoints(input: Input, questions: Sequence[Question]) -> Ints:
    below, above = np.array([question.thresholds[0] for question in questions], np.int64).T.copy()
    if not input.real:
        return halfway(below, above)
    return sort_keys(np.array([*map(cut_between, doubles(below).tolist(), doubles(above).tolist())]))
