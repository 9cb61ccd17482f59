"""Results for a spreadsheet, in which text must stay text."""

import datetime as dt
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from dbmine.engines.base import scratch_name
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import Sql, alias, cast, literal, name, sql
from dbmine.errors import Error, plural

_FORMULA = r"^\s*[-=+@].|^[\t\r]"
_NUMBER = r"\s*[-+][$€£]?[0-9.,\s]+([eE][-+]?[0-9]+)?\s*[%$€£]?"
_KEPT_BY_EXCEL = r"U?\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL\([^)]*\)|BOOLEAN|DATE|TIME|TIMESTAMP(_M?S)?"
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_DATE_FORMATS = {dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss"}


@contextmanager
def without_formulas(engine: DuckDBEngine, rows: Sql, notes: list[str]) -> Iterator[Sql]:
    """A query in which an apostrophe comes before any text that a spreadsheet would run as a formula."""
    counter, cells, changed = scratch_name(), [], 0
    for column, type in engine.schema(sql("FROM {rows}", rows=rows)).items():
        cell = name(column)
        if type == "VARCHAR" or type.startswith("ENUM"):
            holes = {"formula": literal(_FORMULA), "number": literal(_NUMBER), "counter": literal(counter)}
            cell = engine.step("results/no_formula", text=cast(cell, "VARCHAR"), **holes)
        risky = bool(re.search(_FORMULA, column)) and not re.fullmatch(_NUMBER, column)
        cells.append(alias(cell, "'" * risky + column))
        changed += risky
    engine.run(sql("CREATE TEMP SEQUENCE {counter}", counter=name(counter)))
    try:
        yield sql("SELECT {cells} FROM {rows}", cells=cells, rows=rows)
        changed += engine.one(sql("SELECT nextval({counter}) - 1", counter=literal(counter)))[0]
    finally:
        engine.run(sql("DROP SEQUENCE {counter}", counter=name(counter)))
    if changed:
        notes.append(
            f"{plural(changed, 'cell')} would be run as a formula by a spreadsheet, and so got an "
            "apostrophe in front. To keep the text as it is, give --raw."
        )


def write_workbook(engine: DuckDBEngine, rows: Sql, path: Path) -> None:
    """One sheet, written a row at a time. What Excel has no type for is text."""
    import xlsxwriter

    schema = engine.schema(sql("FROM {rows}", rows=rows))
    cells = [
        name(c) if re.fullmatch(_KEPT_BY_EXCEL, t) else cast(name(c), "VARCHAR") for c, t in schema.items()
    ]
    result = engine.connection.execute(sql("SELECT {cells} FROM {rows}", cells=cells, rows=rows).text)
    with (
        path.open("wb") as file,
        xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book,
    ):
        sheet = book.add_worksheet()
        styles = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for at, (column, type) in enumerate(schema.items()):
            sheet.set_column(at, at, min(max(len(column) + 2, 20 if "TIMESTAMP" in type else 12), 40))
            _write_cell(sheet, 0, at, column, styles)
        for number, row in enumerate(iter(result.fetchone, None), 1):
            if number > _MOST_ROWS or len(row) > _MOST_COLUMNS:
                limits = f"{_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns"
                raise Error(f"a sheet holds at most {limits}. Write to .csv or .parquet.")
            for at, value in enumerate(row):
                _write_cell(sheet, number, at, value, styles)


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> None:
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif _is_kept_as_a_number(value):
        sheet.write_number(row, column, value)
    elif type(value) in styles and getattr(value, "year", 1901) > 1900:
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif len(text := str(value)) > _MOST_CHARACTERS:
        raise Error(
            f"a sheet's cell holds at most {_MOST_CHARACTERS:,} characters. Write to .csv or .parquet."
        )
    else:
        sheet.write_string(row, column, text)


def _is_kept_as_a_number(value: object) -> bool:
    """Excel keeps 15 digits, so a longer key would be changed."""
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and len(str(abs(value)).replace(".", "").strip("0")) <= 15
