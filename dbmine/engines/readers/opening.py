"""Open a file, a glob or a folder as a table."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, literal, name, sql
from dbmine.engines.readers.cells import arff, delimited, native, workbooks
from dbmine.engines.readers.cells.columns import Cells, united, with_constants
from dbmine.engines.readers.notes import column_notes
from dbmine.engines.readers.request import Request, setting
from dbmine.engines.readers.values.choice import described
from dbmine.engines.readers.values.conversion import Conversion, Converted, convert, is_blank, stored
from dbmine.engines.sources import Reference, unglobbed
from dbmine.engines.tables import Table
from dbmine.errors import Error, nearest, plural

_LARGE_BYTES = 16 * 2**20
_REMEMBERED = 64
_TOTAL = "(?i)(grand )?(totals?|sum):? *"


@dataclass(frozen=True)
class Reading:
    """All that was found out about a file."""

    cells: Cells
    columns: dict[str, Converted]
    table: Table
    """It reads the file itself, or has no rows if the cells are not in place."""


_readings: dict[str, Reading] = {}
_lock = threading.Lock()


def open_file(engine: Engine, reference: Reference, request: Request) -> Table:
    paths = find(engine, reference)
    if _format(reference, paths) == "parquet":
        is_glob = "*" in reference.text and reference.format == "parquet"  # which keeps the SQL short
        files = literal(reference.text) if is_glob or not paths else native.listed(paths)
        rows = native.parquet(engine, files)
        return Table(reference.label, rows, engine.schema(sql("FROM {rows}", rows=rows)))
    return read(engine, reference, paths, request)[1]


def read(
    engine: Engine, reference: Reference, paths: Sequence[Path], request: Request
) -> tuple[Reading, Table]:
    """SQL binds a call several times, so what a file was found to hold is kept until it changes."""
    versions = [
        (str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in paths
    ]
    key = repr((reference.text, versions, replace(request, rows="none")))
    if (reading := _readings.get(key)) and (reading.cells.in_place or request.rows == "none"):
        return reading, reading.table
    with engine.working():
        cells, conversion = _converted(engine, reference, paths, request)
        if request.options.get("footer") is None and cells.has_blank_rows:
            _refuse_totals(engine, reference.label, cells, conversion, len(paths))
        reading, loaded = _tables(engine, reference.label, cells, conversion, request)
    with _lock:
        if len(_readings) >= _REMEMBERED:
            del _readings[next(iter(_readings))]
        _readings.update({key: reading} if paths else {})
    if request.rows == "none" or (request.rows == "lazy" and cells.in_place):
        engine.drop(conversion.rows)
        return reading, reading.table
    return reading, loaded


def find(engine: Engine, reference: Reference) -> list[Path]:
    """The local files that a source names: none for a URL. A file's own name is never taken for a glob."""
    text = reference.text
    if "://" in text and not text.startswith("file://"):
        return []
    path = engine.files.readable(text)
    if path.is_dir():
        inside = engine.files.matching(f"{unglobbed(str(path))}/**")
        shown = [
            p for p in inside if not any(part[0] in "._" for part in p.relative_to(path.absolute()).parts)
        ]
        paths = [p for p in shown if Reference("file", p.name).format == "parquet" or not p.suffix]
        if not paths:
            raise Error(
                f"{text} holds no Parquet file. For others, give a glob such as {Path(text, '*.csv')}."
            )
        return paths
    if paths := [path.absolute()] if path.exists() else engine.files.matching(text):
        return paths
    beside = [found.name for found in engine.files.matching(f"{unglobbed(str(path.parent))}/*{path.suffix}")]
    hint = nearest(path.name, beside) if beside and "*" not in text else ""
    raise Error(f"there is no file {text}. {hint if hint.startswith('The nearest') else ''}".strip())


def _format(reference: Reference, paths: Sequence[Path]) -> str:
    if paths and reference.format == "parquet":
        return "parquet"
    return Reference("file", str(paths[0])).format if paths else reference.format


def _converted(
    engine: Engine, reference: Reference, paths: Sequence[Path], request: Request
) -> tuple[Cells, Conversion]:
    """DuckDB's reader refuses mixed line ends and lines of spaces. Python's reads them, or names the line.

    A refusal would abort the caller's transaction, so within one only Python's reader is used.
    """
    is_delimited = bool(paths) and _format(reference, paths) == "csv"
    if not is_delimited or not _in_transaction(engine):
        cells = _cells(engine, reference, paths, request, in_place=True)
        try:
            return cells, convert(engine, cells, request)
        except Error as fault:
            if not is_delimited or not isinstance(fault.__cause__, duckdb.InvalidInputException):
                raise
    cells = _cells(engine, reference, paths, request, in_place=False)
    return cells, convert(engine, cells, request)


def _in_transaction(engine: Engine) -> bool:
    return engine.one(sql("SELECT txid_current()")) == engine.one(sql("SELECT txid_current()"))


