"""Relations that wait for their connection, which DuckDB's own refuse to do.

A relation runs when it is read, after the call that made it has ended. So for threads to share a `Database`,
its results must take the same lock as its calls.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from threading import RLock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import duckdb


class Turns(NamedTuple):
    connection: duckdb.DuckDBPyConnection
    lock: RLock

    def taken_by(self, result: Any) -> Any:
        """Have a relation, and each that is derived from it, hold the lock while any of its methods runs."""
        if type(result) is duckdb.DuckDBPyRelation:
            with suppress(TypeError):  # the class is compiled, as it was before DuckDB 2
                result.__class__ = Relation
                _TURNS[result] = self
        return result


class Relation(duckdb.DuckDBPyRelation):
    __slots__ = ()

    def create_view(self, view_name: str, replace: bool = True) -> duckdb.DuckDBPyRelation:
        """Name the rows. The view is temporary if they are, since a file could not keep them."""
        turns = _TURNS[self]
        with turns.lock:
            try:
                return super().create_view(view_name, replace)
            except duckdb.InvalidInputException as fault:
                if "reads a Python object" not in str(fault):
                    raise
                turns.connection.register(view_name, self)
                return self

    to_view = create_view


_TURNS: WeakKeyDictionary[duckdb.DuckDBPyRelation, Turns] = WeakKeyDictionary()


def _in_turn(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def run(relation: Relation, /, *values: Any, **options: Any) -> Any:
        turns = _TURNS[relation]
        with turns.lock:
            return turns.taken_by(method(relation, *values, **options))

    return run


for _name, _member in vars(duckdb.DuckDBPyRelation).items():
    if _name not in ("__init__", *vars(Relation)) and (not _name.startswith("_") or _name.endswith("_")):
        if inspect.isfunction(_member):
            setattr(Relation, _name, _in_turn(_member))
        elif isinstance(_member, property) and _member.fget:
            setattr(Relation, _name, property(_in_turn(_member.fget)))
