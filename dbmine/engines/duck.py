"""DuckDB: the default engine, and the home of every stored model."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakSet

import duckdb

from dbmine.engines import sources
from dbmine.engines.access import FileAccess
from dbmine.engines.base import Engine, scratch_name
from dbmine.engines.fragments import Sql, literal, name, sql
from dbmine.engines.interrupts import relayed
from dbmine.engines.leases import Leases, Release
from dbmine.engines.readers.frames import as_frame, is_ibis
from dbmine.engines.readers.request import Request
from dbmine.engines.resources import Resources
from dbmine.engines.spilling import scratch_folder
from dbmine.engines.tables import Rows, Schema, Table
from dbmine.errors import Error, nearest

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

R = TypeVar("R")

SETTINGS: dict[str, object] = {
    "integer_division": False,
    "ieee_floating_point_ops": True,
    "preserve_insertion_order": True,
    "default_collation": "",
    "default_order": "ASCENDING",
    "default_null_order": "NULLS_LAST",
    "enable_progress_bar": False,
    # Group by small integers through an array of up to 2^20 cells, and not a hash table.
    "perfect_ht_threshold": 20,
}
_HARMLESS = ("enable_progress_bar", "perfect_ht_threshold")
_RESOURCES = ("threads", "memory_limit")
SIGNATURE = "dbmine: "
"""Starts the message of a fault that a `dm_*` function has SQL raise."""


class DuckDBError(Error, duckdb.Error):
    """Code that is written for DuckDB catches it too."""


@contextmanager
def faults() -> Iterator[None]:
    """Report DuckDB's errors as ours, and its interruptions as Ctrl-C."""
    try:
        yield
    except DuckDBError:
        raise
    except duckdb.InterruptException as fault:
        raise Error("the call was interrupted.") from fault
    except duckdb.Error as fault:
        if "executing the UDF: KeyboardInterrupt" in str(fault):
            raise KeyboardInterrupt from None
        raise DuckDBError(plain_message(fault)) from fault
    except RuntimeError as fault:
        if "interrupted" in str(fault):
            raise KeyboardInterrupt from None
        raise


def plain_message(fault: Exception) -> str:
    """DuckDB's message without its quotation of generated SQL or its list of the CSV reader's settings."""
    text = str(fault)
    file = re.search(r"\n\s*file = (.+)", text)
    if file and "not utf-8 encoded" in text:
        return f"{file[1]} is not UTF-8. Give the file's own name as the source, and dbmine reads it."
    message = re.split(r"\n+LINE \d+:|\n+At:\n|(?<=\n)\s*file = ", text)[0].strip()
    message = re.split(f"executing the UDF: Error: |Invalid Input Error: {SIGNATURE}", message)[-1]
    if "when casting from source column" in message and "TRY_CAST" not in message:
        return f"{message}. Give a query that converts that column, with TRY_CAST."
    return f"{message}\nThe file is {file[1]}." if file else message


