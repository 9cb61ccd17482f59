"""What an algorithm may ask of an engine. Queries arrive in DuckDB's dialect."""

from __future__ import annotations

import os
import sys
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from dbmine.engines import fragments
from dbmine.engines.fragments import Hole, Sql, name, sql
from dbmine.engines.resources import Resources
from dbmine.engines.tables import Schema, Table

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from dbmine.engines.access import FileAccess
    from dbmine.engines.kernels import Kernels
    from dbmine.engines.readers.request import Request

Tracer: TypeAlias = Callable[[str, float], object]
"""Receives each statement that ran, and its seconds."""


class Engine(ABC):
    """Runs statements, and owns the scratch tables of the call in progress."""

    dialect: ClassVar[str]
    """Names both the engine's step overrides and its export dialect."""
    in_process: ClassVar[bool] = False
    """Whether `batches` is on offer. A remote engine returns only aggregates and bounded samples."""
    files: FileAccess
    """Python reads and writes a user's file only by a path that this gives."""

    def __init__(self) -> None:
        self.tracer: Tracer | None = None
        self.kernels: Kernels | None = None
        self._scratch: dict[Sql, Callable[[], object]] = {}

    @cached_property
    def resources(self) -> Resources:
        """What Python may use beside this engine, as of the start of the call."""
        return self._resources()

    @abstractmethod
    def _resources(self) -> Resources: ...

    def step(self, path: str, /, **holes: Hole) -> Sql:
        """The query in `sql/<path>.sql`, or this engine's override, with its holes filled."""
        return fragments.step(path, self.dialect, **holes)

    @abstractmethod
    def open(self, source: Any, request: Request | None = None) -> Table:
        """Resolve a user's source and find its schema. Only a file is read for that, as `request` asks."""

    @abstractmethod
    def schema(self, query: Sql) -> Schema:
        """The columns that a query would give."""

    @abstractmethod
    def fetch(self, query: Sql) -> list[tuple[Any, ...]]:
        """A small result as Python values."""

    @abstractmethod
    def arrays(self, query: Sql) -> dict[str, NDArray[Any]]:
        """A bounded result by column. A column that holds NULLs is a masked array."""

    @abstractmethod
    def batches(self, query: Sql, size: int = 131_072) -> Iterator[pa.RecordBatch]:
        """Stream rows to a dense inner loop. No other statement may run until the stream ends."""

    @abstractmethod
    def materialise(self, query: Sql) -> Sql:
        """Store a query's rows in a scratch table, and give its name."""

    def materialise_large(self, query: Sql, n_bytes: int) -> Sql:
        """Like `materialise`, for plain numbers that far exceed the engine's memory and are often read."""
        return self.materialise(query)

    @abstractmethod
    def upload(self, columns: Mapping[str, NDArray[Any]] | pa.Table) -> Sql:
        """Store arrays in a scratch table, and give its name."""

    @abstractmethod
    def native(self, query: Sql) -> str:
        """The text that this engine runs for a query."""

    @abstractmethod
    def embed(self, native_query: str) -> Sql:
        """Let a query that is already in this engine's dialect follow FROM."""

    @abstractmethod
    def result(self, query: Sql) -> Any:
        """A lazy table for the user. Whatever scratch it reads must outlive the call."""

    def close(self) -> None:  # noqa: B027
        """Release what the engine itself opened."""

    def one(self, query: Sql) -> tuple[Any, ...]:
        return self.fetch(query)[0]

    def pin(self, table: Table, columns: Iterable[str] | None = None) -> Table:
        """Make a source fit for several passes, by copying the wanted columns if it is not stable."""
        columns = None if columns is None else list(columns)
        table.refuse_doubts(columns or ())
        if table.stable:
            return table
        schema = {column: table.schema[column] for column in columns or table.schema}
        query = sql("SELECT {columns} FROM {table} AS source", columns=[*map(name, schema)], table=table.sql)
        return replace(table, sql=self.materialise(query), schema=schema, stable=True)

    def drop(self, *tables: Sql) -> None:
        """Release scratch tables before the call ends."""
        for table in tables:
            self._scratch.pop(table)()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Release the scratch tables made inside the block, however it ends."""
        before = set(self._scratch)
        try:
            yield
        finally:
            for table in [table for table in reversed(self._scratch) if table not in before]:
                _release(self._scratch.pop(table))

    @contextmanager
    def handed_to(self, owner: ExitStack) -> Iterator[None]:
        """Have the scratch tables made inside the block outlast every scope, until their owner is closed."""
        before = set(self._scratch)
        yield
        for table in [table for table in self._scratch if table not in before]:
            owner.callback(_release, self._scratch.pop(table))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Hold the settings that generated SQL relies on, and put the user's back afterwards."""
        yield

    @contextmanager
    def _traced(self, statement: str, step: str) -> Iterator[None]:
        """A statement that is not a file under sql/ is named after the function that wrote it."""
        step = step or (_author() if self.tracer else "")
        started = time.perf_counter()
        try:
            yield
        finally:  # a statement that fails, or a stream that is left early, also ran
            if self.tracer:
                self.tracer(f"{statement} /* {step} */", time.perf_counter() - started)


def _release(drop: Callable[[], object]) -> None:
    with suppress(Exception):  # an aborted transaction or a lost connection takes its own tables with it
        drop()


def _author() -> str:
    """The innermost function on the stack that is ours, and above the engines."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("dbmine.") and not module.startswith("dbmine.engines."):
            return f"{module.removeprefix('dbmine.').removeprefix('algorithms.')}.{frame.f_code.co_name}"
    return "engines"


def scratch_name() -> str:
    return f"_dm_{os.urandom(6).hex()}"
