"""CSV and its kin. DuckDB reads a regular UTF-8 file in place, and Python's `csv` reads any other."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, literal, sql
from dbmine.engines.readers.cells.columns import Cells
from dbmine.engines.readers.cells.decoding import encoding_notes, encoding_of, is_utf8, text_of
from dbmine.engines.readers.cells.dialect import SPACE, Dialect, dialect_of, lines_of, long_cells
from dbmine.engines.readers.cells.layout import HEAD, Layout, layout_of
from dbmine.engines.readers.cells.lines import cells_of_lines, wants_baskets
from dbmine.engines.readers.request import Request
from dbmine.engines.sources import ending_of, unglobbed

_HEAD_CHARACTERS = 2**18
_USUAL_DELIMITERS = {"csv": ",", "tsv": "\t", "tab": "\t", "psv": "|"}


def read(engine: Engine, path: Path, label: str, request: Request, in_place: bool) -> Cells:
    """Cells that are `in_place` have not been read yet, so DuckDB may still refuse a line."""
    options = request.options
    encoding = encoding_of(path, options.get("encoding"))
    with text_of(path, encoding, label) as file, long_cells():
        texts = _first_lines(file)
        dialect = dialect_of(texts, options, _USUAL_DELIMITERS.get(ending_of(path.name), SPACE))
        skipped = ("\n" for _ in range(options.get("skip") or 0))  # they may hold anything, even a lone quote
        lines = lines_of(
            chain(skipped, islice(chain(texts, file), options.get("skip"), None)), dialect, label
        )
        head = list(islice(lines, (options.get("skip") or 0) + min(HEAD, len(texts))))
        regular = is_utf8(encoding) and dialect.delimiter != SPACE and not dialect.padded
        if in_place and regular and not options.get("footer") and not wants_baskets(head, request):
            layout = layout_of(head, label, request)
            # DuckDB skips records, and not lines, and may take a title's quote for the start of one.
            above = [line for line in head if line.number < layout.first_line]
            if len(above) == layout.first_line - 1 and not options.get("skip"):
                return _in_place(path, dialect, layout)
        cells = cells_of_lines(engine, head, lines, label, request)
    notes = (*encoding_notes(label, encoding, options.get("encoding")), *cells.notes)
    return replace(cells, notes=notes, delimiter=dialect.delimiter)


def _first_lines(file: Iterable[str]) -> list[str]:
    texts, size = [], 0
    for text in islice(file, HEAD):
        texts.append(text)
        if (size := size + len(text)) > _HEAD_CHARACTERS and len(texts) >= 40:
            break
    return texts


def _in_place(path: Path, dialect: Dialect, layout: Layout) -> Cells:
    marks = sql(
        "delim := {delimiter}, quote := {quote}, escape := {escape}",
        delimiter=literal(dialect.delimiter),
        quote=literal(dialect.quote),
        escape=literal("\\" if dialect.backslash else dialect.quote),
    )
    rows = sql(
        "read_csv({path}, columns := { {columns} }, {marks}, skip := {skip}, header := false, "
        "auto_detect := false, strict_mode := true, hive_partitioning := false, compression := {packing})",
        path=literal(unglobbed(str(path))),
        columns=[sql("{column}: 'VARCHAR'", column=literal(column)) for column in layout.names],
        marks=marks,
        skip=layout.first_line - 1,
        packing=literal({".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower(), "none")),
    )
    return Cells(
        rows,
        dict.fromkeys(layout.names, "VARCHAR"),
        in_place=True,
        notes=layout.notes,
        delimiter=dialect.delimiter,
        has_blank_rows=True,
        unnamed=layout.unnamed,
        by_name=_by_name(marks, layout),
    )


def _by_name(marks: Sql, layout: Layout) -> Sql | None:
    if layout.header_line is None:
        return sql("{marks}, header := false, skip := {skip}", marks=marks, skip=layout.first_line - 1)
    if layout.first_line > layout.header_line + 1:
        return None
    return sql("{marks}, header := true, skip := {skip}", marks=marks, skip=layout.header_line - 1)
