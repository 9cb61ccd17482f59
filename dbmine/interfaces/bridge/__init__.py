"""The `dm_*` SQL functions: temporary macros over a few Python UDFs.

DuckDB's Python functions are scalar, and may not use the connection that called them. So a macro has
Python write a query while DuckDB binds (`binding.py`), and that query does the work when it executes, on
a cursor of its own (`jobs.py`). EXPLAIN, DESCRIBE and PREPARE only bind, so they train nothing.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from duckdb import CatalogException, DuckDBPyConnection

from dbmine.declare import REQUIRED, Function
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import Sql, join, literal, name, sql
from dbmine.engines.kernels import Kernels
from dbmine.errors import Error
from dbmine.interfaces.session import Functions, Session, parameters_of

if TYPE_CHECKING:
    from dbmine.engines.base import Engine, Tracer
    from dbmine.interfaces.bridge.binding import Binder
    from dbmine.interfaces.bridge.jobs import Jobs

CARRIERS = ("DOUBLE", "BIGINT", "VARCHAR", "BIGINT[]", "VARCHAR[]")
"""The types in which a result's columns travel back, since a UDF's type is fixed when it is made."""

_BRIDGES: WeakKeyDictionary[DuckDBPyConnection, Bridge] = WeakKeyDictionary()


def install(connection: DuckDBPyConnection, functions: Functions) -> Bridge:
    """Give a connection the `dm_*` functions. A second time changes nothing."""
    if connection not in _BRIDGES:
        (database,) = connection.execute("SELECT current_database()").fetchall()[0]
        _BRIDGES[connection] = Bridge(Session(functions, connection.cursor(), database))
    bridge = _BRIDGES[connection]
    bridge.register(connection)
    connection.execute(
        join(";", [m for function in functions.values() for m in bridge.macros(function)]).text
    )
    return bridge


class Bridge:
    """One connection's UDFs. They belong to the whole database, so their names are its own."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.remote: Engine | None = None
        self.tracer: Tracer | None = None
        self.caller: int | None = None
        """The thread that bound the latest call."""
        self.kernels = Kernels(lambda: self.udf("kernel"))
        self._suffix = ""

    @cached_property
    def binder(self) -> Binder:
        from dbmine.interfaces.bridge.binding import Binder

        return Binder(self)

    @cached_property
    def jobs(self) -> Jobs:
        from dbmine.interfaces.bridge.jobs import Jobs

        return Jobs(self)

    def engine(self, connection: DuckDBPyConnection) -> DuckDBEngine:
        """An engine on the caller's connection, or on a cursor of the same database."""
        engine = DuckDBEngine(connection)
        engine.tracer, engine.kernels = self.tracer, self.kernels
        return engine

    def engine_for(self, request: dict[str, Any]) -> DuckDBEngine:
        """An engine on a new cursor, which looks for files where the request's caller does."""
        engine = self.engine(self.session.cursors.cursor())
        if folders := request.pop("_folders"):
            with suppress(Error):  # the configuration may be locked
                engine.run(sql("SET SESSION file_search_path = {folders}", folders=literal(folders)))
        return engine

    def udf(self, verb: str) -> Sql:
        return name(self._udf_name(verb))

    def register(self, connection: DuckDBPyConnection) -> None:
        """Make the UDFs, unless they are there: a rollback undoes those made in its transaction."""
        with suppress(CatalogException):
            connection.sql(sql("SELECT {probe}('')", probe=self.udf("probe")).text)
            return
        self._suffix = os.urandom(4).hex()

        def make(verb: str, run: Callable[..., Any], takes: Any, gives: str, **options: Any) -> None:
            connection.create_function(self._udf_name(verb), run, takes, gives, **options)  # type: ignore[arg-type]

        text, number = "VARCHAR", "BIGINT"
        make("probe", lambda request: self.binder.probe(request), [text], text)
        make("see", lambda option, type: self.binder.see(option, type), [text, text], text)
        make("write", lambda request: self.binder.write(request), [text], text)
        make("kernel", lambda a, b: self.kernels.run(a, b), [text, "DOUBLE[]"], "DOUBLE[]", type="arrow")
        work: dict[str, Any] = {"side_effects": True}
        make("scalar", lambda request: self.jobs.scalar(request), [text], text, **work)
        make("begin", lambda a, b, c: self.jobs.begin(a, b, c), [text, "UBIGINT", text], number, **work)
        make("differs", lambda j, a, b: self.jobs[j].differs(a, b), [number, text, text], "BOOLEAN", **work)
        make("run", lambda job: self.jobs.run(job), [number], number, **work)
        make("finish", lambda job: self.jobs.finish(job), [number], number, **work)
        work["type"] = "arrow"
        make("ship", lambda j, a, b, c: self.jobs[j[0].as_py()].ship(a, b, c), None, number, **work)
        for carrier in CARRIERS:
            make(
                carrier,
                lambda j, a, b: self.jobs.cells(j[0].as_py(), a, b),
                [number] * 3,
                f"{carrier}[]",
                **work,
            )

    def macros(self, function: Function[..., Any]) -> list[Sql]:
        parameters = parameters_of(function, self.session.functions).values()
        slots = [
            name(p.name) if p.positional and p.default is REQUIRED else sql("{p} := NULL", p=name(p.name))
            for p in parameters
        ]
        fields = [sql("{key}: {value}", key=literal(p.name), value=name(p.name)) for p in parameters]
        fields.append(sql("'_function': {function}", function=literal(function.name)))
        fields.append(sql("'_folders': current_setting('file_search_path')"))
        head = sql(
            "CREATE OR REPLACE TEMP MACRO {dm}({slots}) AS", dm=name(f"dm_{function.name}"), slots=slots
        )
        holes = {"head": head, "request": sql("to_json({ {fields} })", fields=fields)}
        macros = [sql("{head} TABLE FROM query({probe}({request}))", probe=self.udf("probe"), **holes)]
        if function.kind in ("text", "action"):
            macros.append(sql("{head} {scalar}({request})", scalar=self.udf("scalar"), **holes))
        return macros

    def _udf_name(self, verb: str) -> str:
        return f"_dm_{verb.lower().replace('[]', 's')}_{self._suffix}"
