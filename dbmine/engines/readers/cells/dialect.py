"""How a text file parts its cells, and its lines as cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

from dbmine.declare import ReadOptions
from dbmine.engines.readers.cells.layout import HEAD, Line
from dbmine.engines.readers.request import setting
from dbmine.errors import Error

SPACE = " "
_LONGEST_CELL = 2_000_000
"""In characters, as for a line in DuckDB's reader."""
_DELIMITERS = "\t;|,"
"""In order of precedence, since commas also occur within numbers and names."""
_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACE}
_DECIMAL_COMMA = r"-?[0-9]+(\.[0-9]{3})*(,[0-9]+)?"
_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    """A space stands for any run of spaces and tabs."""
    quote: str = '"'
    backslash: bool = False
    """Whether a backslash, and not a second quote, comes before a quote within quotes."""
    padded: bool = False
    """Whether spaces come between a delimiter and a quote."""


def dialect_of(head: Sequence[str], options: ReadOptions, usual: str) -> Dialect:
    """The dialect in which most of the first lines have one number of cells."""
    head = head[options.get("skip") or 0 :]
    text = "".join(head)
    declared = re.fullmatch(r"sep=(.)\s*", head[0]) if head else None
    given = options.get("delimiter") or (declared[1] if declared else None)
    if len(given := _NAMED.get(given or "", given) or "") > 1 or len(options.get("quote") or "") > 1:
        raise Error("delimiter must be one character, 'tab' or 'space', and quote one character or ''.")
    dialects = [_quoting(head, mark, options) for mark in given or _DELIMITERS if given or mark in text]
    scores = [_agreement(head, dialect) for dialect in dialects]
    tied = [dialect for dialect, score in zip(dialects, scores, strict=True) if score == max(scores)]
    best = max(tied, key=lambda dialect: _numeric_share(head, dialect), default=Dialect(usual))
    if given:
        return best
    texts = [line.strip() for line in head if line.strip()]
    if all(re.fullmatch(_DECIMAL_COMMA, text) for text in texts[1:]) and "," not in "".join(texts[:1]):
        return _quoting(head, ";", options)  # one column, perhaps with decimal commas
    if max(scores, default=0) >= 0.5:
        return best
    spaced = _quoting(head, SPACE, options)
    return spaced if _is_spaced(head, spaced, usual) else _quoting(head, usual.strip() or ",", options)


@contextmanager
def long_cells() -> Iterator[None]:
    """The limit of `csv` belongs to the whole process, so it is put back."""
    limit = csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def lines_of(texts: Iterable[str], dialect: Dialect, label: str) -> Iterator[Line]:
    if dialect.delimiter == SPACE:
        texts = (text.replace("\t", " ").strip() + "\n" for text in texts)
    reader = csv.reader(
        texts,
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.backslash else None,
        skipinitialspace=dialect.padded or dialect.delimiter == SPACE,
        strict=True,
    )
    number = 1
    try:
        for cells in reader:
            yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as fault:
        raise Error(
            f"line {number} of {label} opens a quote that does not close at the end of a cell ({fault}). "
            f"Correct the line, or if quotes mean nothing in this file, give {setting('quote', '')}."
        ) from fault


def _quoting(head: Sequence[str], delimiter: str, options: ReadOptions) -> Dialect:
    """Double quotes, unless the first lines show single ones, or cannot be read with any."""
    text, gap = "".join(head), re.escape(delimiter)
    quote = options.get("quote")
    if quote is None:
        quote = "'" if "'" in text and _has_single_quotes(text, gap) else '"'
    padded = (
        bool(quote) and quote in text and re.search(f"{gap} {{1,99}}{re.escape(quote)}", text) is not None
    )
    usual = Dialect(delimiter, quote, padded=padded)
    if not quote or quote not in text:
        return usual
    others = [Dialect(delimiter, quote, True, padded)] * (f"\\{quote}" in text)
    others += [Dialect(delimiter, "")] * (delimiter == "\t" and "quote" not in options)
    return max([usual, *others], key=lambda dialect: _agreement(head, dialect)) if others else usual


def _has_single_quotes(text: str, gap: str) -> bool:
    """Whether every cell that starts with one also ends with one, and none starts with a double quote."""
    opened = len(re.findall(rf"(?m)(^|{gap}) {{0,9}}'", text))
    closed = len(re.findall(rf"(?m)(^|{gap}) {{0,9}}'([^'\r\n\\]|''|\\.)*+'(?={gap}|\r?$)", text))
    return opened == closed > 1 and not re.search(rf'(?m)(^|{gap}) {{0,9}}"', text)


def _readable(head: Sequence[str], dialect: Dialect) -> list[Line]:
    lines = []
    with suppress(Error):
        for line in islice(lines_of(head, dialect, ""), HEAD):
            lines.append(line)
    return lines


def _agreement(head: Sequence[str], dialect: Dialect) -> float:
    """The share of the lines that have the commonest number of cells above one."""
    lines = _readable(head, dialect)
    unread = 0 if len(lines) == HEAD else len(head) - sum("".join(x.cells).count("\n") + 1 for x in lines)
    widths = Counter(len(line.cells) for line in lines if "".join(line.cells).strip() and not line.is_remark)
    most = max((count for width, count in widths.items() if width > 1), default=0)
    return most / max(widths.total() + (unread > 0), 1)


def _numeric_share(head: Sequence[str], dialect: Dialect) -> float:
    cells = [cell for line in _readable(head[-5:], dialect) for cell in line.cells]
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) / max(len(cells), 1)


def _is_spaced(head: Sequence[str], dialect: Dialect, usual: str) -> bool:
    """Spaces also occur within names and dates, so they part cells only if that gives numbers."""
    lines = [line.cells for line in _readable(head, dialect) if line.cells and not line.is_remark]
    later = lines[len(lines) // 2 :]
    if not later or max(map(len, later)) < 2:
        return False
    if all(_NUMBER.fullmatch(cell) for cells in later for cell in cells):
        return True
    widths = {len(cells) for cells in (later if usual == SPACE else lines)}
    numeric = any(all(map(_NUMBER.fullmatch, column)) for column in zip(*later, strict=False))
    return len(widths) == 1 and (numeric or usual == SPACE) and (min(widths) > 2 or usual == SPACE)
