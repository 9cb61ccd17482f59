"""The models stored in a DuckDB database, in its schema `dbmine`."""

import datetime as dt
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import duckdb

from dbmine.engines.access import FileAccess
from dbmine.engines.duck import DuckDBEngine, faults
from dbmine.engines.fragments import Sql, cast, literal, name, sql
from dbmine.engines.interrupts import stop_if_interrupted
from dbmine.errors import Error, nearest
from dbmine.models import storage
from dbmine.models.fitted import Fitted

_ROW = "_dm_row"
_WRITING = threading.Lock()
"""DuckDB fails one of two transactions that write the same entry. Only one process can write a file."""
_parsed = lru_cache(maxsize=8)(storage.loads)


class Catalog:
    """Works on cursors of its own, so it never touches the caller's transaction."""

    def __init__(self, cursors: duckdb.DuckDBPyConnection, database: str) -> None:
        self._cursors = cursors
        self._database = database
        self._schema = name(database, "dbmine")

    def listing(self) -> list[tuple[Any, ...]]:
        """A catalog that an earlier release made has no versions, so those models are opened."""
        rows = self._select(sql("* EXCLUDE (key, document)"), sql("TRUE"))
        return [row if any(row[7:]) else (*row[:7], self._version(row[0])) for row in rows]

    def get(self, model: str, files: FileAccess) -> Fitted:
        """A stored model by its name, or else one from a JSON file."""
        if found := self._select(sql("document"), sql("key = {key}", key=_key(model))):
            return _parsed(found[0][0], f'the stored model "{model}"')
        if model.lower().endswith(".json") or _is_file(files, model):
            return read_file(files, model)
        raise self._unknown(model)

    def check_free(self, model: str, replace: bool) -> None:
        """Refuse, before any training, a name that could not be stored."""
        if not model.strip() or "\0" in model:
            raise Error("name is empty or holds a NUL. Give the model a name.")
        self._check_writable()
        if not replace and self._has(model):
            raise Error(f'a model named "{model}" is already stored. Choose another name, or set replace.')

    def put(self, model: str, fitted: Fitted, replace: bool) -> None:
        from dbmine.outputs.catalog.macros import scalar_macro, table_macro

        *facts, notes = summary(model, fitted)
        created = cast(literal(str(dt.datetime.now(dt.UTC).replace(tzinfo=None))), "TIMESTAMP")
        listed = sql("[{notes}]", notes=[*map(literal, notes)])
        values = [_key(model), *map(literal, facts), listed, created]
        version = literal(fitted.version)
        rows = sql("FROM query_table(_dm_source)")
        holes = {"schema": self._schema, "macro": name(model), "key": _key(model), "row": name(_ROW)}
        with self._transaction() as engine:
            self.check_free(model, replace)  # another thread may have taken the name meanwhile
            engine.run(engine.step("catalog/create", **holes))
            if replace:
                engine.run(engine.step("catalog/drop", **holes))
            # One text at a time: a model may hold millions of numbers, and parsing copies them many times.
            engine.run(
                engine.step("catalog/put", values=[*values, literal(storage.dumps(fitted)), version], **holes)
            )
            for table in (False, True):
                options, body = table_macro(fitted, rows) if table else scalar_macro(fitted, _ROW)
                path = "catalog/table_macro" if table else "catalog/scalar_macro"
                engine.run(engine.step(path, body=body, options=options, **holes))
                stop_if_interrupted()

    def drop(self, model: str) -> None:
        if not self._has(model):
            raise self._unknown(model)
        self._check_writable()
        with self._transaction() as engine:
            engine.run(engine.step("catalog/drop", schema=self._schema, macro=name(model), key=_key(model)))

    def _version(self, model: str) -> str | None:
        with suppress(Error):  # a damaged model is still listed, so that it can be dropped
            for (document,) in self._select(sql("document"), sql("key = {key}", key=_key(model))):
                return storage.loads(document, model).version
        return None

    def _has(self, model: str) -> bool:
        return bool(self._select(sql("name"), sql("key = {key}", key=_key(model))))

    def _unknown(self, model: str) -> Error:
        return Error(f'there is no model "{model}". {nearest(model, [row[0] for row in self.listing()])}')

    def _check_writable(self) -> None:
        with self._cursor() as engine:
            read_only, type, _ = self._state(engine)
        if type != "duckdb":
            raise Error(f"a {type} database cannot hold models. Give connect a DuckDB file as store.")
        if read_only:
            raise Error("the database is open read-only, so its models cannot change. Open it for writing.")

    def _state(self, engine: DuckDBEngine) -> tuple[Any, ...]:
        if not (found := engine.fetch(engine.step("catalog/state", database=literal(self._database)))):
            raise Error(f'the models are in the database "{self._database}", which is no longer attached.')
        return found[0]

    def _select(self, columns: Sql, where: Sql) -> list[tuple[Any, ...]]:
        with self._cursor() as engine:
            *_, exists = self._state(engine)
            query = "SELECT {columns} FROM {schema}.models WHERE {where} ORDER BY name"
            return (
                engine.fetch(sql(query, columns=columns, schema=self._schema, where=where)) if exists else []
            )

    @contextmanager
    def _cursor(self) -> Iterator[DuckDBEngine]:
        with faults(), self._cursors.cursor() as cursor:
            yield DuckDBEngine(cursor)

    @contextmanager
    def _transaction(self) -> Iterator[DuckDBEngine]:
        with _WRITING, self._cursor() as engine:
            engine.run(sql("BEGIN"))
            try:
                yield engine
                engine.run(sql("COMMIT"))
            except BaseException:
                with suppress(Error):
                    engine.run(sql("ROLLBACK"))
                raise


def summary(model: str | None, fitted: Fitted) -> tuple[Any, ...]:
    about = fitted.about
    target = about.target.name if about.target else None
    return model, about.algorithm, target, about.rows_used, about.rows_skipped, list(about.notes)


def _is_file(files: FileAccess, path: str) -> bool:
    with suppress(Error, OSError):
        return files.readable(path).is_file()
    return False


def read_file(files: FileAccess, path: str) -> Fitted:
    try:
        return storage.loads(files.readable(path).read_bytes(), path)
    except OSError as fault:
        raise Error(f"cannot read the model file {path}: {fault.strerror}.") from fault


def _key(model: str) -> Sql:
    """A name as DuckDB compares those of macros: ASCII letters without their case."""
    return literal(model.encode().lower().decode())
