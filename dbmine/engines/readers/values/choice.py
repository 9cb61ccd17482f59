"""Choose each column's format from the cells seen so far, and settle rival readings where the file allows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from dbmine.engines.formats import VERBATIM, Format
from dbmine.engines.fragments import Sql, literal, sql, type_name
from dbmine.engines.readers.request import Request, setting
from dbmine.engines.readers.values import booleans, dates, numbers
from dbmine.engines.readers.values.markers import SPACES, is_marker, trimmed

Care: TypeAlias = Literal["plain", "full", "exact"]
"""The cells to convert: those that a cast can, all that fit the format, or those that print as written."""

_WHEN_EMPTY = {
    "number": Format("number", "DOUBLE"),
    "date": Format("date", "DATE", pattern=dates.ISO),
    "time": Format("time", "TIME"),
    "boolean": Format("boolean", "BOOLEAN", "any"),
}
_LONGEST_VALUE = 400
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Choice:
    """The format to read a column in, and what a pass over the cells must check."""

    format: Format = VERBATIM
    rivals: tuple[Format, ...] = ()
    """Formats between which nothing has decided yet. The column stays text, unless they all agree."""
    empty: bool = False
    """No value has been seen yet."""


@dataclass
class Column:
    """What is known of a column's cells."""

    name: str
    wanted: str | None
    """The kind that an option or a model asks for."""
    known: Format | None
    passes: bool
    """It only passes through, so it may take a type only if that prints every cell as it is written."""
    is_labels: bool
    own_markers: tuple[str, ...]
    is_plain: bool = True
    """No cell has yet needed more than a cast."""
    examples: dict[str, None] = field(default_factory=dict)
    refuted: set[Format] = field(default_factory=set)
    missing: Counter[str] = field(default_factory=Counter)

    def care(self, format: Format) -> Care:
        return "exact" if self.passes else "plain" if self.is_plain and not described(format) else "full"

    def learn(self, cells: Iterable[tuple[str, int]]) -> bool:
        """Take in some cells with their counts, and say whether any is more than a missing marker."""
        self.missing.clear()
        found = False
        for cell, count in cells:
            text = cell if self.passes else cell.strip(SPACES)
            if not self.passes and (is_marker(text) or text in self.own_markers):
                self.missing[text] += count
            else:
                self.examples[text], found = None, True
        return found

    def candidates(self, request: Request) -> list[Format]:
        """Every reading of the examples, within one kind."""
        cells, options, known = self.examples.keys(), request.options, self.known
        if self.wanted == "text" or not cells or (self.passes and request.untyped):
            return []
        if max(map(len, cells)) > _LONGEST_VALUE:
            return []
        own = options.get("date_format") or (known.pattern if known and known.convention == "own" else None)
        readings = (
            booleans.candidates(cells, self.wanted == "boolean"),
            dates.candidates(cells, own),
            numbers.candidates(cells, self.wanted == "number"),
            booleans.candidates(cells, True, "BIGINT") if self.wanted == "number" else [],
        )
        for formats in readings:
            formats = [replace(format, missing=self.own_markers) for format in formats]
            if formats := [format for format in formats if self._allows(format, request)]:
                return formats
        return []

    def stray(self) -> str | None:
        """What to say of a cell that keeps a column of numbers or dates from being read as one."""
        words = [cell for cell in self.examples if not re.fullmatch(r"-?[0-9][0-9.,]*", cell)]
        if words and len(words) <= len(self.examples) / 10:
            return f'"{self.name}" has "{words[0]:.40}" among its numbers.'
        if odd := dates.misfit([cell[:_LONGEST_VALUE] for cell in self.examples]):
            return (
                f'"{self.name}" has "{odd:.40}", which does not fit its other dates. Correct that cell, '
                f"or if it stands for a missing value, give {setting('missing_values', [odd])}."
            )
        return None

    def _allows(self, format: Format, request: Request) -> bool:
        kind = "number" if format.type == "BIGINT" else format.kind
        asked = request.options.get("decimal" if kind == "number" else "date_order")
        plain = not described(format)
        return not (
            format in self.refuted
            or self.wanted not in (None, kind)
            or (asked and format.convention in (".", ",", *_ORDER_WORDS) and format.convention != asked)
            or (self.passes and not plain)
            or (self.is_labels and not self.wanted and kind == "number" and plain)
            or (self.wanted and self.known and self.known.unit and format.unit not in ("", self.known.unit))
        )


