"""Excel and OpenDocument workbooks, through calamine."""

import datetime as dt
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from dbmine.engines.base import Engine
from dbmine.engines.readers.cells.columns import Cells
from dbmine.engines.readers.cells.layout import HEAD, Line
from dbmine.engines.readers.cells.lines import cells_of_lines
from dbmine.engines.readers.request import Request, setting
from dbmine.errors import Error, nearest, quoted


def read(engine: Engine, path: Path, label: str, request: Request) -> Cells:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            shown = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            wanted = request.options.get("sheet")
            sheet = _first_table(book, shown) if wanted is None else _named(book, wanted, label)
    except (calamine.CalamineError, OSError) as fault:
        raise Error(f"{label} cannot be read as a workbook: {fault}") from fault
    # Rows come from the sheet's top, and columns from the first that has a value.
    rows = sheet.iter_rows() if sheet.height else ()
    lines = (Line(number, [*map(_text, row)]) for number, row in enumerate(rows, 1))
    head = list(islice(lines, HEAD + (request.options.get("skip") or 0)))
    cells = cells_of_lines(engine, head, lines, label, request)
    if wanted is None and (others := [name for name in shown if name != sheet.name]):
        note = (
            f'Sheet "{sheet.name}" of {label} is read, and not {quoted(others)}. '
            f"To choose, give {setting('sheet', others[0])}."
        )
        return replace(cells, notes=(note, *cells.notes))
    return cells


def _first_table(book: Any, names: list[str]) -> Any:
    """A sheet of a few notes may come before the data."""
    first = None
    for sheet in map(book.get_sheet_by_name, names or book.sheet_names):
        if sheet.width > 1 and sheet.height > 5:
            return sheet
        first = sheet if first is None or sheet.width * sheet.height > first.width * first.height else first
    return first


def _named(book: Any, wanted: str | int, label: str) -> Any:
    names = book.sheet_names
    found = [name for name in names if name.strip().lower() == str(wanted).strip().lower()]
    if not found and isinstance(wanted, int) and 1 <= wanted <= len(names):
        found = [names[wanted - 1]]
    if not found:
        raise Error(f'{label} has no sheet "{wanted}". {nearest(str(wanted), names)}')
    return book.get_sheet_by_name(found[0])


def _text(value: object) -> str:
    """A cell as a clean CSV file would have it. A workbook holds every number as a double."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, float) and len(repr(value).partition(".")[2]) == 3:
        return f"{value!r}0"  # no thousands can be read into 1.2340
    return repr(value.total_seconds()) if isinstance(value, dt.timedelta) else str(value)
