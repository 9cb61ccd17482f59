"""Inference as SQL: variable elimination, written out as arithmetic on each row.

Where the target's Markov blanket is known, the posterior is a product of a few look-ups. So that it stays
exact where values are unknown, the variables nearest the target are summed over, as many as keep the SQL
small. An unknown value further away is averaged out of each table by itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from dbmine.algorithms.bayes.networks.elimination import Factor, Step, family, steps
from dbmine.algorithms.bayes.networks.variables import Variable
from dbmine.columns.counting.bins import Floats
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

_MAX_TERMS = 1000
_MAX_SUMMED = 12
# A row that the network calls impossible still needs an answer, and no product may underflow.
_LEAST, _MAX_PRODUCT = 1e-9, 30


@dataclass(frozen=True)
class _Part:
    """The part of a network that is written out: the target first, then the variables to sum over."""

    variables: Sequence[Variable]
    free: tuple[int, ...]

    @cached_property
    def scopes(self) -> dict[int, list[int]]:
        """The families that hold a free variable, by child."""
        every = {child: [*each.parents, child] for child, each in enumerate(self.variables)}
        return {child: scope for child, scope in every.items() if not set(scope).isdisjoint(self.free)}

    @cached_property
    def order(self) -> list[Step]:
        summed = self.free[1:]
        scopes = [[v for v in scope if v in self.free] for scope in self.scopes.values()]
        return steps(self.variables, [*scopes, *([v] for v in summed)], summed)

    @property
    def is_small(self) -> bool:
        multiplied = sum(not set(scope).isdisjoint(self.free[1:]) for scope in self.scopes.values())
        return (
            multiplied <= _MAX_PRODUCT and sum(step.cells * step.factors for step in self.order) <= _MAX_TERMS
        )

    def grown(self) -> "_Part":
        """Sum over more variables, nearest first. One that has a state for NULL is seldom unknown."""
        part, tried = self, set(self.free)
        while near := sorted({v for scope in part.scopes.values() for v in scope} - tried):
            tried.update(near)
            for v in near:
                wider = _Part(self.variables, (*part.free, v))
                if len(part.free) <= _MAX_SUMMED and not self.variables[v].missing and wider.is_small:
                    part = wider
        return part


def log_likelihood(plan: Plan, spell: ExpressionBuilder, variables: Sequence[Variable]) -> Node:
    """The log of the probability of a whole row."""
    writer = _Writer(plan, spell, variables, range(len(variables)))
    return nodes.total(
        [writer.looked_up(child, (), logs=True).table.item() for child in range(len(variables))]
    )


def log_posterior(
    plan: Plan, spell: ExpressionBuilder, variables: Sequence[Variable], target: int
) -> list[Node]:
    """For each of the target's states, the log of a number in proportion to its probability."""
    part = _Part(variables, (target,)).grown()
    read = sorted({v for scope in part.scopes.values() for v in scope} - {target})
    writer, summed = _Writer(plan, spell, variables, read), part.free[1:]
    direct = [child for child, scope in part.scopes.items() if set(scope).isdisjoint(summed)]
    logs = [writer.looked_up(child, part.free, logs=True).table.tolist() for child in direct]
    if summed:
        factors = [
            writer.looked_up(child, part.free, logs=False) for child in part.scopes if child not in direct
        ]
        factors = writer.staged([*factors, *map(writer.evidence, summed)])
        for step in part.order:
            tables, factors = step.split(factors)
            factors += writer.staged([Factor(step.left, _sum_of_products(tables))])
        logs += [[exp.Ln(this=cell) for cell in factor.table] for factor in factors]
    return [nodes.total(terms) for terms in zip(*logs, strict=True)]


class _Writer:
    def __init__(
        self, plan: Plan, spell: ExpressionBuilder, variables: Sequence[Variable], read: Sequence[int]
    ) -> None:
        self._plan, self._spell, self._variables = plan, spell, variables
        staged = plan.stage("state", [variables[v].state(spell) for v in read]) if read else []
        self._states = dict(zip(read, staged, strict=True))

    def looked_up(self, child: int, free: Sequence[int], logs: bool) -> Factor:
        """A family's probabilities for each state of its free variables, given the row's other states."""
        factor = family(self._variables, child)
        kept = tuple(v for v in factor.scope if v in free)
        read = tuple(v for v in factor.scope if v not in free)
        table = np.maximum(Factor(factor.scope, self._with_unknown(factor, read)).over(kept + read), _LEAST)
        shape, position = table.shape[: len(kept)], self._position(read)
        lines = (np.log(table) if logs else table).reshape(math.prod(shape), -1).tolist()
        cells = [
            self._spell.lookup(position, line, "DOUBLE") if read else nodes.double(*line) for line in lines
        ]
        return Factor(kept, _table(cells, shape))

    def evidence(self, v: int) -> Factor:
        """1 for each state that the row allows, and 0 for the others."""
        state, size = self._states[v], self._variables[v].size
        allows = [
            exp.In(this=state, expressions=[nodes.integer(at), nodes.integer(size)]) for at in range(size)
        ]
        return Factor(
            (v,), _table([nodes.case([(test, nodes.double(1))], nodes.double(0)) for test in allows], (size,))
        )

    def staged(self, factors: Sequence[Factor]) -> list[Factor]:
        """The same factors, with every cell but a constant computed once."""
        cells = [
            cell for factor in factors for cell in factor.table.flat if not isinstance(cell, exp.Literal)
        ]
        names = iter(self._plan.stage("factor", cells))
        return [
            Factor(
                factor.scope,
                _table(
                    [c if isinstance(c, exp.Literal) else next(names) for c in factor.table.flat],
                    factor.table.shape,
                ),
            )
            for factor in factors
        ]

    def _with_unknown(self, factor: Factor, read: Sequence[int]) -> Floats:
        """One more state on each axis that is read: the sum over a child, and the mean over a parent."""
        table: Floats = factor.table
        for v in read:
            axis, variable = factor.scope.index(v), self._variables[v]
            shares = np.ones(variable.size) if v == factor.scope[-1] else np.array(variable.shares)
            unknown = np.tensordot(table, shares, (axis, 0))
            table = np.concatenate([table, np.expand_dims(unknown, axis)], axis)
        return table

    def _position(self, read: Sequence[int]) -> Node:
        strides = [math.prod(self._variables[v].size + 1 for v in read[at + 1 :]) for at in range(len(read))]
        return nodes.total(
            [
                nodes.times(self._states[v], nodes.integer(stride)) if stride > 1 else self._states[v]
                for v, stride in zip(read, strides, strict=True)
            ]
        )


def _table(cells: Sequence[Node], shape: Sequence[int]) -> NDArray[Any]:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def _sum_of_products(tables: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Summed over the last axis."""
    aligned = np.stack(np.broadcast_arrays(*tables), axis=-1)
    sums = aligned.reshape(-1, *aligned.shape[-2:])
    return _table(
        [nodes.total([reduce(nodes.times, term) for term in terms]) for terms in sums], aligned.shape[:-2]
    )
