"""Read a source as numbered baskets of lines, whatever its keys and groups are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbmine.arrays import Ints
from dbmine.call import Call
from dbmine.columns.roles import aggregate, cleaned
from dbmine.columns.types import family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, name, sql, subquery
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error, plural, quoted

MAX_GROUPS = 1_000_000


@dataclass(frozen=True)
class Groups:
    """The groups of `group_by`, in order. Without it there is one."""

    baskets: Ints
    values: list[list[str | None]]
    """For each grouping column, each group's value as text."""
    span: int
    """The greatest basket number, on DuckDB."""


@dataclass(frozen=True)
class Baskets:
    table: Sql
    """Has a row for each basket: `basket`, `grp`, and the keys and groups as `k0`... and `g0`..."""
    groups: Groups
    lines: Sql
    """Has `basket`, `grp` and `item`. Lines may repeat, and an item may be NULL."""
    loose_lines: Sql
    """The same `grp` and `item`, but cheaper where that saves looking up the baskets."""


class Rows(NamedTuple):
    sql: Sql
    """Has the keys as `k0`..., the groups as `g0`..., `item`, and any time as `moment`."""
    usable: int
    key_range: list[int]
    """The least and greatest key, if it is one integer and there are no groups."""


@dataclass(frozen=True)
class Layout:
    """The columns of a source that hold its baskets."""

    source: Table
    keys: list[str]
    item: str
    groups: list[str]
    time: str | None = None
    """For sequences. Lines then have it too, as `moment`."""
    trimmed: bool = False
    """Whether the items were cut out of text, so that spaces around them and empty ones mean nothing."""

    @staticmethod
    def of(
        source: Table, basket: Sequence[str] | None, item: str | None, group_by: Sequence[str] | None
    ) -> "Layout":
        groups = source.find_all(group_by)
        if item is None:
            raise Error("basket needs item too: the column that says what each line holds.")
        keys = [key for key in source.find_all(basket) if key not in groups]
        layout = Layout(source, keys or source.find_all(basket), source.find(item), groups)
        if not layout.keys and not layout.listed and family(source.schema[layout.item]) != "text":
            raise Error(
                f'"{layout.item}" is not a list, so basket must name the column that ties lines together.'
            )
        if layout.item in [*keys, *groups]:
            raise Error(f'"{layout.item}" is the item, so it cannot be in basket or group_by too.')
        return layout

    @property
    def listed(self) -> bool:
        return self.source.schema[self.item].endswith("]")

    @property
    def item_type(self) -> str:
        type = self.source.schema[self.item]
        if not self.keys and not self.listed:
            return "VARCHAR"  # its cells are yet to be split
        return element_type(type) if self.listed else type

    @property
    def counted(self) -> bool:
        return all(family(self.source.schema[key]) == "integer" for key in self.keys)

    @property
    def carried(self) -> list[Sql]:
        return [name("moment")] if self.time else []

    @property
    def key_names(self) -> list[Sql]:
        return numbered("k", self.keys)

    @property
    def group_names(self) -> list[Sql]:
        return numbered("g", self.groups)

    def rows(self, call: Call) -> Rows:
        """The source's rows that have a basket, and a time if one is wanted."""
        engine, schema, times = call.engine, self.source.schema, [self.time] if self.time else []
        source = engine.pin(self.source, dict.fromkeys([*self.keys, *self.groups, *times, self.item]))
        renamed = zip([*self.keys, *self.groups], [*self.key_names, *self.group_names], strict=True)
        values = {new: comparable(engine, column, schema[column]) for column, new in renamed}
        values |= {name("moment"): cleaned(engine, column, schema[column]) for column in times}
        present = [sql("{k} IS NOT NULL", k=values[k]) for k in [*self.key_names, *self.carried]]
        keyed = balanced("AND", [sql("TRUE"), *present])
        figures = [sql("count(*)"), sql("count(CASE WHEN {keyed} THEN 1 END)", keyed=keyed)]
        if self.counted and len(self.keys) == 1 and not self.groups:
            figures += [sql("min({k})", k=name(self.keys[0])), sql("max({k})", k=name(self.keys[0]))]
        rows, usable, *key_range = aggregate(engine, source.sql, figures)
        needs = [*self.keys, *times]
        if not usable:
            raise Error(f"{source.label} has no rows{f' with a value of {quoted(needs)}' if rows else ''}.")
        if usable < rows:
            call.note(f"{plural(rows - usable, 'line')} skipped ({' or '.join(needs)} is NULL).")
        columns = [sql("{value} AS {new}", value=value, new=new) for new, value in values.items()]
        columns.append(alias(name(self.item), "item"))
        query = engine.step("columns/select", columns=columns, table=source.sql, usable=keyed)
        return Rows(subquery(query), usable, [*map(int, key_range)])

    def lines(self, engine: Engine, rows: Sql, keys: list[Sql], as_type: str) -> Sql:
        """A line for each item of the rows, beside the given columns."""
        keys = [*keys, *self.carried]
        if self.listed:
            item = as_item(engine, "element", self.item_type, as_type)
            item = sql("nullif(trim({x}), '')", x=item) if self.trimmed else item
            return list_lines(rows, keys, name("item"), item)
        item = as_item(engine, "item", self.item_type, as_type)
        return sql("(SELECT {keys}, {item} AS item FROM {rows} AS source)", keys=keys, item=item, rows=rows)


def list_lines(rows: Sql, keys: list[Sql], lists: Sql, item: Sql) -> Sql:
    """A line for each element of a list. `item` is an expression of that `element`."""
    query = (
        "(SELECT {keys}, {item} AS item FROM (SELECT {keys}, unnest({x}) AS element FROM {rows} AS r) AS e)"
    )
    return sql(query, keys=keys, item=item, x=lists, rows=rows)


