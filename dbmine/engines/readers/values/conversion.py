"""Give every column its type from all of its values, in one pass if the first rows are a fair guide.

The pass converts each cell by the format that the examples so far suggest, and collects the cells that do not
fit. Those become examples too, and the pass is repeated until the formats hold for every cell.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dbmine.engines.base import Engine
from dbmine.engines.formats import VERBATIM, Format
from dbmine.engines.fragments import Sql, alias, balanced, literal, name, sql, subquery
from dbmine.engines.readers.cells.columns import Cells
from dbmine.engines.readers.request import Request, setting
from dbmine.engines.readers.values import dates
from dbmine.engines.readers.values.categories import Categories, categories, tallies
from dbmine.engines.readers.values.choice import Care, Choice, Column, ambiguity, choose, parsed, try_cast
from dbmine.engines.readers.values.markers import AMONG_VALUES, trimmed
from dbmine.errors import Error

_FIRST_ROWS = 100
_TRIAL_ROWS = 20_000
"""A large file's formats are tried on this many rows first, which spares it most repeats."""
_MOST_ODD_CELLS = 100
_KINDS = {"number": "a number", "date": "a date", "time": "a time", "boolean": "true or false"}


@dataclass(frozen=True)
class Converted:
    """One column, as it was read."""

    name: str
    format: Format
    text: Categories | None = None
    care: Care = "full"
    missing: Counter[str] = field(default_factory=Counter)
    doubt: str | None = None
    """Why it was left as text, if it has rival readings."""
    stray: str | None = None
    """Or which cell does not fit its numbers or dates."""

    def from_stored(self, value: Sql) -> Sql:
        return self.text.tidied(value) if self.text else value

    def from_file(self, cell: Sql) -> Sql:
        """For a query that reads the file again, by when it may hold cells that no longer fit."""
        if self.format.kind == "text":
            return self.from_stored(cell)
        return sql(
            "coalesce({value}, CASE WHEN NOT regexp_full_match({text}, {markers}) AND {text} NOT IN ({own}) "
            "THEN error({fault} || {cell}) END)",
            value=parsed(self.format, cell, self.care),
            text=trimmed(cell),
            markers=literal(AMONG_VALUES),
            own=[*map(literal, ["", *self.format.missing])],
            fault=literal(f'"{self.name}" is read as {self.format.type}, which does not fit this cell: '),
            cell=cell,
        )


@dataclass(frozen=True)
class Conversion:
    rows: Sql
    """A scratch table with each of the cells' columns as `stored` names it, and `blank`."""
    columns: dict[str, Converted]
    blank_rows: int


def stored(position: int) -> Sql:
    return name(f"c{position}")


def convert(engine: Engine, cells: Cells, request: Request) -> Conversion:
    columns = _columns(cells, request)
    if columns:
        texts = [name(column.name) for column in columns]
        first = engine.fetch(sql("SELECT {x} FROM {rows} LIMIT {n}", x=texts, rows=cells.sql, n=_FIRST_ROWS))
        for at, column in enumerate(columns):
            column.learn((row[at], 1) for row in first if row[at] is not None)
            if column.name.lower() == request.item and any("," in cell for cell in column.examples):
                column.wanted = "text"
    if cells.is_large:
        trial = subquery(sql("FROM {rows} LIMIT {n}", rows=cells.sql, n=_TRIAL_ROWS))
        engine.drop(_converge(engine, cells, trial, columns, request)[0])
    rows, choices = _converge(engine, cells, cells.sql, columns, request)
    for column, choice in zip(columns, choices, strict=True):
        _refuse_misfit(column, choice, request)
        _refuse_shares(column, choice)
    (blank_rows,) = engine.one(sql("SELECT count(*) FROM {rows} WHERE blank", rows=rows))
    return Conversion(rows, _converted(engine, cells, rows, columns, choices, request), blank_rows)


