"""A linear model's pass as portable SQL aggregates, for engines whose rows stay where they are."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.algorithms.learners.regression.sums import NOTHING, Sums
from dbmine.columns.counting.codes import bisection, code_name
from dbmine.columns.roles import aggregate
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, join, name, sql, subquery

_SETS = 30  # Spark groups by at most 64 columns
_FIGURES = 1500


class Aggregated:
    def __init__(self, engine: Engine, encoding: Encoding, rows: Sql, classifies: bool) -> None:
        self._engine, self._encoding, self._rows, self._classifies = engine, encoding, rows, classifies
        self._dense = [sql("1e0"), *(name(f"z{at}") for at in range(1, encoding.dense))]
        self._starts = [span.start for _, span in encoding.slots]

    def sums(self, weights: Floats, curved: bool) -> Sums:
        """Each row gets its `loss`, its curvature `h`, and for each score an error `e` and a chance `p`."""
        scored = self._stage(self._rows, {f"s{k}": self._score(row) for k, row in enumerate(weights)})
        rows = self._cross_entropy(scored, len(weights)) if self._classifies else self._squared_error(scored)
        errors = [name(f"e{k}") for k in range(len(weights))]
        spread = [sql("h * {z}", z=z) for z in self._dense] if curved else []
        mixed = [*combinations_with_replacement(range(len(weights)), 2)] if curved else []
        figures = [name("loss"), *(self._covariance(a, b) for a, b in mixed)]
        figures += [sql("{e} * {z}", e=e, z=z) for e in errors for z in self._dense]
        figures += [sql("{a} * {z}", a=a, z=z) for at, a in enumerate(spread) for z in self._dense[at:]]
        totals = np.array(aggregate(self._engine, rows, [*map(_sum, figures)]), np.float64)
        ends = np.cumsum([1, len(mixed), len(errors) * len(self._dense)])
        loss, mixing, gradient, gram = np.split(totals, ends)

        products = self._by_slot(rows, [*errors, *spread])
        products[: len(errors), : len(self._dense)] = gradient.reshape(len(errors), -1)
        if not curved:
            return Sums(loss[0], products, NOTHING, NOTHING)
        upper = self._by_pair(rows)
        upper[: len(spread)] = products[len(errors) :]
        upper[np.triu_indices(len(spread))] = gram
        classes = np.zeros((len(errors), len(errors)))
        classes[np.triu_indices(len(errors))] = mixing
        return Sums(loss[0], products[: len(errors)], _symmetric(upper), _symmetric(classes))

    def _score(self, weights: Floats) -> Sql:
        terms = [sql("{weight} * {z}", weight=w, z=z) for w, z in zip(weights, self._dense, strict=False)]
        for at, (_, span) in enumerate(self._encoding.slots):
            effects = weights[span].tolist()
            terms += [bisection(code_name(at), range(len(effects) - 1), effects)] if any(effects) else []
        return balanced("+", terms)

    def _squared_error(self, scored: Sql) -> Sql:
        return self._stage(
            scored, {"loss": sql("w * (s0 - y) * (s0 - y) / 2"), "e0": sql("w * (s0 - y)"), "h": name("w")}
        )

    def _cross_entropy(self, scored: Sql, count: int) -> Sql:
        logs = [*([sql("0e0")] if count == 1 else []), *(name(f"s{k}") for k in range(count))]
        rows = self._stage(scored, {"peak": sql("greatest({logs})", logs=logs)})
        odds = {f"o{c}": sql("exp(greatest({s} - peak, -60e0))", s=s) for c, s in enumerate(logs)}
        rows = self._stage(self._stage(rows, odds), {"total": balanced("+", [*map(name, odds)])})
        classes = range(len(logs) - count, len(logs))
        chances = {f"p{k}": sql("{o} / total", o=name(f"o{c}")) for k, c in enumerate(classes)}
        true = join(" ", [sql("WHEN {c} THEN {s}", c=c, s=s) for c, s in enumerate(logs)])
        cells = {
            "loss": sql("w * (ln(total) + peak - CASE y {true} END)", true=true),
            "h": balanced("+", [self._covariance(k, k) for k in range(count)]),
        }
        for k, c in enumerate(classes):
            cells[f"e{k}"] = sql("w * ({p} - CASE WHEN y = {c} THEN 1e0 ELSE 0e0 END)", p=name(f"p{k}"), c=c)
        return self._stage(self._stage(rows, chances), cells)

    def _covariance(self, a: int, b: int) -> Sql:
        if not self._classifies:
            return name("w")
        return sql("w * {a} * ({same} - {b})", a=name(f"p{a}"), b=name(f"p{b}"), same=float(a == b))

    def _stage(self, rows: Sql, cells: dict[str, Sql]) -> Sql:
        added = [alias(value, column) for column, value in cells.items()]
        return subquery(self._engine.step("learners/stage", rows=rows, cells=added))

    def _by_slot(self, rows: Sql, values: list[Sql]) -> Floats:
        """Each value's total in each slot."""
        totals = np.zeros((len(values), self._encoding.width))
        for first in range(0, len(values), _FIGURES):
            part = slice(first, first + _FIGURES)
            for slot, _, *found in self._grouped(
                rows, [(at,) for at in range(len(self._starts))], values[part]
            ):
                totals[part, slot] = found
        return totals

    def _by_pair(self, rows: Sql) -> Floats:
        """The curvature's total in each pair of slots, above the diagonal and on it."""
        totals = np.zeros((self._encoding.width, self._encoding.width))
        pairs = [tuple({*pair}) for pair in combinations_with_replacement(range(len(self._starts)), 2)]
        for first, last, total in self._grouped(rows, pairs, [name("h")]):
            totals[first, last] = total
        return totals

    def _grouped(self, rows: Sql, sets: Sequence[tuple[int, ...]], values: list[Sql]) -> Iterator[Any]:
        for start in range(0, len(sets), _SETS):
            some = sets[start : start + _SETS]
            used = sorted({at for columns in some for at in columns})
            slots = [sql("{code} + {start}", code=code_name(at), start=self._starts[at]) for at in used]
            query = self._engine.step(
                "learners/slot_sums",
                rows=rows,
                slots=slots,
                reversed_slots=slots[::-1],
                figures=[alias(_sum(value), f"total{at}") for at, value in enumerate(values)],
                sets=[sql("({codes})", codes=[*map(code_name, columns)]) for columns in some],
            )
            yield from self._engine.fetch(query)


def _sum(value: Sql) -> Sql:
    return sql("sum({value})", value=value)


def _symmetric(upper: Floats) -> Floats:
    return upper + np.triu(upper, 1).T