def element_type(list_type: str) -> str:
    return list_type[: list_type.rindex("[")]


def after_groups(source: Table, groups: list[str], own: Schema) -> Schema:
    """A result's columns: those of `group_by`, and then its own."""
    for group in groups:
        if group.lower() in own:
            raise Error(f'the result has its own column "{group}". Rename the source\'s in a query.')
    return {group: source.schema[group] for group in groups} | own


def numbered(prefix: str, columns: Sequence[str]) -> list[Sql]:
    return [name(f"{prefix}{at}") for at in range(len(columns))]


def comparable(engine: Engine, column: str, type: str) -> Sql:
    """A column in which text compares byte by byte and NaN is missing."""
    return cleaned(engine, column, type) if type == "VARCHAR" or family(type) == "float" else name(column)


def as_item(engine: Engine, column: str, type: str, as_type: str) -> Sql:
    if as_type == "VARCHAR":
        return cleaned(engine, column, as_type)
    value = comparable(engine, column, type)
    return value if type == as_type else cast(value, as_type)


def read_baskets(call: Call, layout: Layout, item_type: str) -> Baskets:
    engine, rows, groups = call.engine, layout.rows(call), layout.group_names
    if not layout.keys:
        baskets = number_baskets(engine, rows.sql, groups)
        lines = layout.lines(engine, baskets, [name("basket"), name("grp")], item_type)
        return Baskets(baskets, read_groups(engine, baskets, groups), lines, lines)
    if rows.key_range and (own := _by_own_keys(engine, layout, rows, item_type)):
        return own
    keys = [*layout.key_names, *groups]
    distinct = sql("(SELECT DISTINCT {keys} FROM {rows} AS source)", keys=keys, rows=rows.sql)
    # Lines tend to be stored in the order of a counted key, and keeping it makes the later sort cheap.
    baskets = number_baskets(engine, distinct, groups, layout.key_names if layout.counted else ())
    keyed = layout.lines(engine, rows.sql, keys, item_type)
    lines = engine.step(
        "rules/number_lines",
        columns=[sql("lines.{column}", column=column) for column in [name("item"), *layout.carried]],
        lines=keyed,
        baskets=baskets,
        same_basket=same_keys(engine, layout.key_names, groups),
    )
    loose = subquery(lines) if groups else sql("(SELECT 0 AS grp, item FROM {lines} AS lines)", lines=keyed)
    return Baskets(baskets, read_groups(engine, baskets, groups), subquery(lines), loose)


def _by_own_keys(engine: Engine, layout: Layout, rows: Rows, item_type: str) -> Baskets | None:
    """Keys that fill at least half of their range are their own numbers, which spares each line a look-up."""
    low, high = rows.key_range
    span = high - low + 1
    if span > 2 * rows.usable or max(-low, high) >= 1 << 62:
        return None
    (baskets,) = engine.one(
        sql("SELECT count(*) FROM (SELECT k0 FROM {r} AS r GROUP BY k0) AS k", r=rows.sql)
    )
    if span > 2 * baskets:
        return None
    query = "(SELECT source.*, CAST(k0 AS BIGINT) - {low} + 1 AS basket, 0 AS grp FROM {rows} AS source)"
    source = sql(query, rows=rows.sql, low=low)
    lines = layout.lines(engine, source, [name("basket"), name("grp")], item_type)
    table = sql("(SELECT DISTINCT k0, basket, grp FROM {rows} AS source)", rows=source)
    return Baskets(table, Groups(np.array([baskets]), [], span), lines, lines)


def same_keys(engine: Engine, keys: list[Sql], groups: list[Sql]) -> Sql:
    """The condition that `lines` and `baskets` agree. NULL is a group, but no key."""
    tests = [sql("TRUE"), *(sql("lines.{key} = baskets.{key}", key=key) for key in keys)]
    return balanced("AND", [*tests, *(engine.step("rules/same_group", key=key) for key in groups)])


def number_baskets(engine: Engine, baskets: Sql, groups: list[Sql], keys: Sequence[Sql] = ()) -> Sql:
    """Store a row for each basket, with its `basket` and `grp` numbers added."""
    group = sql("dense_rank() OVER (ORDER BY {groups}) - 1", groups=groups) if groups else 0
    order = sql("ORDER BY {keys}", keys=[*groups, *keys]) if groups or keys else sql("")
    query = "SELECT baskets.*, {number} AS basket, {group} AS grp FROM {baskets} AS baskets"
    number = engine.step("rules/basket_number", order=order)
    return engine.materialise(sql(query, baskets=baskets, number=number, group=group))


def read_groups(engine: Engine, baskets: Sql, groups: list[Sql]) -> Groups:
    """From a row for each basket."""
    query = sql(
        "SELECT {columns} FROM {baskets} AS baskets {by} LIMIT {most}",
        columns=[sql("count(*)"), *(alias(cast(x, "VARCHAR"), f"text{at}") for at, x in enumerate(groups))],
        baskets=baskets,
        by=sql("GROUP BY {keys} ORDER BY {keys}", keys=groups) if groups else sql(""),
        most=MAX_GROUPS + 1,
    )
    sizes, *values = zip(*engine.fetch(query), strict=True)
    if len(sizes) > MAX_GROUPS:
        raise Error(f"group_by makes more than {MAX_GROUPS:,} groups, the limit. Group by coarser columns.")
    return Groups(np.array(sizes, dtype=np.int64), [list(column) for column in values], sum(sizes))
