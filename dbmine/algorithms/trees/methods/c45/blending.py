"""A tree in SQL where a row that lacks a split's value goes down every branch.

Each subtree is written once, and is worked out only for the rows that reach it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from sqlglot import exp

from dbmine.algorithms.trees.models.nodes import Node
from dbmine.columns.types import Column
from dbmine.models.plans import nodes as sql
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node as Expression
from dbmine.models.plans.plan import Plan
from dbmine.models.trees.conditions import Condition, branches
from dbmine.models.trees.scoring import satisfies

Below = Callable[[int], Expression]
Combine = Callable[[int, Below], Expression]
"""A node's value, from a function that gives the value of a child that splits."""

_STEPS = 2**16
"""A share is compared by its logarithm, in so many steps to a halving."""
UNREACHED = 2**50


class _Branch(NamedTuple):
    position: int
    node: Node
    share: float
    test: Expression
    """True for the rows that go to it alone."""


class _Fork(NamedTuple):
    """A split's expressions, which every class shares."""

    missing: Expression
    unmet: Expression | None
    """True for a category that the node did not meet, which stops there."""
    branches: list[_Branch]
    subtrees: list[tuple[_Branch, Expression, Expression]]
    """The branches that split, each with whether a row reaches it, and with what part of its weight."""


class Blend:
    def __init__(self, spell: ExpressionBuilder, columns: Sequence[Column], nodes: Sequence[Node]) -> None:
        self._spell, self._nodes = spell, nodes
        self._number = cache(sql.double)
        self._forks = {
            at: self._fork(node, columns[node.splits[0].feature])
            for at, node in enumerate(nodes)
            if node.children
        }

    def probability(self, label: int) -> Combine:
        return partial(self._probability, label)

    def _probability(self, label: int, position: int, below: Below) -> Expression:
        node, number = self._nodes[position], self._number
        own = number(node.classes[label] / node.weight)
        if not node.children or node.classes[label] in (0, node.weight):
            return own
        fork = self._forks[position]
        at_leaves = [0 if b.node.children else b.node.classes[label] / b.node.weight for b in fork.branches]
        blended = math.fsum(branch.share * p for branch, p in zip(fork.branches, at_leaves, strict=True))
        whens = [(branch.test, number(p)) for branch, p in zip(fork.branches, at_leaves, strict=True) if p]
        whens += [(fork.missing, number(blended))] if blended else []
        whens += [] if fork.unmet is None else [(fork.unmet, own)]
        terms = [sql.case(whens, number(0))] if whens else []
        for branch, reached, share in fork.subtrees:
            if branch.node.classes[label]:
                terms.append(sql.case([(reached, sql.times(share, below(branch.position)))], number(0)))
        return sql.total(terms)

    def heaviest(self, position: int, below: Below) -> Expression:
        """The heaviest leaf that a row reaches, as its position plus its lightness times the nodes."""
        if not (fork := self._forks.get(position)):
            return sql.integer(position)
        unreached = sql.integer(UNREACHED - UNREACHED % len(self._nodes) + self._heaviest_leaves[position])
        options = []
        if leaves := [branch for branch in fork.branches if not branch.node.children]:
            shared = sql.integer(min(self._lightness(leaf.share) + leaf.position for leaf in leaves))
            whens = [(leaf.test, sql.integer(leaf.position)) for leaf in leaves]
            options.append(sql.case([*whens, (fork.missing, shared)], unreached))
        for branch, reached, _ in fork.subtrees:
            step = sql.case([(fork.missing, sql.integer(self._lightness(branch.share)))], sql.integer(0))
            options.append(sql.case([(reached, sql.total([step, below(branch.position)]))], unreached))
        return self._spell.least(options)

    def leaf(self, heaviest: Expression) -> Expression:
        """The number of the leaf that `heaviest` found."""
        position = exp.Mod(this=heaviest, expression=sql.integer(len(self._nodes)))
        return exp.Cast(this=sql.total([position, sql.integer(1)]), to=exp.DataType.build("INT"))

    def at_root(self, plan: Plan, combines: Sequence[Combine]) -> list[Expression]:
        """The root's values. Subtrees too deep to nest become stages first."""
        ready: dict[tuple[Combine, int], Expression] = {}

        def value(combine: Combine, position: int) -> Expression:
            found = ready.get((combine, position))
            return combine(position, partial(value, combine)) if found is None else found

        for positions in self._rounds():
            keys = [(combine, position) for combine in combines for position in positions]
            ready.update(zip(keys, plan.stage("subtree", [value(*key) for key in keys]), strict=True))
        return [value(combine, 0) for combine in combines]

    def _rounds(self) -> list[list[int]]:
        most, rounds = self._spell.max_case_depth // 2, defaultdict(list)
        height, waits = [0] * len(self._nodes), [0] * len(self._nodes)
        for position in range(len(self._nodes) - 1, 0, -1):
            if children := self._nodes[position].children:
                height[position] = 1 + max(height[at] for at in children)
                waits[position] = max(waits[at] for at in children)
            if height[position] >= most:
                rounds[waits[position]].append(position)
                height[position], waits[position] = 0, waits[position] + 1
        return [rounds[number] for number in sorted(rounds)]

    @cached_property
    def _heaviest_leaves(self) -> list[int]:
        return heaviest_leaves([node.children for node in self._nodes], [node.weight for node in self._nodes])

    def _lightness(self, share: float) -> int:
        return lightness(share, len(self._nodes))

    def _fork(self, node: Node, column: Column) -> _Fork:
        missing, number = self._spell.missing(column), self._number
        listed = [
            _Branch(
                at,
                self._nodes[at],
                self._nodes[at].weight / node.weight,
                satisfies(self._spell, column, each),
            )
            for at, each in zip(node.children, branches(node.splits[0], len(node.children)), strict=True)
        ]
        subtrees = [
            (
                branch,
                sql.any_of([branch.test, missing]),
                sql.case([(missing, number(branch.share))], number(1)),
            )
            for branch in listed
            if branch.node.children
        ]
        met = node.splits[0].categories
        unmet = satisfies(self._spell, column, Condition(outside=met, missing=False)) if met else None
        return _Fork(missing, unmet, listed, subtrees)


def heaviest_leaves(children: Sequence[Sequence[int]], weights: Sequence[float]) -> list[int]:
    """The position of the heaviest leaf below each node."""
    found = list(range(len(children)))
    for position in reversed(range(len(children))):
        if below := children[position]:
            found[position] = max((found[at] for at in below), key=lambda at: round(weights[at], 6))
    return found


def lightness(share: float, n_nodes: int) -> int:
    return round(-math.log2(min(max(share, 2**-40), 1)) * _STEPS) * n_nodes