class DuckDBEngine(Engine):
    dialect = "duckdb"
    in_process = True

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__()
        self.connection = connection
        self.files = FileAccess(connection)
        self.leases = Leases()
        self._releases: dict[Sql, Release] = {}

    def open(self, source: Any, request: Request | None = None) -> Table:
        if is_ibis(source):
            return self._open_ibis(source.as_table())
        if not isinstance(source, str | os.PathLike):
            return self._open_object(as_frame(source))
        reference = sources.parse(source)
        if reference.kind == "file":
            from dbmine.engines.readers.opening import open_file

            return open_file(self, reference, request or Request())
        table = sources.duckdb_from(reference)
        if reference.kind == "query":
            return Table(reference.label, table, self._schema_of(table), stable=False)
        try:
            schema = self._schema_of(table)
        except Error as fault:
            known = [found for (found,) in self.fetch(self.step("catalog/relations"))]
            if reference.parts[-1].lower() in map(str.lower, known):
                raise
            if os.path.isdir(reference.text):
                return self.open(f"{reference.text}/", request)
            raise Error(f'there is no table or view "{source}". {nearest(str(source), known)}') from fault
        (is_view,) = self.one(self.step("catalog/is_view", name=literal(reference.parts[-1])))
        return Table(reference.label, table, schema, stable=not is_view)

    def schema(self, query: Sql) -> Schema:
        relation = self.relation(query)
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def relation(self, query: Sql) -> duckdb.DuckDBPyRelation:
        """Bind a query without running it. Unlike `execute`, a failure here spares an open transaction."""
        with faults():
            return self.connection.sql(query.text)

    def run(self, statement: Sql) -> None:
        with faults(), self._traced(statement.text, statement.step):
            self._heard(lambda: self.connection.execute(statement.text))

    def fetch(self, query: Sql) -> list[tuple[Any, ...]]:
        with faults(), self._traced(query.text, query.step):
            return self._heard(lambda: self.connection.execute(query.text).fetchall())

    def arrays(self, query: Sql) -> dict[str, NDArray[Any]]:
        with faults(), self._traced(query.text, query.step):
            return self._heard(lambda: self.connection.execute(query.text).fetchnumpy())  # type: ignore[return-value, arg-type]

    def _heard(self, statement: Callable[[], R]) -> R:
        return relayed(self.connection.interrupt, statement)

    def batches(self, query: Sql, size: int = 131_072) -> Iterator[pa.RecordBatch]:
        self._streams.add(stream := self._stream(query, size))
        return stream

    @contextmanager
    def scope(self) -> Iterator[None]:
        """After a fault, its traceback would keep a stream open, and so the connection unusable."""
        before = set(self._streams)
        with super().scope():
            try:
                yield
            except BaseException:
                for stream in set(self._streams) - before:
                    stream.close()
                raise

    @cached_property
    def _streams(self) -> WeakSet[Generator[pa.RecordBatch, None, None]]:
        return WeakSet()

    def _stream(self, query: Sql, size: int) -> Generator[pa.RecordBatch, None, None]:
        with faults(), self._traced(query.text, query.step):
            try:
                with self._heard(lambda: self.connection.sql(query.text).to_arrow_reader(size)) as reader:
                    while (batch := self._heard(lambda: next(reader, None))) is not None:
                        yield batch
            except OSError as fault:  # how Arrow reports the engine's error
                raise Error(plain_message(fault)) from fault

    def materialise(self, query: Sql) -> Sql:
        table = name("temp", "main", scratch_name())
        drop = sql("DROP TABLE IF EXISTS {table}", table=table)
        self._own(table, lambda connection: connection.execute(drop.text))
        self.run(Sql(f"CREATE TEMP TABLE {table.text} AS {query.text}", query.step))
        return table

    def materialise_large(self, query: Sql, n_bytes: int) -> Sql:
        if not (folder := scratch_folder(self.connection, n_bytes)):
            return self.materialise(query)
        file = literal(str(folder / "rows.parquet"))
        table = sql("read_parquet({file}, hive_partitioning = false)", file=file)
        self._own(table, lambda _: shutil.rmtree(folder, ignore_errors=True))
        self.run(self.step("trees/write_rows", rows=query, file=file))
        return table

    def upload(self, columns: Mapping[str, NDArray[Any]] | pa.Table) -> Sql:
        view = self.register(dict(columns) if isinstance(columns, Mapping) else columns)
        table = self.materialise(sql("FROM {view}", view=view))
        self.drop(view)
        return table

    def register(self, frame: object) -> Sql:
        """Let SQL read a Python object in place, as scratch."""
        plain = scratch_name()
        with faults():
            self.connection.register(plain, frame)
        view = name("temp", "main", plain)
        self._own(view, lambda connection: connection.unregister(plain))
        return view

    def query_of(self, rows: Rows | object) -> Sql:
        """A query for rows that are in Python: `Rows`, or anything that `register` takes."""
        return rows.query() if isinstance(rows, Rows) else sql("FROM {rows}", rows=self.register(rows))

    def native(self, query: Sql) -> str:
        return query.text

    def embed(self, native_query: str) -> Sql:
        return Sql(f"({native_query})")

    def result(self, query: Sql) -> duckdb.DuckDBPyRelation:
        relation = self.relation(query)
        read = [table for table in self._scratch if table.text in query.text]
        scratch = [*map(self._releases.pop, read), *(self.kernels.held_for(query) if self.kernels else ())]
        for table in read:
            del self._scratch[table]
        with faults():
            return self.leases.hold(self.connection, relation, scratch) if scratch else relation

    def _own(self, scratch: Sql, release: Release) -> None:
        def drop() -> None:
            with faults():
                self._releases.pop(scratch)(self.connection)

        self._scratch[scratch], self._releases[scratch] = drop, release

    @contextmanager
    def working(self) -> Iterator[None]:
        self.resources = self._resources()
        changed = {key: old for key, old in self._settings([*SETTINGS]).items() if old != SETTINGS[key]}
        try:
            for key, old in changed.items():
                if not self._set(key, SETTINGS[key]) and key not in _HARMLESS:
                    raise Error(
                        f"the configuration is locked with {key} = {literal(old).text}, which would change "
                        f"the answer. Before locking it, RESET {key} or add it to allowed_configs."
                    )
            yield
        except Error as fault:
            own = [f"{key} = {literal(old).text}" for key, old in changed.items() if key not in _HARMLESS]
            if own and self._aborted():
                way_out = f"The transaction is aborted. After ROLLBACK, SET these again: {', '.join(own)}."
                raise Error(f"{fault}\n{way_out}") from fault.__cause__
            raise
        finally:
            # Both steps are needed: RESET alone would lose a value set for this session only.
            with suppress(duckdb.Error):
                for key in changed:
                    with suppress(duckdb.InvalidInputException):  # it is locked
                        self.connection.execute(f"RESET SESSION {key}")
                for key, now in self._settings([*changed]).items() if changed else ():
                    if changed[key] != now:
                        self._set(key, changed[key])

    def _resources(self) -> Resources:
        return Resources.beside(*self._settings(_RESOURCES).values())

    def _aborted(self) -> bool:
        """Whether the caller's transaction has failed, so that not even SET will run until it ends."""
        try:
            self._settings(_RESOURCES)
        except duckdb.TransactionException:
            return True
        return False

    def _settings(self, keys: Sequence[str]) -> dict[str, Any]:
        reads = ", ".join(f"current_setting('{key}')" for key in keys)
        values = self.connection.execute(f"SELECT {reads}").fetchall()[0]
        return {key: "ASCENDING" if x == "ASC" else x for key, x in zip(keys, values, strict=True)}

    def _set(self, key: str, value: object) -> bool:
        """False if the setting is locked."""
        try:
            self.connection.execute(f"SET SESSION {key} = {literal(value).text}")
        except duckdb.InvalidInputException:
            return False
        return True

    def _schema_of(self, table: Sql) -> Schema:
        return self.schema(sql("FROM {table}", table=table))

    def _open_ibis(self, expression: Any) -> Table:
        """In place if it is over this connection, or over no backend. Or else its own backend streams it."""
        import ibis
        from ibis.expr.operations import InMemoryTable, ScalarUDF, UnboundTable

        try:
            backend = None if expression.op().find(UnboundTable) else expression.get_backend()
            if backend and backend.name != "duckdb":
                return self._open_object(expression.to_pyarrow_batches())
            if backend and expression.op().find((InMemoryTable, ScalarUDF)):  # only Ibis can register them
                return self._open_object(expression.to_pyarrow())
            query = str(ibis.to_sql(expression, dialect="duckdb"))
            if backend and backend.con is not self.connection:
                return self._open_object(backend.con.sql(query).to_arrow_reader())
            return self.open(query)
        except ibis.IbisError as fault:
            raise Error(f"Ibis cannot run the expression: {fault}") from fault

    def _open_object(self, source: Any) -> Table:
        is_relation = isinstance(source, duckdb.DuckDBPyRelation)
        try:
            view = self.register(source)
        except Error as fault:
            if not is_relation:
                kinds = "a table name, a file, a query, a DuckDB relation, a data frame, an array or a dict"
                raise Error(f"a {type(source).__name__} cannot be read as a source. Give {kinds}.") from fault
            return self._open_object(source.to_arrow_reader())  # it belongs to another connection
        if hasattr(source, "read_next_batch"):  # a stream can be read only once
            view = self.materialise(sql("FROM {view}", view=view))
        stable = not is_relation and type(source).__name__ != "LazyFrame"
        return Table(f"the {'relation' if is_relation else 'table'}", view, self._schema_of(view), stable)
