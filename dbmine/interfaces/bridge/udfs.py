"""The Python functions under the `dm_*` macros. One set serves every connection to a database.

Each takes first the number of the connection's bridge. They are constants of this module because DuckDB
keeps a function in its catalog, but not alive, once the connection that made it has closed.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import duckdb

from dbmine.engines.fragments import Sql, name, sql
from dbmine.errors import Error

CARRIERS = ("DOUBLE", "BIGINT", "VARCHAR", "BIGINT[]", "VARCHAR[]")
"""The types in which a result's columns travel back, since a UDF's type is fixed when it is made."""

BRIDGES: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""Each connection's `Bridge`, by its number."""

_SHARED = "shared"
_REGISTERING = threading.Lock()
_TEXT, _NUMBER = "VARCHAR", "BIGINT"


class _Udf(NamedTuple):
    run: Callable[..., Any]
    takes: list[str] | None
    """After the bridge's number. None is any types."""
    gives: str
    side_effects: bool = True
    type: str = "native"


def _at(number: int) -> Any:
    if (bridge := BRIDGES.get(number)) is None:
        raise Error("the connection that this query was written for is closed.")
    return bridge


def _first(column: Any) -> Any:
    """An Arrow function gets a constant as a column."""
    return column[0].as_py()


_UDFS = {
    "probe": _Udf(lambda b, request: _at(b).binder.probe(request), [_TEXT], _TEXT, False),
    "see": _Udf(lambda b, option, type: _at(b).binder.see(option, type), [_TEXT, _TEXT], _TEXT, False),
    "write": _Udf(lambda b, request: _at(b).binder.write(request), [_TEXT], _TEXT, False),
    "kernel": _Udf(
        lambda b, key, rows: _at(_first(b)).kernels.run(key, rows),
        [_TEXT, "DOUBLE[]"],
        "DOUBLE[]",
        False,
        "arrow",
    ),
    "scalar": _Udf(lambda b, request: _at(b).jobs.scalar(request), [_TEXT], _TEXT),
    "begin": _Udf(
        lambda b, order, statement, zone: _at(b).jobs.begin(order, statement, zone),
        [_TEXT, "UBIGINT", _TEXT],
        _NUMBER,
    ),
    "differs": _Udf(
        lambda b, job, option, rows: _at(b).jobs[job].differs(option, rows),
        [_NUMBER, _TEXT, _TEXT],
        "BOOLEAN",
    ),
    "run": _Udf(lambda b, job: _at(b).jobs.run(job), [_NUMBER], _NUMBER),
    "finish": _Udf(lambda b, job: _at(b).jobs.finish(job), [_NUMBER], _NUMBER),
    "ship": _Udf(
        lambda b, job, option, numbers, rows: _at(_first(b)).jobs[_first(job)].ship(option, numbers, rows),
        None,
        _NUMBER,
        type="arrow",
    ),
    **{
        carrier: _Udf(
            lambda b, job, position, pages: _at(_first(b)).jobs.cells(_first(job), position, pages),
            [_NUMBER] * 3,
            f"{carrier}[]",
            type="arrow",
        )
        for carrier in CARRIERS
    },
}


def register(connection: duckdb.DuckDBPyConnection) -> str:
    """Give a connection's database the UDFs, unless it has them. Returns the suffix of their names."""
    with _REGISTERING:
        if _sees(connection, _SHARED):
            return _SHARED
        with connection.cursor() as cursor:  # outside the caller's transaction, which may be rolled back
            if not _sees(cursor, _SHARED):
                _create(cursor, _SHARED)
        if _sees(connection, _SHARED):
            return _SHARED
        _create(connection, own := os.urandom(4).hex())  # its transaction is older than the shared ones
        return own


def udf(verb: str, suffix: str) -> Sql:
    return name(_name(verb, suffix))


def _sees(connection: duckdb.DuckDBPyConnection, suffix: str) -> bool:
    try:
        connection.sql(sql("SELECT {run}(0, 0)", run=udf("run", suffix)).text)
    except duckdb.CatalogException:
        return False
    return True


def _create(connection: duckdb.DuckDBPyConnection, suffix: str) -> None:
    for verb, (run, takes, gives, side_effects, type) in _UDFS.items():
        types = takes and [_NUMBER, *takes]
        connection.create_function(  # type: ignore[call-overload]
            _name(verb, suffix), run, types, gives, side_effects=side_effects, type=type
        )


def _name(verb: str, suffix: str) -> str:
    return f"_dm_{verb.lower().replace('[]', 's')}_{suffix}"
