"""What PostgreSQL and Spark share: DuckDB binds each query, and the engine runs it.

A private DuckDB, the mirror, holds an empty twin of every table in use. It says what types a query has
without a trip to the engine, and casts what comes back to them, so an algorithm sees the same values
whichever engine counted them.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import duckdb
import pyarrow as pa

from dbmine.engines import sources
from dbmine.engines.base import Engine, scratch_name
from dbmine.engines.duck import DuckDBEngine, faults
from dbmine.engines.fragments import Sql, alias, cast, name, sql
from dbmine.engines.readers.request import Request
from dbmine.engines.remote.inference import Columns, kind_of_name
from dbmine.engines.remote.translation import Dialect, translate
from dbmine.engines.resources import Resources
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error

if TYPE_CHECKING:
    from numpy.typing import NDArray


class MirroredEngine(Engine):
    """Subclasses deal only in text of their own dialect."""

    spelling: ClassVar[Dialect]

    def __init__(self) -> None:
        super().__init__()
        self._mirror = DuckDBEngine(duckdb.connect(config={"threads": 1}))
        self.files = self._mirror.files
        # The one function that an engine's own steps use and DuckDB lacks.
        self._mirror.run(sql("CREATE MACRO monotonically_increasing_id() AS CAST(0 AS BIGINT)"))
        self._columns: dict[str, Columns] = {}
        self._spelt: dict[str, str] = {}
        self._releases: dict[str, Callable[[], object]] = {}
        self._kept: dict[str, Callable[[], object]] = {}
        """What releases each scratch table that a result reads."""
        self._step = ""
        """The step that the running statement was translated from."""
        self.bytes_returned = 0
        """The size, in Arrow, of all that algorithms have fetched."""

    @abstractmethod
    def _open_own(self, source: Any) -> Table | None:
        """Open a source that lives in the engine. Anything else is read by DuckDB and sent over."""

    @abstractmethod
    def _describe(self, native: str) -> Schema: ...

    @abstractmethod
    def _read(self, native: str, types: list[str]) -> pa.Table: ...

    @abstractmethod
    def _store(self, table: str, native: str, schema: Schema) -> Callable[[], object]:
        """Make a scratch table of a query, and give the function that releases it."""

    @abstractmethod
    def _send(self, table: str, rows: duckdb.DuckDBPyRelation, schema: Schema) -> Callable[[], object]:
        """Make a scratch table of local rows, and give the function that releases it."""

    @abstractmethod
    def _lazy(self, native: str, schema: Schema) -> Any: ...

    def open(self, source: Any, request: Request | None = None) -> Table:
        request = replace(request or Request(), rows="lazy")
        reference = sources.parse(source) if isinstance(source, str | os.PathLike) else None
        file = reference if reference and reference.kind == "file" else None
        only_here = file and (request.options or file.format in ("workbook", "arff"))
        if not only_here and (table := self._open_own(reference or source)):
            return table
        if reference:  # the mirror has no sandbox of its own
            self.files.matching(reference.text)
        with self._mirror.scope():
            local = self._mirror.open(source, request)
            return replace(local, sql=self._sent(local.sql), stable=True)

    def schema(self, query: Sql) -> Schema:
        return self._mirror.schema(query)

    def fetch(self, query: Sql) -> list[tuple[Any, ...]]:
        with self._answer(query) as rows:
            return rows.fetchall()

    def arrays(self, query: Sql) -> dict[str, NDArray[Any]]:
        with self._answer(query) as rows:
            return rows.fetchnumpy()  # type: ignore[return-value]

    def batches(self, query: Sql, size: int = 131_072) -> Iterator[pa.RecordBatch]:
        raise Error(f"this reads every row, so it does not run on {self.dialect}. Run it on DuckDB.")

    def materialise(self, query: Sql) -> Sql:
        table, schema = scratch_name(), self.schema(query)
        with self._translated(query) as native:
            return self._declare_scratch(table, schema, self._store(table, native, schema))

    def upload(self, columns: Mapping[str, NDArray[Any]] | pa.Table) -> Sql:
        with self._mirror.scope():
            return self._sent(
                self._mirror.register(dict(columns) if isinstance(columns, Mapping) else columns)
            )

    def native(self, query: Sql) -> str:
        return translate(query.text, self.spelling, self._columns, self._spelt)

    def embed(self, native_query: str) -> Sql:
        return self._declare(scratch_name(), self._describe(native_query), f"({native_query})")

    def result(self, query: Sql) -> Any:
        native = self.native(query)
        self._kept |= {table: self._releases.pop(table) for table in list(self._releases) if table in native}
        return self._lazy(native, dict(self.schema(query)))

    def close(self) -> None:
        with suppress(Exception):  # the connection is gone, and the tables with it
            while self._kept:
                self._kept.popitem()[1]()
        self._mirror.connection.close()

    def _resources(self) -> Resources:
        """The engine's cores are elsewhere, so Python has this machine's, and DuckDB's default memory."""
        return Resources(os.cpu_count() or 1, self._mirror.resources.memory)

    def _sent(self, local: Sql) -> Sql:
        table, query = scratch_name(), sql("FROM {local}", local=local)
        schema = self._mirror.schema(query)
        with faults():
            return self._declare_scratch(
                table, schema, self._send(table, self._mirror.relation(query), schema)
            )

    def _declare_scratch(self, table: str, schema: Schema, release: Callable[[], object]) -> Sql:
        self._releases[table] = release
        return self._declare(table, schema, table)

    def _declare(self, table: str, schema: Schema, spelt: str) -> Sql:
        """Let queries name a table, which the engine knows as `spelt`, until the call ends."""
        if len({column.lower() for column in schema}) < len(schema):
            raise Error("the source has columns whose names differ only in case. Rename them in a query.")
        twin = name(table)
        self._scratch[twin] = lambda: self._forget(table)
        self._columns[table] = {column: kind_of_name(type) for column, type in schema.items()}
        self._spelt[table] = spelt
        cells = [alias(cast(sql("NULL"), type), column) for column, type in schema.items()]
        self._mirror.run(sql("CREATE TABLE {twin} AS SELECT {cells} LIMIT 0", twin=twin, cells=cells))
        return twin

    def _forget(self, table: str) -> None:
        del self._columns[table], self._spelt[table]
        self._mirror.run(sql("DROP TABLE IF EXISTS {twin}", twin=name(table)))
        if release := self._releases.pop(table, None):
            release()

    @contextmanager
    def _translated(self, query: Sql) -> Iterator[str]:
        self._step = query.step
        try:
            yield self.native(query)
        finally:
            self._step = ""

    @contextmanager
    def _answer(self, query: Sql) -> Iterator[duckdb.DuckDBPyRelation]:
        relation = self._mirror.relation(query)
        types = [*map(str, relation.types)]
        with self._translated(query) as native:
            rows = self._read(native, types)
        self.bytes_returned += rows.nbytes
        with faults():
            yield typed(self._mirror.connection, rows, relation.columns, types)


def typed(
    connection: duckdb.DuckDBPyConnection, rows: pa.Table, names: list[str], types: list[str]
) -> duckdb.DuckDBPyRelation:
    """An engine's rows in the types that DuckDB would have given."""
    places = [f"c{at}" for at in range(len(names))]
    cells = [
        alias(cast(name(place), "INTEGER" if type == '"NULL"' else type), column).text
        for place, column, type in zip(places, names, types, strict=True)
    ]
    return connection.from_arrow(rows.rename_columns(places)).project(", ".join(cells))