def is_blank(cells: Cells) -> Sql:
    """Whether a row is only separators and spaces, as spreadsheets leave between and below their rows."""
    if not cells.has_blank_rows:
        return sql("FALSE")
    texts = [*map(name, cells.schema)]
    test = "CASE WHEN ascii({first}) > 32 THEN FALSE ELSE trim(concat({texts})) = '' END"
    return sql(test, first=texts[0], texts=texts)


def _columns(cells: Cells, request: Request) -> list[Column]:
    by_lower = {column.lower(): column for column in cells.schema}
    types = {column.strip().lower(): kind for column, kind in (request.options.get("types") or {}).items()}
    known = {column.strip().lower(): format for column, format in request.known.items()}
    columns = []
    for lower, column in by_lower.items():
        if cells.schema[column] == "VARCHAR":
            format = VERBATIM if types.get(lower) == "text" else known.get(lower)
            wanted = types.get(lower) or (format.kind if format and request.scoring else None)
            past = format.missing if format and format.kind != "text" else ()
            markers = tuple(dict.fromkeys([*past, *request.markers]))
            passes = request.scoring and not wanted and lower not in request.used
            columns.append(Column(column, wanted, format, passes, column in cells.labels, markers))
    return columns


def _converge(
    engine: Engine, cells: Cells, source: Sql, columns: Sequence[Column], request: Request
) -> tuple[Sql, list[Choice]]:
    choices = choose(columns, request, cells.delimiter)
    while True:
        rows, odd = _checked_pass(engine, cells, source, columns, choices)
        failed = [at for at, column in enumerate(columns) if column.learn(odd[at])]
        tried, choices = choices, choose(columns, request, cells.delimiter) if failed else choices
        for at in failed:
            column, choice = columns[at], tried[at]
            if choices[at] == choice and column.care(choice.format) == "plain":
                column.is_plain = False
            elif choices[at] == choice:  # the cell has the right form, and is still no value
                column.refuted |= {choice.format, *choice.rivals}
                choices = choose(columns, request, cells.delimiter)
        changed = [at for at, choice in enumerate(choices) if at in failed or choice != tried[at]]
        if all(tried[at].format == VERBATIM and choices[at] == Choice() for at in changed):
            return rows, choices
        engine.drop(rows)


def _checked_pass(
    engine: Engine, cells: Cells, source: Sql, columns: Sequence[Column], choices: Sequence[Choice]
) -> tuple[Sql, dict[int, list[tuple[str, int]]]]:
    """Store the converted rows, and give each column's commonest cells that did not convert."""
    places = {column: at for at, column in enumerate(cells.schema)}
    texts = [name(f"t{at}") for at in places.values()]
    values, casts = list(texts), []
    tests: dict[int, Sql] = {}
    for at, (column, choice) in enumerate(zip(columns, choices, strict=True)):
        place, format = places[column.name], choice.format
        if format.kind != "text":
            casts.append(alias(try_cast(format, name(column.name)), f"v{place}"))
            values[place] = parsed(format, texts[place], column.care(format), name(f"v{place}"))
            tests[at] = sql("{value} IS NULL", value=stored(place))
        if choice.rivals or choice.empty:
            tests[at] = _unlike(choice, texts[place]) if choice.rivals else sql("TRUE")
    checks = [{"test": test, "x": texts[places[columns[at].name]]} for at, test in tests.items()]
    query = engine.step(
        "readers/convert",
        source=source,
        texts=[*(alias(name(column), f"t{at}") for column, at in places.items()), *casts],
        blank=is_blank(cells),
        values=[alias(value, f"c{at}") for at, value in enumerate(values)],
        stored=[*map(stored, places.values())],
        any_misfit=balanced("OR", [sql("{test} AND {x} IS NOT NULL", **c) for c in checks] or [sql("FALSE")]),
        misfits=[sql("CASE WHEN {test} THEN {x} END", **check) for check in checks],
    )
    rows, odd, tested = engine.materialise(query), defaultdict(list), list(tests)
    for position, cell, count in engine.fetch(
        engine.step("readers/odd_cells", rows=rows, most=_MOST_ODD_CELLS)
    ):
        odd[tested[position]].append((cell, count))
    return rows, odd


