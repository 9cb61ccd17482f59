"""The files whose columns DuckDB finds for itself: Parquet, JSON, and whatever is behind a URL."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, literal, name, sql
from dbmine.engines.readers.cells.columns import Cells
from dbmine.engines.readers.cells.decoding import encoding_notes, encoding_of, text_of
from dbmine.engines.readers.request import Request
from dbmine.engines.sources import unglobbed
from dbmine.engines.tables import Schema

_FROM_STRINGS = ("VARCHAR", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "UUID")


def parquet(engine: Engine, paths: Sql) -> Sql:
    """Folders such as year=2026 add a column, unless the files have their own."""
    plain = sql("read_parquet({paths}, union_by_name := true, hive_partitioning := false)", paths=paths)
    parted = sql("read_parquet({paths}, union_by_name := true)", paths=paths)
    if "=" not in paths.text and "*" not in paths.text:
        return plain
    own = {column.lower() for column in _schema(engine, plain)}
    (file,) = engine.one(sql("SELECT min(file) FROM glob({paths})", paths=paths))
    keys = partitions(Path(file))
    if not own & {key.lower() for key in keys}:
        return parted
    others = [
        sql(
            "url_decode(regexp_extract(filename, {key}, 1)) AS {column}",
            key=literal(rf"[/\\]\Q{key}\E=([^/\\]*)"),
            column=name(key),
        )
        for key in keys
        if key.lower() not in own
    ]
    return sql("(SELECT *, {others} FROM {plain})", others=others, plain=plain) if others else plain


def partitions(path: Path) -> dict[str, str | None]:
    from urllib.parse import unquote

    pairs = [part.split("=") for part in path.parent.parts if part.count("=") == 1 and part[0] != "="]
    return {key: None if x in ("NULL", "__HIVE_DEFAULT_PARTITION__") else unquote(x) for key, x in pairs}


def json_files(engine: Engine, paths: Sequence[Path], label: str, request: Request) -> Cells:
    """DuckDB reads only UTF-8 without a byte-order mark, so any other file is first written again as that."""
    given = request.options.get("encoding")
    encodings = [encoding_of(path, given) for path in paths]
    if set(encodings) == {"utf-8"}:
        return json(engine, listed(paths))
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{at}.json") for at in range(len(paths))]
        for path, encoding, copy in zip(paths, encodings, copies, strict=True):
            with text_of(path, encoding, label) as text, copy.open("w", encoding="utf-8") as written:
                shutil.copyfileobj(text, written)
        cells = json(engine, listed(copies))
        rows = engine.materialise(sql("FROM {rows}", rows=cells.sql))
    return Cells(rows, cells.schema, False, encoding_notes(label, encodings[0], given))


def json(engine: Engine, paths: Sql) -> Cells:
    """Numbers, booleans and lists have their types. Strings, and columns that mix them in, are cells."""
    options = sql("hive_partitioning := false")
    every_line = sql("sample_size := -1, maximum_sample_files := -1, map_inference_threshold := -1")
    guessed = sql("read_json({paths}, {every_line}, {x})", paths=paths, every_line=every_line, x=options)
    found = _schema(engine, guessed)
    schema = {
        column: "VARCHAR" if type in (*_FROM_STRINGS, "JSON", '"NULL"') else type
        for column, type in found.items()
    }
    columns = [
        sql("{column}: {type}", column=literal(column), type=literal(type)) for column, type in schema.items()
    ]
    rows = sql("read_json({paths}, columns := { {columns} }, {x})", paths=paths, columns=columns, x=options)
    return Cells(rows, schema, True)


def remote_csv(engine: Engine, url: str) -> Cells:
    rows = sql(
        "read_csv({url}, header := true, all_varchar := true, union_by_name := true)", url=literal(url)
    )
    return Cells(rows, _schema(engine, rows), True, delimiter=",")


def listed(paths: Sequence[Path]) -> Sql:
    return sql("[{paths}]", paths=[literal(unglobbed(str(path))) for path in paths])


def _schema(engine: Engine, rows: Sql) -> Schema:
    return engine.schema(sql("FROM {rows}", rows=rows))
