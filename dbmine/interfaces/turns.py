"""Relations that wait for their connection, which DuckDB's own refuse to do.

A relation runs when it is read, after the call that made it has ended. So for threads to share a `Database`,
its results must take the same lock as its calls.
"""

import re
from collections.abc import Callable
from functools import partial
from threading import RLock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import duckdb
from duckdb import DuckDBPyRelation

from dbmine.engines.duck import SIGNATURE, plain_message
from dbmine.engines.fragments import name, sql
from dbmine.engines.interrupts import relayed
from dbmine.errors import Error
from dbmine.interfaces.hooks import hook
from dbmine.progress import shown

_READING = (
    "__len__",
    "__str__",
    "__repr__",
    "__getattr__",
    "__getitem__",
    "__contains__",
    "__arrow_c_stream__",
)
_PASSING = re.compile(r"\b(_dm_[0-9a-f]{12}\b|__duckdb_source_|(arrow|pandas)_scan\()")
"""How a relation's query names scratch, or a Python object."""


_LAZY_CALL = re.compile(r"\bdm_(predict|explain)\W*\(", re.I)


def lazy_function(query: object) -> str | None:
    """The `dm_*` function, if any, whose work is done by a query itself."""
    call = _LAZY_CALL.search(query) if isinstance(query, str) else None
    return call[1].lower() if call else None


class CallError(Error, duckdb.InvalidInputException):
    """A `dm_*` call failed as its result was read."""


class Turns(NamedTuple):
    connection: duckdb.DuckDBPyConnection
    lock: RLock
    function: str | None = None
    """Whose work is done as the relation is read, so that its progress shows then."""

    def doing(self, function: str | None) -> "Turns":
        """At a prompt or in a notebook, DuckDB draws a bar of its own."""
        return self._replace(function=None if getattr(duckdb, "__interactive__", False) else function)

    def taken_by(self, result: Any) -> Any:
        """Have a relation, and each that is derived from it, hold the lock while any of its methods runs."""
        if isinstance(result, DuckDBPyRelation):
            _TURNS[result] = self
        return result

    def run(self, method: Callable[..., Any], /, *values: Any, **options: Any) -> Any:
        prints = getattr(method, "__name__", "") == "show"
        with self.lock, shown(None if prints else self.function):
            try:
                return self.taken_by(relayed(self.connection.interrupt, partial(method, *values, **options)))
            except duckdb.InvalidInputException as fault:
                if str(fault).startswith(f"Invalid Input Error: {SIGNATURE}"):
                    raise CallError(plain_message(fault)) from None
                raise

    def create_view(self, method: Any, /, view_name: str, replace: bool = True) -> Any:
        """Name the rows. The view is temporary if they are, since a file could not keep them."""
        relation = method.__self__
        with self.lock:
            if not _PASSING.search(relation.sql_query()):
                return self.run(method, view_name, replace)
            view = name("temp", "main", view_name)
            if not replace:  # fails as DuckDB would, if the name is taken
                self.connection.execute(sql("CREATE TEMP VIEW {view} AS SELECT 1", view=view).text)
            self.connection.execute(sql("DROP VIEW IF EXISTS {view}", view=view).text)
            self.connection.register(view_name, relation)
            return relation


_TURNS: WeakKeyDictionary[DuckDBPyRelation, Turns] = WeakKeyDictionary()

for _name, _member in list(vars(DuckDBPyRelation).items()):
    if (_name in _READING or not _name.startswith("_")) and hasattr(_member, "__get__"):
        hook(DuckDBPyRelation, _name, _TURNS, Turns.create_view if _name.endswith("_view") else Turns.run)
