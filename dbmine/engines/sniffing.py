"""Catch the text files that DuckDB's reader gets wrong without a word.

It takes a spreadsheet's title for the header, and its totals for a row. And it guesses types from the first
lines, and then rounds a later 0.4 in a column of whole numbers, or cuts the time off a later date.
"""

import os
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeAlias

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, balanced, literal, name, sql
from dbmine.engines.sheets import refuse_totals, title_lines
from dbmine.engines.sources import Reference, duckdb_from, skipping
from dbmine.engines.tables import Schema

_SAMPLED_BYTES = 40_000  # DuckDB samples 20,480 lines, and a line with a value has at least two bytes
_REMEMBERED = 64
_MISFITS = {**dict.fromkeys(["BIGINT", "UBIGINT", "HUGEINT"], "[^-+0-9 ]"), "DATE": ":"}
_Versions: TypeAlias = tuple[tuple[str, int, int], ...]


class Reading(NamedTuple):
    sql: Sql
    """The source as it follows FROM."""
    notes: tuple[str, ...] = ()


_readings: dict[tuple[str, _Versions], Reading] = {}


def rightly_read(engine: Engine, reference: Reference) -> Reading:
    """A file is looked into again only when it has changed."""
    if reference.kind != "file" or reference.format == "parquet":
        return Reading(duckdb_from(reference))
    files = _versions(engine, reference.text)
    if (reading := _readings.get((reference.text, files))) is None:
        reading = _reading(engine, reference, files)
        if len(_readings) >= _REMEMBERED:
            _readings.clear()
        if files:
            _readings[reference.text, files] = reading
    return reading


def _reading(engine: Engine, reference: Reference, files: _Versions) -> Reading:
    """Guessing types from every line is slow, so only a file that needs it does."""

    @cache
    def guessed(skip: int) -> Schema:
        return engine.schema(sql("FROM {file}", file=duckdb_from(reference, skip=skip)))

    is_csv = reference.format == "csv"
    skip = title_lines(engine, reference, guessed, one_file=len(files) == 1) if is_csv else 0
    sampled = len(files) < 2 and sum(size for _, size, _ in files) < _SAMPLED_BYTES and not _packed(reference)
    reading = duckdb_from(
        reference, not sampled and _has_misfits(engine, reference, guessed(skip), skip), skip
    )
    for path, _, _ in files if is_csv and not _packed(reference) else ():
        refuse_totals(engine, path, duckdb_from(replace(reference, text=path), every_line=True, skip=skip))
    return Reading(
        reading, (f"The header of {reference.text} is taken to be line {skip + 1}.",) if skip else ()
    )


def _packed(reference: Reference) -> bool:
    return reference.text.lower().endswith((".gz", ".zst"))


def _versions(engine: Engine, pattern: str) -> _Versions:
    """The local files that a path or glob names, each with its size and the time of its last change."""
    paths = filter(os.path.isfile, map(str, engine.files.matching(pattern)))
    return tuple((path, os.path.getsize(path), os.stat(path).st_mtime_ns) for path in paths)


def _has_misfits(engine: Engine, reference: Reference, guessed: Schema, skip: int) -> bool:
    lossy = {column: _MISFITS[type] for column, type in guessed.items() if type in _MISFITS}
    if not lossy:
        return False
    path = literal(reference.text)
    if reference.format == "json":
        texts = [sql("{column} := 'VARCHAR'", column=name(column)) for column in lossy]
        lines = sql("read_json({path}, columns := struct_pack({texts}))", path=path, texts=texts)
    else:
        lines = sql(
            "read_csv({path}, header := true, all_varchar := true{skip})", path=path, skip=skipping(skip)
        )
    tests = [
        sql("regexp_matches(CAST({x} AS VARCHAR), {misfit})", x=name(column), misfit=literal(misfit))
        for column, misfit in lossy.items()
    ]
    query = sql("SELECT 1 FROM {lines} WHERE {misfit} LIMIT 1", lines=lines, misfit=balanced("OR", tests))
    return bool(engine.fetch(query))
