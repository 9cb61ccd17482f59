"""The `dm_*` SQL functions: temporary macros over a few Python UDFs.

DuckDB's Python functions are scalar, and may not use the connection that called them. So a macro has
Python write a query while DuckDB binds (`binding.py`), and that query does the work when it executes, on
a cursor of its own (`jobs.py`). EXPLAIN, DESCRIBE and PREPARE only bind, so they train nothing.
"""

from __future__ import annotations

import weakref
from functools import cached_property
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from dbmine.declare import REQUIRED, Function
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import Sql, join, literal, name, sql, step
from dbmine.interfaces.bridge import udfs
from dbmine.interfaces.bridge.context import Context
from dbmine.interfaces.session import Functions, Session, parameters_of
from dbmine.outputs.catalog.homes import default_home

if TYPE_CHECKING:
    from dbmine.interfaces.bridge.binding import Binder
    from dbmine.interfaces.bridge.jobs import Jobs

_BRIDGES: weakref.WeakKeyDictionary[DuckDBPyConnection, Bridge] = weakref.WeakKeyDictionary()


def install(connection: DuckDBPyConnection, functions: Functions) -> Bridge:
    """Give a connection the `dm_*` functions. A second time changes nothing."""
    if connection not in _BRIDGES:
        home = default_home(DuckDBEngine(connection))
        cursors = connection.cursor()
        weakref.finalize(connection, cursors.close).atexit = False  # or it would hold the file open
        _BRIDGES[connection] = Bridge(Session(functions, cursors, home))
    bridge = _BRIDGES[connection]
    udfs.BRIDGES[bridge.number] = bridge
    with bridge.lock:
        bridge.suffix = udfs.register(connection)
        macros = [macro for function in functions.values() for macro in bridge.macros(function)]
        connection.execute(join(";", [step("bridge/caller", "duckdb"), *macros]).text)
    return bridge


class Bridge(Context):
    """A connection's context, with what its UDFs call. That is imported at the first `dm_*` call."""

    @cached_property
    def binder(self) -> Binder:
        from dbmine.interfaces.bridge.binding import Binder

        return Binder(self)

    @cached_property
    def jobs(self) -> Jobs:
        from dbmine.interfaces.bridge.jobs import Jobs

        return Jobs(self)

    def macros(self, function: Function[..., Any]) -> list[Sql]:
        parameters = parameters_of(function, self.session.functions).values()
        slots = [
            name(p.name) if p.positional and p.default is REQUIRED else sql("{p} := NULL", p=name(p.name))
            for p in parameters
        ]
        fields = [sql("{key}: {value}", key=literal(p.name), value=name(p.name)) for p in parameters]
        fields.append(sql("'_function': {function}", function=literal(function.name)))
        fields.append(sql("'_settings': _dm_settings()"))
        if function.kind in ("trainer", "action"):
            fields.append(sql("'_in_view': _dm_in_view()"))
        head = sql(
            "CREATE OR REPLACE TEMP MACRO {dm}({slots}) AS", dm=name(f"dm_{function.name}"), slots=slots
        )
        holes = {
            "head": head,
            "request": sql("{bridge}, to_json({ {fields} })", bridge=self.number, fields=fields),
        }
        macros = [sql("{head} TABLE FROM query({probe}({request}))", probe=self.udf("probe"), **holes)]
        if function.kind in ("text", "action"):
            macros.append(sql("{head} {scalar}({request})", scalar=self.udf("scalar"), **holes))
        return macros
