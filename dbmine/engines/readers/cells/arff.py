"""Weka's ARFF, through liac-arff."""

import re
from itertools import count
from pathlib import Path

from dbmine.engines.base import Engine
from dbmine.engines.readers.cells.columns import Cells, uploaded
from dbmine.engines.readers.cells.decoding import encoding_notes, encoding_of, text_of
from dbmine.engines.readers.request import Request
from dbmine.errors import Error

_DATE = re.compile(r"""(?i)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""")
_INTEGER = re.compile(r"(?i)^(\s*@attribute\s.*\s)integer\s*$")


def read(engine: Engine, path: Path, label: str, request: Request) -> Cells:
    import arff

    given = request.options.get("encoding")
    encoding = encoding_of(path, given)
    with text_of(path, encoding, label) as file:
        numbers = count(1)
        try:
            lines = (_redeclared(line) for line, _ in zip(file, numbers, strict=False))
            document = arff.load(lines, return_type=arff.DENSE_GEN)
            kinds = dict(document["attributes"])
            schema = {c: "DOUBLE" if kind in ("NUMERIC", "REAL") else "VARCHAR" for c, kind in kinds.items()}
            rows = uploaded(engine, schema, document["data"])
        except (arff.ArffException, ValueError) as fault:
            fault.line = next(numbers) - 1  # type: ignore[union-attr]
            raise Error(f"{label} cannot be read as ARFF: {fault}") from fault
    labels = frozenset(column for column, type in schema.items() if type == "VARCHAR")
    return Cells(rows, schema, False, encoding_notes(label, encoding, given), labels=labels)


def _redeclared(line: str) -> str:
    """The library knows no dates, and would cut the fraction off an "integer", to Weka any number."""
    return _INTEGER.sub(r"\1numeric", _DATE.sub(r"\1string", line))
