"""A row-sized result that stays in PostgreSQL. Its methods are named as a DuckDB relation's are."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from dbmine.engines.base import scratch_name
from dbmine.engines.duck import faults
from dbmine.engines.fragments import name
from dbmine.engines.remote.mirrored import typed
from dbmine.engines.remote.postgres_link import Link, as_arrow, folded
from dbmine.engines.tables import Schema

_SHOWN = 20


class PostgresResult:
    """A query that runs each time it is read. Its rows come in no set order."""

    def __init__(self, link: Link, query: str, schema: Schema) -> None:
        self.link = link
        self._query = query
        self.columns = list(schema)
        self.types = list(schema.values())
        link.results.add(self)

    def sql_query(self) -> str:
        """The query, in PostgreSQL's dialect."""
        return self._query

    def create(self, table: str) -> None:
        """Write the rows to a new table on the server. None of them passes through Python."""
        cells = [
            f'{name(column).text} COLLATE "default" AS {name(column).text}'
            if type == "VARCHAR"
            else name(column).text
            for column, type in zip(self.columns, self.types, strict=True)
        ]
        self.link.run(
            f"CREATE TABLE {folded(table)} AS SELECT {', '.join(cells)} FROM ({self._query}) AS result"
        )

    to_table = create

    def insert_into(self, table: str) -> None:
        """Add the rows to a table on the server, matching columns by name."""
        columns = ", ".join(name(column).text for column in self.columns)
        found, _ = self.link.find(table) or (folded(table), True)
        self.link.run(f"INSERT INTO {found} ({columns}) {self._query}")

    def limit(self, rows: int) -> PostgresResult:
        query = f"SELECT * FROM ({self._query}) AS result LIMIT {int(rows)}"
        return PostgresResult(self.link, query, dict(zip(self.columns, self.types, strict=True)))

    def to_arrow_reader(self, batch_size: int = 50_000) -> pa.RecordBatchReader:
        """Stream the rows, with one batch in memory at a time."""
        local = duckdb.connect()
        return pa.RecordBatchReader.from_batches(
            self._typed(local, []).schema, self._batches(local, batch_size)
        )

    def to_arrow_table(self) -> pa.Table:
        return self.to_arrow_reader().read_all()

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self._fetched().fetchall()

    def df(self) -> Any:
        return self._fetched().df()

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        with faults():
            duckdb.connect().from_arrow(self.to_arrow_reader()).to_parquet(os.fspath(path))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        with faults():
            duckdb.connect().from_arrow(self.to_arrow_reader()).to_csv(os.fspath(path))

    def show(self) -> None:
        print(self)

    def __len__(self) -> int:
        return int(self.link.run(f"SELECT count(*) FROM ({self._query}) AS result").fetchone()[0])

    def __repr__(self) -> str:
        return f"{self.limit(_SHOWN)._fetched()}At most {_SHOWN} rows of a result in PostgreSQL."

    def _fetched(self) -> duckdb.DuckDBPyRelation:
        return duckdb.connect().from_arrow(self.to_arrow_table())

    def _batches(self, local: duckdb.DuckDBPyConnection, size: int) -> Iterator[pa.RecordBatch]:
        # A held cursor leaves the connection free for other calls between batches.
        with self.link.faults(), self.link.connection.cursor(scratch_name(), withhold=True) as cursor:
            cursor.execute(self._query.encode())
            while rows := cursor.fetchmany(size):
                yield from self._typed(local, rows).to_batches()

    def _typed(self, local: duckdb.DuckDBPyConnection, rows: list[tuple[Any, ...]]) -> pa.Table:
        with faults():
            return typed(local, as_arrow(rows, self.types), self.columns, self.types).to_arrow_table()
