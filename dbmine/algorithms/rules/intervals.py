"""The rows of an ordinary table as baskets of values and intervals (Srikant and Agrawal 1996)."""

from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.rules.baskets import Baskets, Groups, number_baskets
from dbmine.algorithms.rules.lattice import Hierarchy
from dbmine.algorithms.rules.layouts import bought
from dbmine.arrays import Ints, Lists
from dbmine.columns.counting.codes import Categories, code_name, encode
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.types import TEMPORAL, Column, Value
from dbmine.engines.fragments import Sql, alias, balanced, cast, join, literal, name, sql, subquery


@dataclass(frozen=True)
class Condition:
    """An item of a table: a column's value, or a run of its base intervals."""

    column: Column
    low: Value
    high: Value
    bases: range
    """The numbers of the base items, values or intervals, that it covers."""
    rows: int
    """Those that meet it. For a product, only a bound."""

    @property
    def text(self) -> str:
        low, high = self._show(self.low), self._show(self.high)
        return (
            f"{self.column.name} = {low}"
            if self.low == self.high
            else f"{self.column.name} in [{low}, {high}]"
        )

    @property
    def predicate(self) -> str:
        column, low, high = name(self.column.name), self._literal(self.low), self._literal(self.high)
        if self.low == self.high:
            return sql("{column} = {low}", column=column, low=low).text
        return sql("{column} BETWEEN {low} AND {high}", column=column, low=low, high=high).text

    def _show(self, value: Value) -> str:
        return self.column.show(float(str(np.float32(value))) if self.column.type == "FLOAT" else value)

    def _literal(self, value: Value) -> Sql:
        typed = self.column.family in (*TEMPORAL, "decimal")
        return cast(literal(value), self.column.type) if typed else literal(value)


@dataclass(frozen=True)
class Product(Condition):
    """A yes-or-no column, which is an item where it says yes."""

    @property
    def text(self) -> str:
        return self.column.name

    @property
    def predicate(self) -> str:
        return bought(name(self.column.name), self.column.type).text


class _Base(NamedTuple):
    low: float
    high: float
    rows: int