def _unlike(choice: Choice, cell: Sql) -> Sql:
    """Whether a cell tells rival formats apart: it fails one, or parts those that agreed so far."""
    first, *others = (parsed(format, cell) for format in choice.rivals)
    test = "{a} IS NULL OR {b} IS NULL" if choice.format.kind == "text" else "({a} = {b}) IS NOT TRUE"
    return subquery(balanced("OR", [sql(test, a=first, b=other) for other in others]))


def _first_misfit(column: Column, request: Request) -> str:
    """The first example that no format fits, together with those before it."""
    cells = list(column.examples)

    def fails(at: int) -> bool:
        return not replace(column, examples=dict.fromkeys(cells[: at + 1])).candidates(request)

    return cells[bisect_left(range(len(cells) - 1), True, key=fails)]


def _is_mostly_dates(column: Column) -> bool:
    cells = list(column.examples)[:10]
    return sum(bool(dates.candidates([cell[:60]])) for cell in cells) > len(cells) / 2


def _refuse_misfit(column: Column, choice: Choice, request: Request) -> None:
    """A column that must have a type, and cannot."""
    required = {name.strip().lower() for name in [*request.required, *(request.options.get("types") or ())]}
    if column.name.lower() == request.time and not column.wanted and _is_mostly_dates(column):
        column, required = replace(column, wanted="date"), {request.time}
    if choice.format.kind != "text" or column.wanted not in _KINDS or column.name.lower() not in required:
        return
    if choice.rivals:
        raise Error(ambiguity(column, choice.rivals))
    cell = _first_misfit(column, request)
    unit = f" in {column.known.unit}" if column.known and column.known.unit else ""
    raise Error(
        f'"{column.name}" must be {_KINDS[column.wanted]}{unit}, written in one way, but holds "{cell}". '
        f"Correct that cell, or if it stands for a missing value, give {setting('missing_values', [cell])}."
    )


def _refuse_shares(column: Column, choice: Choice) -> None:
    """Where a model learnt from 70%, a bare 0.7 may be that or a hundredth of it."""
    if not (column.known and column.known.unit == "%" and column.wanted) or choice.format.unit:
        return
    shares = [cell for cell in column.examples if re.fullmatch(r"-?0?[.,][0-9]+", cell)]
    if shares and all(cell in shares or re.fullmatch(r"0|-?1([.,]0*)?", cell) for cell in column.examples):
        raise Error(
            f'"{column.name}" was in percent in training, and "{shares[0]}" could be {shares[0]}% or '
            "a hundred times that. Write the cells with %."
        )


def _converted(
    engine: Engine,
    cells: Cells,
    rows: Sql,
    columns: Sequence[Column],
    choices: Sequence[Choice],
    request: Request,
) -> dict[str, Converted]:
    places = {column: at for at, column in enumerate(cells.schema)}
    converted, texts = {}, []
    for column, choice in zip(columns, choices, strict=True):
        doubt = ambiguity(column, choice.rivals) if choice.rivals and choice.format.kind == "text" else None
        converted[column.name] = Converted(
            column.name, choice.format, None, column.care(choice.format), column.missing, doubt
        )
        if choice.format.kind == "text" and not column.passes and not doubt:
            converted[column.name] = Converted(column.name, VERBATIM)
            texts += [column] if column.known != VERBATIM or not column.wanted else []
    own = request.markers
    counted = tallies(engine, rows, [stored(places[column.name]) for column in texts], own, cells.is_large)
    for column, tally in zip(texts, counted, strict=True):
        known = (
            column.known if column.known and column.known.kind == "text" and column.known.convention else None
        )
        found = categories(tally, known, own, request.options.get("letter_case"))
        doubt = found.rivals and (
            f'"{found.rivals[0]}" and "{found.rivals[1]}" in "{column.name}" differ only in letter case, and '
            f"could be two categories or one. Give {setting('letter_case', 'keep')}, or 'ignore'."
        )
        converted[column.name] = Converted(
            column.name,
            found.format,
            found,
            "full",
            found.missing,
            doubt,
            None if column.wanted else column.stray(),
        )
    return converted
