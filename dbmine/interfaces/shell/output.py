"""Put a result on the terminal, down a pipe or in a file."""

import csv
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dbmine.database import Database
from dbmine.errors import Error
from dbmine.files import replacing
from dbmine.interfaces.shell import overwriting
from dbmine.progress import shown

if TYPE_CHECKING:
    from dbmine.engines.duck import DuckDBEngine
    from dbmine.engines.fragments import Sql

_FORMATS = {
    "csv": "FORMAT csv",
    "tsv": "FORMAT csv, DELIMITER '\t'",
    "parquet": "FORMAT parquet",
    "json": "FORMAT json, ARRAY true",
    "jsonl": "FORMAT json",
    "ndjson": "FORMAT json",
    "xlsx": "",
}


def check(path: str | None, inputs: Sequence[object], tabular: bool) -> None:
    """Refuse, before any work, a file that could not be written or that is being read."""
    if path is None:
        return
    if tabular:
        _ending(path)
    folder = Path(path).expanduser().parent
    if not folder.is_dir():
        raise Error(f"cannot write {path}: there is no folder {folder}.")
    overwriting.refuse_named(path, inputs)


def is_text(path: str | None) -> bool:
    """Whether a table that goes here loses its types."""
    return path is None or bool(re.search(r"\.[ct]sv(\.gz|\.zst)?$", path.lower()))


def deliver(database: Database, result: Any, path: str | None, raw: bool, function: str | None) -> None:
    """Only a terminal gets a shortened table. A pipe gets every row, as CSV.

    The progress of making the rows is shown under the name of a `function`.
    """
    import duckdb

    from dbmine.engines.duck import DuckDBEngine, faults

    engine = DuckDBEngine(database.connection)
    with faults(), engine.scope():
        if not isinstance(result, duckdb.DuckDBPyRelation):  # it is still in a remote engine
            result = database.connection.from_arrow(result.to_arrow_reader())
        if path is not None:
            with shown(function), replacing(engine.files.writable(path)) as draft:
                notes = _write(engine, engine.register(result), draft, path, raw)
                overwriting.refuse_opened(database, path)
            for note in notes:
                print(f"Note: {note}", file=sys.stderr)
        elif sys.stdout.isatty():
            with shown(function), redirect_stdout(io.StringIO()) as table:
                result.show(max_width=shutil.get_terminal_size().columns, max_rows=60)
            print(table.getvalue(), end="")
        else:
            _pipe(engine, engine.register(result), function)


def _write(engine: "DuckDBEngine", rows: "Sql", draft: Path, path: str, raw: bool) -> list[str]:
    from dbmine.engines.fragments import sql
    from dbmine.interfaces.shell.spreadsheets import without_formulas, write_workbook

    notes: list[str] = []
    if (ending := _ending(path)) == "xlsx":
        write_workbook(engine, rows, draft)
    elif is_text(path) and not raw:
        with without_formulas(engine, rows, notes) as query:
            _copy(engine, query, draft, ending)
    else:
        _copy(engine, sql("FROM {rows}", rows=rows), draft, ending)
    return notes


def _pipe(engine: "DuckDBEngine", rows: "Sql", function: str | None) -> None:
    from dbmine.engines.fragments import sql

    if not engine.one(sql("SELECT current_setting('enable_external_access')"))[0]:  # so COPY is refused
        result = engine.connection.execute(sql("SELECT COLUMNS(*)::VARCHAR FROM {rows}", rows=rows).text)
        lines = csv.writer(sys.stdout, lineterminator="\n")
        lines.writerow(column for column, *_ in result.description)
        lines.writerows(iter(result.fetchone, None))
        return
    with tempfile.TemporaryDirectory() as folder:
        with shown(function):
            _copy(engine, sql("FROM {rows}", rows=rows), Path(folder, "result.csv"), "csv")
        sys.stdout.flush()
        with open(Path(folder, "result.csv"), "rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)


def _copy(engine: "DuckDBEngine", query: "Sql", path: Path, ending: str) -> None:
    from dbmine.engines.fragments import Sql, literal, sql

    statement = "COPY ({query}) TO {path} ({options}, USE_TMP_FILE false)"
    engine.run(sql(statement, query=query, path=literal(str(path)), options=Sql(_FORMATS[ending])))


def _ending(path: str) -> str:
    ending = re.search(r"\.(\w+?)(\.gz|\.zst)?$", path.lower())
    if not ending or ending[1] not in _FORMATS or (ending[1] == "xlsx" and ending[2]):
        raise Error(f"the ending of {path} names no format. Use one of: .{', .'.join(_FORMATS)}.")
    return ending[1]