class Conditions:
    """Every item of a table that reaches a count, and the SQL that codes each row by its base items.

    A feature's code is 1 for its first base item, and so on. Any other code stands for no item.
    """

    def __init__(
        self,
        training: Dataset,
        groups: Groups,
        products: Collection[str],
        min_count: int,
        bins: int,
        most: float,
    ) -> None:
        """Neighbouring intervals are merged up to the share `most` of the rows."""
        self._training, self._engine, self.groups = training, training.engine, groups
        self._min_count, self._bins, self._max_support = min_count, bins, most
        self.every: list[Condition] = []
        """In the order of their labels."""
        self._starts = [0]
        """The first base item of each feature, and then the number of all."""
        cells, mappers = [], {}
        for at, feature in enumerate(training.features):
            if feature.categorical and feature.name not in products:
                mappers[at] = self._categories(feature)
            else:
                code = self._product(feature) if feature.name in products else self._intervals(feature)
                cells.append(alias(cast(code, "SMALLINT"), f"c{at}"))
        self.every.sort(key=lambda condition: condition.text)
        self.coded_rows = encode(
            self._engine, training.rows, {**mappers}, [*cells, *map(name, training.carried)]
        )
        """A query with each feature's `code_name`."""

    def codes_of(self, condition: Condition) -> tuple[int, int, int]:
        """The position of its feature, and the least and greatest code that meets it."""
        at = bisect_right(self._starts, condition.bases.start) - 1
        return at, condition.bases.start - self._starts[at] + 1, condition.bases.stop - self._starts[at]

    def baskets(self) -> Baskets:
        """The rows, with a line for each base item."""
        rows = number_baskets(self._engine, subquery(self.coded_rows), [*map(name, self._training.carried)])
        query = (
            "SELECT basket, grp, {c} + {shift} AS item FROM {rows} AS coded WHERE {c} BETWEEN 1 AND {size}"
        )
        lines = [
            sql(query, c=cast(code_name(at), "INTEGER"), shift=start - 1, size=stop - start, rows=rows)
            for at, (start, stop) in enumerate(pairwise(self._starts))
        ]
        every = subquery(balanced("UNION ALL", lines))
        return Baskets(rows, self.groups, every, every)

    def members(self) -> Sql:
        """Pair each base `item` with each `label` that covers it."""
        covered = [(base, at) for at, condition in enumerate(self.every) for base in condition.bases]
        item, labels = np.array(covered, dtype=np.int64).reshape(-1, 2).T
        return self._engine.upload({"item": item.copy(), "label": labels.copy()})

    def named(self, spellings: list[str]) -> list[Condition]:
        return [self.every[int(spelling)] for spelling in spellings]

    def _product(self, feature: Feature) -> Sql:
        self.every.append(Product(feature.column, True, True, self._new_bases(1), feature.present))
        return sql("CASE WHEN {bought} THEN 1 ELSE 0 END", bought=bought(feature.value, feature.column.type))

    def _categories(self, feature: Feature) -> Categories:
        found = {
            x: int(rows) for x, rows in self._training.categories(feature).items() if rows >= self._min_count
        }
        bases = self._new_bases(len(found))
        for at, (value, rows) in enumerate(found.items()):
            self.every.append(Condition(feature.column, value, value, bases[at : at + 1], rows))
        return Categories(feature, tuple(found))

    def _intervals(self, feature: Feature) -> Sql:
        query = self._engine.step(
            "rules/base_intervals",
            value=feature.exact,
            rows=self._training.rows,
            bins=self._bins,
            present=feature.present,
        )
        bases = [_Base(*row) for row in self._engine.fetch(query)] if feature.present else []
        numbers = self._new_bases(len(bases))
        for first, last, rows in self._merged(bases):
            low, high = feature.at(bases[first].low), feature.at(bases[last].high)
            self.every.append(Condition(feature.column, low, high, numbers[first : last + 1], rows))
        whens = [
            sql("WHEN {value} <= {high} THEN {code}", value=feature.exact, high=base.high, code=code)
            for code, base in enumerate(bases, 1)
        ]
        return sql("CASE {whens} ELSE 0 END", whens=join(" ", whens)) if whens else sql("0")

    def _merged(self, bases: list[_Base]) -> list[tuple[int, int, int]]:
        """The frequent runs of base intervals: each alone, and neighbours up to the maximum support."""
        before = np.cumsum([0, *(base.rows for base in bases)]).tolist()
        return [
            (first, last, rows)
            for first in range(len(bases))
            for last in range(first, len(bases))
            if (rows := before[last + 1] - before[first]) >= self._min_count
            and (first == last or rows / self._training.count <= self._max_support)
        ]

    def _new_bases(self, count: int) -> range:
        """Those of the next feature."""
        self._starts.append(self._starts[-1] + count)
        return range(*self._starts[-2:])


def nesting(conditions: list[Condition]) -> Hierarchy:
    """An interval's ancestors are those that contain it, and no itemset holds two that overlap."""
    by_column: dict[Column, list[int]] = {}
    for at, condition in enumerate(conditions):
        if not condition.column.categorical:
            by_column.setdefault(condition.column, []).append(at)
    start, stop = (
        np.array([getattr(c.bases, end) for c in conditions], dtype=int) for end in ("start", "stop")
    )
    a, b = _same_column_pairs(by_column.values())
    overlap = (a != b) & (start[a] < stop[b]) & (start[b] < stop[a])
    inside = overlap & (start[b] <= start[a]) & (stop[a] <= stop[b])
    return Hierarchy.of(
        Lists.of_pairs(a[inside], b[inside], len(conditions)), a[overlap & (a < b)], b[overlap & (a < b)]
    )


def _same_column_pairs(columns: Iterable[list[int]]) -> tuple[Ints, Ints]:
    pairs = [np.reshape(np.meshgrid(labels, labels), (2, -1)) for labels in columns]
    a, b = np.concatenate([np.empty((2, 0), dtype=int), *pairs], axis=1)
    return a, b
