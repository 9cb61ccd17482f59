"""The rows of an ordinary table as baskets of values and intervals (Srikant and Agrawal 1996)."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.algorithms.rules.baskets import Baskets, number_baskets, read_groups
from dbmine.algorithms.rules.lattice import Hierarchy
from dbmine.algorithms.rules.layouts import bought
from dbmine.backends.arrays import Ints, Lists
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.roles import cleaned
from dbmine.columns.types import TEMPORAL, Column, Value, label
from dbmine.engines.fragments import Sql, balanced, cast, join, literal, name, sql, subquery


@dataclass(frozen=True)
class Condition:
    """An item of a table: a column's value, or a run of its base intervals."""

    column: Column
    low: Value
    high: Value
    bases: range
    """The numbers of the base items, values or intervals, that it covers."""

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
    """Every item of a table, and the SQL that turns each row into lines of base items."""

    def __init__(self, training: Dataset, bins: int, max_support: float) -> None:
        self._training, self._engine = training, training.engine
        self._bins, self._max_support = bins, max_support
        groups = [name(group) for group in training.carried]
        columns = [*groups, *(feature.value for feature in training.features)]
        rows = sql("(SELECT {columns} FROM {rows} AS source)", columns=columns, rows=training.rows)
        self._rows = number_baskets(self._engine, rows, groups)
        self.groups = read_groups(self._engine, self._rows, groups)
        self._all: list[Condition] = []
        self._bases = 0

    def baskets(self, min_count: int, products: Collection[str]) -> Baskets:
        """Find the items that reach the count, and give the lines of their base items."""
        features = [feature for feature in self._training.features if feature.name not in products]
        lines = [self._interval_lines(feature, min_count) for feature in features if not feature.categorical]
        lines += self._category_lines([feature for feature in features if feature.categorical], min_count)
        lines += self._product_lines([each for each in self._training.features if each.name in products])
        self._all.sort(key=lambda condition: condition.text)
        every = subquery(balanced("UNION ALL", lines))
        return Baskets(self._rows, self.groups, every, every)

    def members(self) -> Sql:
        """Pair each base `item` with each `label` that covers it."""
        covered = [(base, at) for at, condition in enumerate(self._all) for base in condition.bases]
        item, labels = np.array(covered, dtype=np.int64).reshape(-1, 2).T
        return self._engine.upload({"item": item.copy(), "label": labels.copy()})

    def named(self, spellings: list[str]) -> list[Condition]:
        return [self._all[int(spelling)] for spelling in spellings]

    def _product_lines(self, features: list[Feature]) -> list[Sql]:
        items = []
        for feature in features:
            self._all.append(Product(feature.column, True, True, bases := self._new_bases(1)))
            test = bought(feature.value, feature.column.type)
            items.append(sql("CASE WHEN {bought} THEN {item} END", bought=test, item=bases.start))
        lines = "SELECT basket, grp, unnest([{items}]) AS item FROM {rows} AS source"
        return [sql(lines, items=items, rows=self._rows)] if items else []

    def _category_lines(self, features: list[Feature], min_count: int) -> list[Sql]:
        start, places = len(self._all), []
        for place, feature in enumerate(features):
            for value, rows in self._training.categories(feature).items():
                if rows >= min_count:
                    self._all.append(Condition(feature.column, value, value, self._new_bases(1)))
                    places.append(place)
        found = self._all[start:]
        table = {
            "place": pa.array(places, pa.int64()),
            "item": pa.array([condition.bases.start for condition in found], pa.int64()),
            "spelling": pa.array([label(condition.low) for condition in found], pa.string()),
        }
        categories = self._engine.upload(pa.table(table))
        return [
            self._engine.step(
                "rules/category_lines",
                rows=self._rows,
                categories=categories,
                place=place,
                category=self._category(feature.column),
                value=feature.value,
            )
            for place, feature in enumerate(features)
        ]

    def _category(self, column: Column) -> Sql:
        if column.family in ("text", "float"):
            return (
                cleaned(self._engine, "spelling", "VARCHAR")
                if column.family == "text"
                else sql("CAST(spelling AS DOUBLE)")
            )
        return cast(name("spelling"), column.type)

    def _interval_lines(self, feature: Feature, min_count: int) -> Sql:
        query = self._engine.step(
            "rules/base_intervals",
            value=feature.exact,
            rows=self._rows,
            bins=self._bins,
            present=feature.present,
        )
        bases = [_Base(*row) for row in self._engine.fetch(query)] if feature.present else []
        numbers = self._new_bases(len(bases))
        for first, last in self._merged(bases, min_count):
            low, high = feature.at(bases[first].low), feature.at(bases[last].high)
            self._all.append(Condition(feature.column, low, high, numbers[first : last + 1]))
        whens = [
            sql("WHEN {value} <= {high} THEN {item}", value=feature.exact, high=base.high, item=item)
            for base, item in zip(bases, numbers, strict=True)
        ]
        intervals = join(" ", whens or [sql("WHEN FALSE THEN 0")])
        lines = "SELECT basket, grp, CASE {intervals} END AS item FROM {rows} AS source WHERE {x} IS NOT NULL"
        return sql(lines, rows=self._rows, x=feature.value, intervals=intervals)

    def _merged(self, bases: list[_Base], min_count: int) -> list[tuple[int, int]]:
        """The frequent runs of base intervals: each alone, and neighbours up to the maximum support."""
        before = np.cumsum([0, *(base.rows for base in bases)]).tolist()
        return [
            (first, last)
            for first in range(len(bases))
            for last in range(first, len(bases))
            if (rows := before[last + 1] - before[first]) >= min_count
            and (first == last or rows / self._training.count <= self._max_support)
        ]

    def _new_bases(self, count: int) -> range:
        self._bases += count
        return range(self._bases - count, self._bases)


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