def _cells(
    engine: Engine, reference: Reference, paths: Sequence[Path], request: Request, in_place: bool
) -> Cells:
    format, url = _format(reference, paths), reference.text
    if not paths and format not in ("csv", "json"):
        raise Error(f"{url} cannot be read where it is. Download it first.")
    if not paths:
        return native.json(engine, literal(url)) if format == "json" else native.remote_csv(engine, url)
    by_folder: dict[str, list[Path]] = {}
    for path in paths:
        by_folder.setdefault(repr(native.partitions(path)) if format == "json" else str(path), []).append(
            path
        )
    parts = []
    for path, *others in by_folder.values():
        label = reference.label if len(paths) == 1 or others else path.name
        if format == "json":
            cells = native.json_files(engine, [path, *others], label, request)
        elif format == "csv":
            cells = delimited.read(engine, path, label, request, in_place)
        else:
            cells = (workbooks if format == "workbook" else arff).read(engine, path, label, request)
        parts.append(with_constants(cells, native.partitions(path)))
    return replace(united(parts), is_large=sum(path.stat().st_size for path in paths) > _LARGE_BYTES)


def _tables(
    engine: Engine, label: str, cells: Cells, conversion: Conversion, request: Request
) -> tuple[Reading, Table]:
    """The file as a table over its own cells, and as one over the converted rows."""
    columns, rows = conversion.columns, conversion.rows
    places = {column: stored(at) for at, column in enumerate(cells.schema)}
    filled = "SELECT 1 FROM {rows} WHERE trim(CAST({x} AS VARCHAR)) <> '' LIMIT 1"
    for column in sorted(cells.unnamed - request.known.keys(), reverse=True):
        if len(places) > 1 and not engine.fetch(sql(filled, rows=rows, x=places[column])):
            del places[column]
    columns = {column: columns[column] for column in places if column in columns}
    schema = {c: columns[c].format.type if c in columns else cells.schema[c] for c in places}
    loaded = {c: columns[c].from_stored(x) if c in columns else x for c, x in places.items()}
    lazy = {c: columns[c].from_file(name(c)) if c in columns else name(c) for c in places}
    blanks = [f"Passed over {plural(conversion.blank_rows, 'empty row')} in {label}."] * bool(
        conversion.blank_rows
    )
    plain = [c for c, found in columns.items() if not described(found.format) and not found.format.missing]
    blank = is_blank(cells) if conversion.blank_rows else None
    table = Table(
        label,
        _selected(loaded, rows, sql("blank") if conversion.blank_rows else None),
        schema,
        stable=loaded == places,
        notes=(*cells.notes, *blanks, *column_notes(columns.values(), label)),
        formats={column: found.format for column, found in columns.items() if found.care != "exact"},
        written=_selected({column: name(column) for column in plain}, cells.sql, blank) if plain else None,
        doubts={column: f"in {label}, {found.doubt}" for column, found in columns.items() if found.doubt},
    )
    if cells.in_place:
        again = _selected(lazy, cells.sql, blank)
    else:
        nothing = {column: cast(literal(None), type) for column, type in schema.items()}
        again = _selected(nothing, sql("range(0)"), None)
    return Reading(cells, columns, replace(table, sql=again, stable=False, readable=cells.in_place)), table


def _selected(values: dict[str, Sql], rows: Sql, blank: Sql | None) -> Sql:
    columns = [alias(value, column) for column, value in values.items()]
    where = sql(" WHERE NOT {blank}", blank=blank) if blank else sql("")
    return sql("(SELECT {columns} FROM {rows} AS cells{where})", columns=columns, rows=rows, where=where)


def _refuse_totals(engine: Engine, label: str, cells: Cells, conversion: Conversion, files: int) -> None:
    """A row that is called a total, and does add up a column, would be mined as a vast outlier."""
    formats = {stored(at): conversion.columns[column].format for at, column in enumerate(cells.schema)}
    first = next((value for value, format in formats.items() if format.kind == "text"), None)
    amounts = [value for value, format in formats.items() if format.kind == "number"]
    if first is None or not amounts:
        return
    if (words := formats[first].spellings) and not any(map(re.compile(_TOTAL).fullmatch, words)):
        return
    total = engine.step("readers/is_total", x=first, word=literal(_TOTAL))
    (found,) = engine.one(sql("SELECT count(*) FROM {rows} WHERE {total}", rows=conversion.rows, total=total))
    if not 0 < found <= files:
        return
    sums = balanced("OR", [engine.step("readers/adds_up", x=amount, total=total) for amount in amounts])
    if engine.one(sql("SELECT {sums} FROM {rows}", sums=sums, rows=conversion.rows))[0]:
        raise Error(
            f"the last line of {label} holds totals, which would be mined as a row. "
            f"To leave it out, give {setting('footer', 1)}, or 0 to keep it."
        )
