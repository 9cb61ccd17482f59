"""What happens when a `dm_*` call executes: a job, with a cursor that holds its scratch tables."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from dbmine.engines import interrupts
from dbmine.engines.duck import faults
from dbmine.engines.fragments import Sql, cast, literal, name, sql
from dbmine.engines.sources import parse
from dbmine.engines.tables import Rows, Schema, Table
from dbmine.errors import Error
from dbmine.interfaces.bridge import transport
from dbmine.interfaces.bridge.context import Context
from dbmine.interfaces.session import cast_to
from dbmine.outputs.catalog.store import summary

R = TypeVar("R")

_WAIT_FOR_CALLER = 0.05
_ROWS_PER_INSERT = 122_880  # one of DuckDB's row groups


class Job:
    def __init__(
        self, context: Context, given: dict[str, Any], schemas: dict[str, Schema], shape: Schema
    ) -> None:
        self._session = context.session
        self._function = self._session.functions[given.pop("_function")]
        self.local = context.engine_for(self._function, given)
        given.pop("_in_view", None)
        self._given = {option: value for option, value in given.items() if value is not None}
        self._schemas, self._shape = schemas, shape
        self._engine = context.remote or self.local
        self._lock = threading.Lock()
        self._shipped: dict[str, Table] = {}
        self._waiting: dict[str, list[pa.Table]] = {}
        self._unread = 0
        self.claim, self.taken = threading.Lock(), threading.Event()

    def differs(self, option: str, fingerprint: str) -> bool:
        """Whether the cursor sees other rows than the caller. If so, make a table for the caller's."""
        schema, text = self._schemas[option], self._given[option]
        with suppress(Error):
            table = self.local.open(text)
            if list(table.schema.items()) == list(schema.items()) and self._fingerprint(table) == fingerprint:
                return False
        empty = [
            sql("{null} AS {column}", null=cast(literal(None), t), column=name(c)) for c, t in schema.items()
        ]
        rows = self.local.materialise(sql("SELECT {columns} WHERE FALSE", columns=empty))
        self._shipped[option], self._waiting[option] = Table(parse(text).label, rows, schema), []
        return True

    def ship(self, options: pa.Array, numbers: pa.Array, rows: pa.ChunkedArray) -> pa.Array:
        option = options[0].as_py()
        with self._lock:
            self._waiting[option].append(pa.Table.from_struct_array(rows))
            if sum(map(len, self._waiting[option])) >= _ROWS_PER_INSERT:
                self._insert(option)
        return numbers

    def run(self) -> Any:
        """Do the work, but store nothing yet. Gives the result."""
        for option in self._shipped:
            self._insert(option)
        with self._session.calling(self._function, self._engine) as call, faults():
            self._arguments = self._session.arguments(call, self._function, {**self._given, **self._shipped})
            self._result = self._session.run(call, self._function, self._arguments)
            if isinstance(self._result, Sql):
                self._rows = self._engine.result(self._result)
            elif isinstance(self._result, Table):
                self._rows = self._engine.result(self._result.query)
        return self._result

    def finish(self) -> int:
        """Store the model, if there is one, and give the number of pages in the result."""
        with self._session.calling(self._function, self.local):
            self._session.store(self._function, self._arguments, self._result)
        self._table = self._result_table()
        counting = "SELECT count(*), current_setting('preserve_insertion_order') FROM {table}"
        rows, self._scans_in_order = self.local.one(sql(counting, table=self._table))
        pages: int = -(-rows // transport.PAGE)
        self._unread = pages * len(self._shape)
        return pages

    def cells(self, position: int, pages: pa.ChunkedArray) -> pa.Array:
        """One column of the result, as a list for each of the pages."""
        wanted = np.asarray(pages.to_pylist())
        first, last = int(wanted.min()), int(wanted.max())
        type = list(self._shape.values())[position]
        # Renamed, so that a column called rowid cannot hide the real one.
        query = sql(
            "SELECT {value} FROM {table} AS result({names}) WHERE rowid >= {start} AND rowid < {end} {order}",
            order=sql("" if self._scans_in_order else "ORDER BY rowid"),
            value=cast(name(f"c{position}"), transport.carrier(type)),
            table=self._table,
            names=[name(f"c{at}") for at in range(len(self._shape))],
            start=first * transport.PAGE,
            end=(last + 1) * transport.PAGE,
        )
        with self._lock:
            values = self.local.relation(query).to_arrow_table().column(0).combine_chunks()
            self._unread -= len(wanted)
        offsets = np.minimum(np.arange(last - first + 2) * transport.PAGE, len(values)).astype(np.int32)
        lists = pa.ListArray.from_arrays(offsets, values)
        return lists if (np.diff(wanted) == 1).all() else lists.take(wanted - first)

    @property
    def read(self) -> bool:
        return self._unread <= 0

    def close(self) -> None:
        self.local.connection.close()

    def _result_table(self) -> Sql:
        """The result in a scratch table of the job's own cursor."""
        result = self._result
        if isinstance(result, Table) and self._engine is self.local:
            return result.sql
        if isinstance(result, Sql) and self._engine is self.local:
            return self.local.materialise(result)
        if self._function.kind == "trainer":
            result = Rows(self._shape, [summary(self._arguments["name"], result)])
        elif isinstance(result, str):
            result = Rows(self._shape, [[result]])
        elif isinstance(result, Sql | Table):
            result = self._rows.to_arrow_reader()  # they are still in a remote engine
        return self.local.materialise(cast_to(self._shape, self.local.query_of(result)))

    def _fingerprint(self, table: Table) -> Any:
        return self.local.one(self.local.step("bridge/fingerprint", source=table.sql))[0]

    def _insert(self, option: str) -> None:
        waiting, table = self._waiting[option], self._shipped[option]
        if waiting:
            with self.local.scope():
                rows, columns = (
                    self.local.register(pa.concat_tables(waiting)),
                    transport.unpacked(table.schema),
                )
                statement = "INSERT INTO {table} SELECT {columns} FROM {rows}"
                self.local.run(sql(statement, table=table.sql, columns=columns, rows=rows))
            waiting.clear()


class Jobs:
    """The jobs of the statement that is running. One that it leaves unread ends with the next statement."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._open: dict[int, Job] = {}
        self._numbers = count()
        self._statement: int | None = None
        self._lock = threading.RLock()

    def __getitem__(self, job: int) -> Job:
        return self._open[job]

    def begin(self, order: str, statement: int, time_zone: str) -> int:
        with self._lock:
            if statement != self._statement:
                self._statement = statement
                for job in list(self._open):
                    self._open.pop(job).close()
            job = next(self._numbers)
            self._open[job] = Job(self._context, **json.loads(order))
        with self._closing_on_fault(job):
            local = self[job].local
            if local.one(sql("SELECT current_setting('TimeZone')")) != (time_zone,):
                local.run(sql("SET SESSION TimeZone = {zone}", zone=literal(time_zone)))
        return job

    def run(self, job: int) -> int:
        """Work on the caller's thread if it comes: there Ctrl-C is heard, and no worker is kept from SQL."""
        found = self._open.get(job)
        if found and threading.get_ident() != self._context.caller:
            found.taken.wait(_WAIT_FOR_CALLER)
        if found and found.claim.acquire(blocking=False):
            found.taken.set()
            with self._closing_on_fault(job):
                self._stoppable(found.run)()
        return job

    def finish(self, job: int) -> int:
        with self._closing_on_fault(job):
            pages = self._stoppable(self[job].finish)()
        self._close_if_read(job)
        return pages

    def cells(self, job: int, position: pa.ChunkedArray, pages: pa.ChunkedArray) -> pa.Array:
        cells = self[job].cells(position[0].as_py(), pages)
        self._close_if_read(job)
        return cells

    def scalar(self, request: str) -> Any:
        job = Job(self._context, json.loads(request), {}, {})
        try:
            return job.run()
        finally:
            job.close()

    def _stoppable(self, work: Callable[[], R]) -> Callable[[], R]:
        """One of DuckDB's threads may do the work of the main one, which alone hears Ctrl-C."""
        for_main = self._context.caller == threading.main_thread().ident
        return interrupts.until(interrupts.heard, work) if for_main else work

    def _close_if_read(self, job: int) -> None:
        if self[job].read:
            self._open.pop(job).close()

    @contextmanager
    def _closing_on_fault(self, job: int) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except BaseException:
            self._open.pop(job).close()
            raise
