"""A file as the source of an exported query, which DuckDB must read alone, perhaps after it changes."""

from collections.abc import Collection, Mapping

from dbmine.engines.base import Engine
from dbmine.engines.formats import VERBATIM, Format
from dbmine.engines.fragments import Sql, alias, literal, name, sql
from dbmine.engines.readers import opening
from dbmine.engines.readers.request import Request
from dbmine.engines.readers.values.categories import Categories
from dbmine.engines.readers.values.choice import described
from dbmine.engines.readers.values.conversion import Converted
from dbmine.engines.readers.values.markers import AMONG_TEXT
from dbmine.engines.sources import Reference, unglobbed
from dbmine.errors import Error


def exported(engine: Engine, reference: Reference, request: Request, inputs: Collection[str]) -> Sql:
    """Columns are found by name. Those that DuckDB would misread are taken as text, and converted."""
    path = literal(
        unglobbed(reference.text) if engine.files.readable(reference.text).is_file() else reference.text
    )
    if reference.format == "parquet":
        folder = engine.files.readable(reference.text).is_dir()
        files = literal(f"{reference.text.rstrip('/')}/**/*.parquet") if folder else path
        return sql("read_parquet({files}, union_by_name := true)", files=files)
    paths = (
        opening.find(engine, reference)
        if engine.files.matching(unglobbed(reference.text)) or engine.files.matching(reference.text)
        else []
    )
    if reference.format == "json" and not paths:
        return sql("read_json({path}, sample_size := -1, union_by_name := true)", path=path)
    if reference.format == "csv" and not paths:
        return _by_name(
            path, sql("header := true"), _expected({column: request.known[column] for column in inputs})
        )
    reading = opening.read(engine, reference, paths, request)[0] if paths else None
    if reading and reading.cells.in_place and reference.format == "json":
        return reading.table.sql
    if not reading or not reading.cells.in_place or not reading.cells.by_name:
        raise Error(
            f"DuckDB alone cannot read {reference.text} as dbmine does. Score it with predict, "
            "or load it into a table, and give that as source."
        )
    return _by_name(path, reading.cells.by_name, list(reading.columns.values()))


def _expected(formats: Mapping[str, Format]) -> list[Converted]:
    """For a file that is not there yet."""
    columns = []
    for column, format in formats.items():
        markers = ["", *(marker for marker in AMONG_TEXT if marker not in format.spellings), *format.missing]
        tidies = format.kind == "text" and format != VERBATIM
        text = Categories(format, True, dict.fromkeys(markers)) if tidies else None
        columns.append(Converted(column, format, text, "plain" if not described(format) else "full"))
    return columns


def _by_name(path: Sql, options: Sql, columns: list[Converted]) -> Sql:
    texts = [column for column in columns if not _is_left_to_duckdb(column)]
    types = [sql("{column}: 'VARCHAR'", column=literal(column.name)) for column in texts]
    rows = sql(
        "read_csv({path}, {options}, sample_size := -1, union_by_name := true{types})",
        path=path,
        options=options,
        types=sql(", types := { {types} }", types=types) if types else sql(""),
    )
    values = {column.name: column.from_file(name(column.name)) for column in texts}
    changed = [alias(value, column) for column, value in values.items() if value != name(column)]
    return sql("(SELECT * REPLACE ({changed}) FROM {rows})", changed=changed, rows=rows) if changed else rows


def _is_left_to_duckdb(column: Converted) -> bool:
    format = column.format
    unusual = column.care == "full" or format.convention == "any" or column.missing or format.missing
    return format.kind != "text" and not unusual
