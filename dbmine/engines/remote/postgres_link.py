"""A connection to PostgreSQL: its settings, its errors, and its values as Arrow."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

import psycopg
import pyarrow as pa
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from dbmine.engines.fragments import literal, name, step
from dbmine.engines.sources import Reference
from dbmine.errors import Error

_DEFAULTS = {
    "application_name": "dbmine",
    "connect_timeout": 20,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
}
_SETTINGS = """
SET standard_conforming_strings = on; SET extra_float_digits = 3; SET DateStyle = ISO;
SET IntervalStyle = postgres; SET bytea_output = hex; SET array_nulls = on;
-- Compiling a long CASE takes far longer than running it.
SET jit = off;
-- The default makes every large count sort on disk. A value that someone chose stands.
SELECT set_config(name, '64MB', false) FROM pg_settings WHERE name = 'work_mem' AND source = 'default'
"""
# Any other type is read as text, which DuckDB casts. Python's own types could not hold "infinity".
_READ_BY_PSYCOPG = ("bool", "int2", "int4", "int8", "float4", "float8", "bytea")


class Link:
    """The connection is dbmine's own, and commits each statement. No message holds the password."""

    def __init__(self, url: str) -> None:
        self._options = _parsed(url)
        self.connection = self._connect()
        self.results: WeakSet[Any] = WeakSet()
        """Each `PostgresResult` that can still be read."""

    def revive(self) -> None:
        """Replace a connection that was lost."""
        if self.connection.broken:
            self.connection = self._connect()

    def run(self, statement: str) -> psycopg.Cursor:
        """On Ctrl-C, psycopg cancels the statement on the server."""
        with self.faults():
            return self.connection.execute(statement.encode())

    def find(self, table: str) -> tuple[str, bool] | None:
        """A table's full name, and whether its rows are stored. It is tried as spelt, and then as folded."""
        for spelt in (name(*Reference("table", table).parts).text, folded(table)):
            if found := self.run(step("engines/find_table", "postgres", name=literal(spelt)).text).fetchone():
                return found[0], found[1]
        return None

    def describe(self, query: str) -> psycopg.pq.abc.PGresult:
        """Check that a text is one statement, and find its columns without running it."""
        with self.faults(), self.connection.lock:
            server = self.connection.pgconn
            prepared = server.prepare(b"", query.encode())
            if prepared.status == psycopg.pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(prepared)
            return server.describe_prepared(b"")

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as fault:
            if self.connection.broken:
                raise Error(
                    f"the connection to PostgreSQL was lost ({self._message(fault)}). "
                    "The server discards its temporary tables. Call again to reconnect."
                ) from None
            raise Error(f"PostgreSQL: {self._message(fault)}") from fault

    def _connect(self) -> psycopg.Connection:
        options = {**_DEFAULTS, **self._options, "client_encoding": "UTF8"}
        try:
            connection = psycopg.connect(**options, autocommit=True, prepare_threshold=None)
            connection.execute(_SETTINGS)
        except psycopg.Error as fault:
            raise Error(f"cannot connect to PostgreSQL: {self._message(fault)}") from None
        # Let the server notice in mid-query that the client is gone. Not every version or platform can.
        with suppress(psycopg.Error):
            connection.execute("SET client_connection_check_interval = '2s'")
        for type in connection.adapters.types:
            if type.name not in _READ_BY_PSYCOPG:
                connection.adapters.register_loader(type.oid, TextLoader)
        return connection

    def _message(self, fault: psycopg.Error) -> str:
        text = fault.diag.message_primary or str(fault).strip().split("\n")[0]
        for key in ("password", "sslpassword"):
            if secret := self._options.get(key):
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text


def folded(table: str) -> str:
    """A table's name as FROM would read it, quoted: letters outside double quotes are in lower case."""
    lowered = re.sub(r'("[^"]*")|[A-Z]', lambda found: found[1] or found[0].lower(), table)
    return name(*Reference("table", lowered).parts).text


def as_arrow(rows: Sequence[tuple[Any, ...]], types: Sequence[str]) -> pa.Table:
    """A type that DuckDB lacks comes as the bytes of its text."""
    columns = list(zip(*rows, strict=True)) or [()] * len(types)
    arrays = [
        pa.array(cells, pa.binary() if type == "BLOB" else None)
        for cells, type in zip(columns, types, strict=True)
    ]
    return pa.table(arrays, names=[str(at) for at in range(len(arrays))])


def _parsed(url: str) -> dict[str, Any]:
    """libpq would quote a malformed URL, or take part of a password with a bare @ or / for the host."""
    if not url.startswith("postgresql://"):
        with suppress(psycopg.Error):
            return dict(conninfo_to_dict(url))
        raise Error(
            "the PostgreSQL keywords are malformed. Write host=... dbname=... user=... password=..., "
            "and put single quotes around a value that has a space."
        )
    with suppress(psycopg.Error, ValueError):
        options: dict[str, Any] = conninfo_to_dict(url)
        after_login = re.sub(r"^postgresql://([^@/]*@)?", "", url)
        if "@" not in after_login.split("?")[0] and re.fullmatch(r"[\d,]*", options.get("port", "")):
            return options
    raise Error(
        "the PostgreSQL URL is malformed. Write postgresql://user:password@host:port/database, "
        "and percent-encode any @, / or % in the password."
    )