def choose(columns: Sequence[Column], request: Request, delimiter: str | None) -> list[Choice]:
    """A column that leaves its convention open follows the file's other columns, or its own past."""
    found = [column.candidates(request) for column in columns]
    shown = [(c, formats[0]) for c, formats in zip(columns, found, strict=True) if len(formats) == 1]
    news = [format for c, format in shown if not c.known or c.known.convention != format.convention]
    choices = []
    for column, formats in zip(columns, found, strict=True):
        if len(formats) > 1:
            past = [column.known] if column.known else []
            precedents = [news, past, [format for _, format in shown], request.known.values()]
            choices.append(_settled(column, formats, precedents, delimiter))
        elif formats or column.examples or column.wanted == "text":
            choices.append(Choice(formats[0] if formats else VERBATIM))
        else:
            default = _WHEN_EMPTY.get(column.wanted or "")
            choices.append(
                Choice(replace(default, missing=column.own_markers)) if default else Choice(empty=True)
            )
    return choices


def try_cast(format: Format, cell: Sql) -> Sql:
    return sql("TRY_CAST({cell} AS {type})", cell=cell, type=type_name(format.type))


def parsed(format: Format, cell: Sql, care: Care = "full", casted: Sql | None = None) -> Sql:
    """The cell's value, or NULL where it is missing or does not fit. `casted` may hold its `try_cast`."""
    if format.kind == "text":
        return cell
    casted = casted or try_cast(format, cell)
    if care == "exact":
        same = sql("CAST({x} AS VARCHAR) IN ({cell}, {cell} || '.0')", x=casted, cell=cell)
        return sql("CASE WHEN {same} THEN {x} END", same=same, x=casted)
    module = numbers if format.kind == "number" else booleans if format.kind == "boolean" else dates
    test = module.is_plain(format, cell, casted)
    values = [sql("CASE WHEN {test} THEN {x} END", test=test, x=casted)] if test else []
    values += [] if test and care == "plain" else [module.parsed(format, cell)]
    value = sql("coalesce({values})", values=values) if values[1:] else values[0]
    if not format.missing:
        return value
    markers = [*map(literal, format.missing)]
    return sql("CASE WHEN {x} NOT IN ({markers}) THEN {v} END", x=trimmed(cell), markers=markers, v=value)


def described(format: Format) -> str:
    """What a note says of a reading, or nothing if it is the plain one."""
    if format.kind == "number":
        return numbers.described(format)
    return dates.described(format) if format.kind == "date" else ""


def ambiguity(column: Column, rivals: Sequence[Format]) -> str:
    """Both readings of one cell, and the option that settles it."""
    cell = next(cell for cell in column.examples if not _agree(rivals, cell))
    first, second = rivals[:2]
    if first.kind == "number":
        point, comma = (numbers.meaning(format, cell) for format in rivals)
        both = f"{point} (decimal point) or {comma} (decimal comma)"
        option = f"{setting('decimal', ',')}, or '.'"
    else:
        both = " or ".join(f"{dates.meaning(f, cell)} ({_ORDER_WORDS[f.convention]})" for f in rivals)
        option = f"{setting('date_order', first.convention)}, or {second.convention!r}"
    return f'"{cell}" in "{column.name}" could be {both}, and no other value settles it. Give {option}.'


def _settled(
    column: Column, formats: list[Format], precedents: Sequence[Iterable[Format]], delimiter: str | None
) -> Choice:
    by_convention = {format.convention: format for format in formats}
    for precedent in precedents:
        if len(conventions := {format.convention for format in precedent} & by_convention.keys()) == 1:
            if conventions == {","} and delimiter == ",":  # there, "1,5" may as well be a list
                return Choice(rivals=tuple(formats))
            return Choice(by_convention[conventions.pop()])
    formats = dates.likely(formats, column.examples) if formats[0].kind == "date" else formats
    if len(formats) == 1 or (formats[0].kind == "number" and _takes_a_point(formats[0], column, delimiter)):
        return Choice(formats[0])
    agree = all(_agree(formats, cell) for cell in column.examples)
    return Choice(replace(formats[0], convention="") if agree else VERBATIM, tuple(formats))


def _takes_a_point(format: Format, column: Column, delimiter: str | None) -> bool:
    """Semicolons between cells go with decimal commas. Elsewhere 1,200 is in doubt, and 1.200 beside 950."""
    if re.search("[$£]", format.unit) or delimiter == ",":
        return True
    return delimiter != ";" and not format.thousands and not numbers.look_grouped(column.examples)


def _agree(formats: Sequence[Format], cell: str) -> bool:
    module = numbers if formats[0].kind == "number" else dates
    return len({module.meaning(format, cell) for format in formats}) == 1
