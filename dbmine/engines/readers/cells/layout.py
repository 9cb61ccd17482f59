"""Find the table among a file's lines: what is above it, its header, and where its rows start."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from dbmine.engines.readers.request import Request, setting
from dbmine.engines.readers.values import dates, numbers
from dbmine.engines.readers.values.markers import SPACES, is_marker
from dbmine.errors import Error, plural

HEAD = 200
"""The lines that are looked at. Each later line must fit what they show, or it is an error."""
_MOST_TITLE_LINES = 30
_SAMPLE = 12


class Line(NamedTuple):
    number: int
    """Where it starts in the file, from 1."""
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip(SPACES))]

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip(SPACES) for cell in self.cells)

    @property
    def is_remark(self) -> bool:
        """A comment, or the fence around a table that was copied from a web page."""
        return bool(self.cells) and re.match(r"#(\s|$)|```|sep=.?$", self.cells[0]) is not None

    def cell(self, position: int) -> str:
        return self.cells[position].strip(SPACES) if position < len(self.cells) else ""


@dataclass(frozen=True)
class Layout:
    names: list[str]
    unnamed: frozenset[str]
    first_line: int
    """The lines before this one are not rows."""
    header_line: int | None
    notes: tuple[str, ...]


def layout_of(head: Sequence[Line], label: str, request: Request) -> Layout:
    options = request.options
    lines = [line for line in head if not line.is_blank and line.number > (options.get("skip") or 0)]
    if not lines:
        raise Error(f"{label} is empty{' after the skipped lines' * bool(options.get('skip'))}.")
    table = _Table(lines)
    at = 0 if options.get("skip") is not None else table.top()
    top, rest, notes = lines[at], lines[at + 1 :], []
    header = options.get("header")
    if header is None and request.scoring and _are_made_up(request.known) and not table.names_values(top):
        header = _are_made_up(top.filled[:1])  # as in training, unless the file has been given those names
    if header is None:
        header = table.has_header(top, rest)
        if at and not table.is_sure_of(lines[:at], top, header):
            raise Error(
                f"line {lines[0].number} of {label} has fewer cells than line {top.number}, and may be a "
                "title or a header that names too few columns. "
                f"Correct it, or give {setting('skip', top.number - 1)}."
            )
    if at:
        start = "header" if header else "first row"
        notes.append(f"The {start} of {label} is taken to be line {top.number}.")
    names, unnamed = _names([top.cell(at) if header else "" for at in range(len(top.cells))])
    if not header:
        given = f"{names[0]} to {names[-1]}" if names[1:] else names[0]
        way_out = (
            "" if "header" in options else f" If line {top.number} is one, give {setting('header', True)}."
        )
        notes.append(f"{label} has no header, so its columns are named {given}.{way_out}")
        return Layout(names, unnamed, top.number, None, tuple(notes))
    if rest and table.holds_units(top, rest[0]):
        notes.append(f"Line {rest[0].number} of {label} is taken to hold units, and is not a row.")
        rest = rest[1:]
    return Layout(names, unnamed, rest[0].number if rest else head[-1].number + 1, top.number, tuple(notes))


def rows_of(
    lines: Iterable[Line], layout: Layout, label: str, footer: int, notes: list[str]
) -> Iterator[list[str | None]]:
    """Every line below the header is a row, a blank, a remark that is noted, or an error."""
    width, remarks = len(layout.names), []
    for line in _without_last(footer, lines) if footer else lines:
        cells = line.cells
        if line.number < layout.first_line:
            continue
        if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip(SPACES)):
            yield [cell or None for cell in cells[:width]]
        elif line.is_remark:
            remarks.append(line.number)
        elif line.filled:
            model = (
                f"the header (line {layout.header_line})"
                if layout.header_line
                else f"line {layout.first_line}"
            )
            way_out = (
                "Put quotes around a cell that holds the delimiter, or correct the line"
                if len(cells) > width
                else f"Correct the line, or to leave out notes below the table, give {setting('footer', 1)}"
            )
            raise Error(
                f"line {line.number} of {label} has {plural(len(cells), 'cell')}, but {model} has {width}: "
                f"{cells!s:.120}. {way_out}."
            )
    if remarks:
        notes.append(f"Passed over {plural(len(remarks), 'comment')} in {label}, from line {remarks[0]}.")


def holds_baskets(head: Sequence[Line]) -> bool:
    """Whether each line is a list of items: the lines differ in length, and items have no fixed place."""
    lines = [line for line in head if line.filled and not line.is_remark]
    sizes = Counter(len(line.filled) for line in lines)
    if len(sizes) < 2 or any(map(_Table(lines).names_values, lines[:_MOST_TITLE_LINES])):
        return False
    places = defaultdict(set)
    for line in lines:
        for at, item in enumerate(line.filled):
            places[item].add(at)
    items = [item for line in lines for item in line.filled]
    roaming = sum(len(places[item]) > 1 for item in items) / len(items)
    widths = Counter(len(line.cells) for line in lines)
    if max(widths.values()) < 0.7 * len(lines) and (roaming > 0.1 or len(widths) > 2):
        return True
    # What is left is padded, or could be a table with a few faulty lines.
    lists = [
        line
        for line in lines
        if len(set(line.filled)) == len(line.filled) and all(map(line.cell, range(len(line.filled))))
    ]
    uses = Counter(items)
    headed = all(uses[item] == 1 for item in lines[0].filled) and len(lines[0].filled) == max(sizes)
    return roaming > 0.2 and len(lists) >= 0.8 * len(lines) and (not headed or numbers_items(lines[0]))


def numbers_items(line: Line) -> bool:
    """Whether a line is a header such as "Item 1, Item 2, Item 3"."""
    stems = {re.sub(rf"(?<![0-9])0*{at}$", "#", cell) for at, cell in enumerate(line.filled, 1)}
    from_zero = line.filled == [*map(str, range(len(line.filled)))] and len(line.filled) > 3
    return from_zero or (len(line.filled) > 1 and len(stems) == 1 and stems != {"#"})


class _Table:
    """The shape of the rows, as the later of the first lines show it."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        later = [line for line in lines[len(lines) // 2 :] if not line.is_remark] or lines
        self._width = Counter(len(line.cells) for line in later).most_common(1)[0][0]
        self._body = [line for line in later if len(line.cells) == self._width]
        self._kinds = {at: kind for at in range(self._width) if (kind := self._kind_of_column(at))}
        """The columns that hold numbers or dates."""

    def top(self) -> int:
        """The position of the header, or of the first row. A line that could be a row is not passed over."""
        lines = self._lines[: _MOST_TITLE_LINES + 1]
        for at, line in enumerate(lines):
            after_gap = at > 0 and line.number > lines[at - 1].number + 1
            above = [line for line in lines[:at] if len(line.filled) >= min(2, self._width)]
            if self._is_header(at) and (after_gap or not any(map(self._is_row, above))):
                return at
        least = min(2, max(len(line.filled) for line in self._body))
        titles = (at for at, line in enumerate(lines) if len(line.filled) < least or line.is_remark)
        leading = next((at for at, title in enumerate([*titles, -1]) if at != title), 0)
        return leading if leading < len(lines) and not any(map(self._is_row, lines[:leading])) else 0

    def is_sure_of(self, above: Sequence[Line], top: Line, header: bool) -> bool:
        """Whether the lines above are surely a title, and not a header that names too few columns."""
        apart = top.number > above[-1].number + 1 or above[-1].is_remark
        return apart or (header and (bool(self._kinds) or self._width > 2))

    def has_header(self, top: Line, rest: Sequence[Line]) -> bool:
        if not rest:
            return not any(map(_kind, top.filled))
        if self.names_values(top):
            return True
        values = [top.cell(at) for at in self._kinds if _kind(top.cell(at))]
        if values:
            return self._counts_columns(top, values)
        recurring = [
            at for at in range(len(top.cells)) if any(top.cell(at) == line.cell(at) != "" for line in rest)
        ]
        repeated = any(line.cells == top.cells for line in rest) and len(set(top.filled)) > 1
        once_only = repeated and sum(line.cell(0) == top.cell(0) for line in rest) < 3 and len(rest) > 20
        return once_only or len(recurring) <= len(top.filled) / 2

    def names_values(self, line: Line) -> bool:
        """Whether it has a word, or a date, above any column of numbers."""
        return any(
            not is_marker(line.cell(at)) and _kind(line.cell(at)) != kind for at, kind in self._kinds.items()
        )

    def holds_units(self, header: Line, line: Line) -> bool:
        """Units are short words beside the columns of numbers, right below the header."""
        units = [line.cell(at) for at in self._kinds if not is_marker(line.cell(at))]
        others = [line.cell(at) for at in range(self._width) if at not in self._kinds]
        is_next = line.number == header.number + 1 and len(line.cells) == len(header.cells)
        alone = all(re.fullmatch(r"|-|[(\[].*", cell) for cell in others)
        return (
            is_next
            and alone
            and bool(units)
            and not any(re.search("[0-9]{2}|^[0-9]", unit) for unit in units)
        )

    def _is_header(self, at: int) -> bool:
        """Whether a line names every column of values, and has rows below it."""
        line, below = self._lines[at], self._lines[at + 1 : at + 3]
        named = all(line.cell(place) for place in self._kinds if place) and not line.is_remark
        if not named or len(line.cells) != self._width or len(line.filled) < min(2, self._width):
            return False
        if not self._kinds:
            return len(line.filled) >= max(len(row.filled) for row in self._body) - (not line.cell(0)) and (
                all(len(above.filled) < 2 for above in self._lines[:at])
                or line.number > self._lines[at - 1].number + 1
            )
        below = below[1:] if below and self.holds_units(line, below[0]) else below
        return self.names_values(line) and not (
            below and self.names_values(below[0]) and not self._is_row(below[0])
        )

    def _is_row(self, line: Line) -> bool:
        return not line.is_remark and any(_kind(line.cell(at)) == kind for at, kind in self._kinds.items())

    def _counts_columns(self, top: Line, values: Sequence[str]) -> bool:
        """Whether numbers above numbers are names all the same: 0, 1, 2, or years above other values."""
        if len(top.filled) < 2 or not all(re.fullmatch("[0-9]{1,4}", value) for value in values):
            return False
        found = [*map(int, values)]
        below = [line.cell(at) for line in self._body for at in self._kinds]
        years = all(1900 <= x <= 2100 for x in found) and found == sorted(set(found))
        if years:
            near = sum(bool(re.fullmatch("[12][0-9]{3}", cell)) for cell in below) / len(below)
            return near < (0.8 if len(found) > 2 else 0.1)
        counted = len(found) > 2 and found == [*range(found[0], found[0] + len(found))]
        return counted and (found[0] == 0 or (found[0] == 1 and len(found) > 4))

    def _kind_of_column(self, position: int) -> str | None:
        cells = (cell for line in self._body if not is_marker(cell := line.cell(position)))
        kinds = Counter(map(_kind, islice(cells, _SAMPLE)))
        return next((kind for kind, count in kinds.items() if count >= 0.6 * kinds.total()), None)


@lru_cache(4096)
def _kind(cell: str) -> str | None:
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", cell):
        return "number"
    if cell.lower() in ("true", "false"):
        return "boolean"
    if not re.search("[0-9]", cell) or len(cell) > 40:
        return None
    return "date" if dates.candidates([cell]) else "number" if numbers.candidates([cell], True) else None


def _are_made_up(names: Collection[str]) -> bool:
    return bool(names) and all(re.fullmatch("column[0-9]+", name) for name in names)


def _names(cells: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """Names as DuckDB would make them: column0 for a missing one, and x_1 for a second x."""
    names, unnamed, taken = [], set(), set()
    for at, cell in enumerate(cells):
        stem = found = cell.replace("\0", "") or f"column{at:0{len(str(len(cells) - 1))}}"
        copies = 0
        while found.lower() in taken:
            found = f"{stem}_{(copies := copies + 1)}"
        taken.add(found.lower())
        names.append(found)
        unnamed |= set() if cell else {found}
    return names, frozenset(unnamed)


def _without_last(count: int, lines: Iterable[Line]) -> Iterator[Line]:
    waiting = deque[Line]()
    for line in lines:
        if line.filled:
            waiting.append(line)
        if len(waiting) > count:
            yield waiting.popleft()
