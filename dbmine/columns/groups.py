"""Number the groups that a `group_by` option makes, so that later steps join and group on one integer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dbmine.call import Call
from dbmine.columns.roles import cleaned, refuse_nanoseconds
from dbmine.columns.snapshot import Snapshot
from dbmine.columns.types import Column, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, name, sql, subquery
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error


@dataclass(frozen=True)
class Groups:
    """With no grouping columns there is one group. NULL is a key like any other."""

    engine: Engine
    source: Table
    columns: list[str]
    table: Sql
    """Each group's number `g`, from 0 in the order of its keys, and its `members`."""
    count: int
    rows: int
    largest: int

    def numbered(self, cells: Sequence[Sql]) -> Sql:
        """Named expressions of the source's rows, with each row's `g`, to follow FROM."""
        if not self.columns:
            query = "(SELECT {cells}, CAST(0 AS BIGINT) AS g FROM {table} AS source)"
            return sql(query, cells=cells, table=self.source.sql)
        same = [self.engine.step("groups/same_key", key=key) for key in _key_names(self.columns)]
        return subquery(
            self.engine.step(
                "groups/numbered",
                cells=[*cells, *_keys(self.engine, self.source, self.columns)],
                table=self.source.sql,
                groups=self.table,
                same=balanced("AND", same),
            )
        )

    def keys(self) -> list[tuple[Any, ...]]:
        """Each group's values, by its number."""
        if not self.columns:
            return [()]
        refuse_nanoseconds(self.engine, self.source, self.columns)
        query = "SELECT {keys} FROM {groups} AS listed ORDER BY g"
        return self.engine.fetch(sql(query, keys=_key_names(self.columns), groups=self.table))


def grouped(engine: Engine, source: Table, wanted: Iterable[str] | None) -> Groups:
    """Find the groups of a stable source."""
    columns = group_columns(source, wanted)
    if not columns:
        (rows,) = engine.one(sql("SELECT count(*) AS n FROM {table} AS source", table=source.sql))
        table = sql("(SELECT CAST(0 AS BIGINT) AS g, {rows} AS members)", rows=rows)
        return Groups(engine, source, columns, table, 1, rows, rows)
    keys = _keys(engine, source, columns)
    table = engine.materialise(
        engine.step("groups/number", names=_key_names(columns), keys=keys, table=source.sql)
    )
    count, rows, largest = engine.one(engine.step("groups/sizes", groups=table))
    return Groups(engine, source, columns, table, count, int(rows), largest)


def source_snapshot(call: Call, groups: Groups, columns: Mapping[Column, Sql]) -> Snapshot | None:
    """Some columns of the whole source, in its own order. Each comes with its `Feature.value`."""
    engine, source = call.engine, groups.source.sql
    named = {
        c: (safe, name(c.name) if c.family == "float" else cleaned(engine, c.name, c.type))
        for c, safe in columns.items()
    }
    query = "SELECT {cells} FROM {source} AS source"
    return Snapshot.of(call, groups.rows, named, {}, lambda cells: sql(query, cells=cells, source=source))


def grouped_shape(source: Table, wanted: Iterable[str] | None, own: Schema) -> Schema:
    """The columns of a result that has the group's keys before its own figures."""
    columns = group_columns(source, wanted)
    for column in columns:
        if column.lower() in own:
            raise Error(f'the result has its own column "{column}". Rename that group_by column in a query.')
    return {**{column: source.schema[column] for column in columns}, **own}


def group_columns(source: Table, wanted: Iterable[str] | None) -> list[str]:
    columns = source.find_all(wanted)
    for column in columns:
        if family(type := source.schema[column]) == "other":
            raise Error(f'"{column}" is {type}, which cannot make groups. Convert it in a query.')
    return columns


def _key_names(columns: list[str]) -> list[Sql]:
    return [name(f"k{at}") for at in range(len(columns))]


def _keys(engine: Engine, source: Table, columns: list[str]) -> list[Sql]:
    return [alias(cleaned(engine, c, source.schema[c]), f"k{at}") for at, c in enumerate(columns)]
