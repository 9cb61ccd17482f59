"""The part of an ensemble that scores: terms, trees over them, a base margin and a link."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import not_
from typing import Literal, TypeAlias

from dbmine.algorithms.ensembles.terms import Term
from dbmine.columns.types import Column, Value
from dbmine.models.trees.tree import Tree

Link: TypeAlias = Literal["identity", "log", "sqrt", "logit", "softmax", "probability"]
"""Of two classes, the margin is the positive class's. "probability" is a forest's share of the vote."""


@dataclass(frozen=True)
class TreeSum:
    """An output's margin is `base + unit * (the sum of its leaves) + offset`. Every split has two branches.

    Leaves that are whole numbers add up exactly on every engine. A split's feature is a position in `terms`.
    """

    terms: tuple[Term, ...]
    trees: tuple[Tree, ...]
    base: tuple[float, ...]
    unit: float
    link: Link
    offset: int | None = None
    """The position of the input that is added to the margin. A missing value adds nothing."""

    def columns(self, inputs: Sequence[Column]) -> list[Column]:
        """The terms as the columns that the trees split."""
        return [
            inputs[term.columns[0]]
            if term.kind == "category"
            else Column(term.label(inputs), "DOUBLE", False)
            for term in self.terms
        ]

    @cached_property
    def keys(self) -> list[list[Value]]:
        """For each term, the categories that some split lists, or its thresholds in rising order."""
        found: list[dict[Value, None]] = [{} for _ in self.terms]
        for splits in (tree.splits for tree in self.trees):
            start = 0
            for feature, size in zip(splits.feature, splits.n_keys, strict=True):
                for key in splits.keys[start : start + size]:
                    found[feature][key] = None
                start += size
        return [
            [*own] if term.kind == "category" else sorted(own, key=float)
            for term, own in zip(self.terms, found, strict=True)
        ]

    def check(self, inputs: Sequence[Column], n_classes: int) -> None:
        """Raise a ValueError unless this, which may come from a file, can score these inputs."""
        for term in self.terms:
            term.check(inputs)
        columns, n_outputs = self.columns(inputs), 1 if n_classes in (0, 2) else n_classes
        for tree in self.trees:
            tree.check(columns)
            splits = tree.splits
            binary = len(tree) == 2 * len(set(splits.node)) + 1 == 2 * len(splits.node) + 1
            if not binary or tree.n_outputs != n_outputs or {*splits.missing, *splits.branches} - {0, 1}:
                raise ValueError("a tree does not fit the ensemble")
            if max(compress(splits.n_keys, map(not_, splits.categorical)), default=0) > 1:
                raise ValueError("a split has more than one threshold")
        links = {0: ("identity", "log", "sqrt"), 2: ("logit", "probability")}.get(
            n_classes, ("softmax", "probability")
        )
        offsets = [None, *(at for at, column in enumerate(inputs) if not column.categorical)]
        if (
            not self.trees
            or len(self.base) != n_outputs
            or self.link not in links
            or self.offset not in offsets
        ):
            raise ValueError("the ensemble does not fit its target")
        numbers = [
            key
            for term, own in zip(self.terms, self.keys, strict=True)
            if term.kind != "category"
            for key in own
        ]
        if not all(
            isinstance(x, int | float) and math.isfinite(x) for x in [*numbers, *self.base, self.unit]
        ):
            raise ValueError("the ensemble holds a threshold or a margin that is not a finite number")
