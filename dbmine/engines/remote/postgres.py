"""PostgreSQL, through psycopg. Scratch tables are temporary, so SELECT and TEMP are all that it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from dbmine.engines.base import scratch_name
from dbmine.engines.fragments import cast, name, sql
from dbmine.engines.remote.mirrored import MirroredEngine
from dbmine.engines.remote.postgres_dialect import PACKED, POSTGRES
from dbmine.engines.remote.postgres_link import Link, as_arrow
from dbmine.engines.remote.postgres_result import PostgresResult
from dbmine.engines.sources import Reference
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error, nearest

_TYPES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "uuid": "UUID",
    "json": "JSON",
    "jsonb": "JSON",
    "text": "VARCHAR",
}


class PostgresEngine(MirroredEngine):
    dialect = "postgres"
    spelling = POSTGRES

    def __init__(self, address: str) -> None:
        self._link = Link(address)
        self._types: dict[int, tuple[str, bool]] = {}
        super().__init__()

    @contextmanager
    def scope(self) -> Iterator[None]:
        if not self._scratch:
            self._link.revive()
            self._release_unread()
        with super().scope():
            yield

    def close(self) -> None:
        self._link.connection.close()
        super().close()

    def _release_unread(self) -> None:
        """Drop the scratch of results that the user has let go."""
        queries = [result.sql_query() for result in self._link.results]
        for table in [table for table in self._kept if not any(table in query for query in queries)]:
            self._kept.pop(table)()

    def _open_own(self, source: Any) -> Table | None:
        if isinstance(source, PostgresResult) and source.link is self._link:
            return self._open_query("the result", source.sql_query(), stable=False)
        if not isinstance(source, Reference) or source.kind == "file":
            return None
        if source.kind == "query":
            # Whole by itself, the text cannot break out of parentheses. Inside them, it can only read.
            self._link.describe(source.text)
            return self._open_query(source.label, source.text, stable=False)
        table, is_stored = self._find(source)
        return self._open_query(source.label, f"SELECT * FROM {table}", is_stored)

    def _find(self, reference: Reference) -> tuple[str, bool]:
        if found := self._link.find(reference.text):
            return found
        known = [table for (table,) in self._rows(self.step("engines/tables").text)]
        raise Error(f'there is no table or view "{reference.text}". {nearest(reference.text, known)}')

    def _open_query(self, label: str, query: str, stable: bool) -> Table:
        rows = f"(\n{query}\n) AS source"
        schema = self._describe(f"SELECT * FROM {rows}")
        cells = [f"{_read_as(type).format(name(c).text)} AS {name(c).text}" for c, type in schema.items()]
        table = self._declare(scratch_name(), schema, f"(SELECT {', '.join(cells)} FROM {rows})")
        return Table(label, table, schema, stable)

    def _describe(self, native: str) -> Schema:
        found = self._link.describe(native)
        places = range(found.nfields)
        if unknown := {found.ftype(at) for at in places} - set(self._types):
            named = self._rows(self.step("engines/types", types=sorted(unknown)).text)
            self._types.update({oid: (type, is_list) for oid, type, is_list in named})
        return {
            found.fname(at).decode(): _type(*self._types[found.ftype(at)], found.fmod(at)) for at in places
        }

    def _rows(self, native: str) -> list[tuple[Any, ...]]:
        with self._traced(native, self._step):
            cursor = self._link.run(native)
            return cursor.fetchall() if cursor.description else []

    def _read(self, native: str, types: list[str]) -> pa.Table:
        with self._traced(native, self._step):
            cursor = self._link.run(native)
            rows = cursor.fetchall()
        if cursor.description[-1].name == PACKED:
            rows = [(*cells, *rest) for *cells, rest in rows]
        return as_arrow(rows, types)

    def _store(self, table: str, native: str, schema: Schema) -> Callable[[], object]:
        columns = sql("{columns}", columns=[*map(name, schema)]).text
        # Sent together they are one transaction, so an interruption leaves no table.
        self._rows(f"CREATE TEMP TABLE {table} ({columns}) AS {native}; {_analyse(table)}")
        return lambda: self._rows(f"DROP TABLE IF EXISTS pg_temp.{table}")

    def _send(self, table: str, rows: duckdb.DuckDBPyRelation, schema: Schema) -> Callable[[], object]:
        cells = [cast(sql("NULL"), type) for type in schema.values()]
        empty = self.native(sql("SELECT {cells} LIMIT 0", cells=cells))
        statement = f"COPY {table} FROM STDIN"
        with self._link.faults(), self._link.connection.transaction():
            release = self._store(table, empty, schema)
            with self._traced(statement, ""), self._link.connection.cursor().copy(statement) as copy:
                for batch in rows.to_arrow_reader(10_000):
                    for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                        copy.write_row(row)
            self._rows(_analyse(table))
        return release

    def _lazy(self, native: str, schema: Schema) -> PostgresResult:
        return PostgresResult(self._link, native, schema)


def _read_as(type: str) -> str:
    """As in DuckDB, text of any sort is in byte order, and a DECIMAL cannot be NaN."""
    if type.startswith("VARCHAR"):
        return f'CAST({{}} AS {type.replace("VARCHAR", "TEXT")}) COLLATE "C"'
    return "nullif({}, 'NaN')" if type.startswith("DECIMAL") and type.endswith(")") else "{}"


def _analyse(table: str) -> str:
    """Nothing else gathers statistics on a temporary table. Rough ones are enough to plan a join."""
    return f"SET LOCAL default_statistics_target = 10; ANALYZE {table}"


def _type(type: str, is_list: bool, modifier: int) -> str:
    found = _TYPES.get(type, "BLOB")
    if type == "numeric":
        digits, scale = divmod(modifier - 4, 2**16)
        found = f"DECIMAL({digits},{scale})" if 0 <= scale <= digits <= 38 else "DOUBLE"
    return found + "[]" * is_list
