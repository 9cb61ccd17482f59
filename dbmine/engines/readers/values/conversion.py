"""Give every column its type from all of its values, in one pass if the first rows are a fair guide.

The pass converts each cell by the format that the examples so far suggest, and collects the cells that do not
fit. Those become examples too, and the pass is repeated until the formats hold for every cell.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from dbmine.engines.base import Engine
from dbmine.engines.formats import VERBATIM, Format
from dbmine.engines.fragments import Sql, alias, balanced, literal, name, sql, subquery
from dbmine.engines.readers.cells.columns import Cells
from dbmine.engines.readers.request import Request, setting
from dbmine.engines.readers.values.categories import Categories, categories, tallies
from dbmine.engines.readers.values.choice import Care, Choice, Column, ambiguity, choose, parsed
from dbmine.engines.readers.values.markers import AMONG_VALUES, trimmed
from dbmine.errors import Error

_FIRST_ROWS = 100
_TRIAL_ROWS = 50_000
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
    if cells.is_large:
        trial = subquery(sql("FROM {rows} LIMIT {n}", rows=cells.sql, n=_TRIAL_ROWS))
        engine.drop(_converge(engine, cells, trial, columns, request)[0])
    rows, choices = _converge(engine, cells, cells.sql, columns, request)
    for column, choice in zip(columns, choices, strict=True):
        _refuse_misfit(column, choice, request)
    (blank_rows,) = engine.one(sql("SELECT count(*) FROM {rows} WHERE blank", rows=rows))
    return Conversion(rows, _converted(engine, cells, rows, columns, choices, request), blank_rows)


def is_blank(cells: Cells) -> Sql:
    """Whether a row is only separators and spaces, as spreadsheets leave between and below their rows."""
    if not cells.has_blank_rows:
        return sql("FALSE")
    test = "{x} IS NULL OR (ascii({x}) = 32 AND trim({x}) = '')"
    empty = balanced("AND", [sql(test, x=name(column)) for column in cells.schema])
    return sql("CASE WHEN {empty} THEN TRUE ELSE FALSE END", empty=empty)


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
        if not failed:
            return rows, choices
        engine.drop(rows)
        tried, choices = choices, choose(columns, request, cells.delimiter)
        for at in failed:
            column, choice = columns[at], tried[at]
            if choices[at] == choice and column.care(choice.format) == "plain":
                column.is_plain = False
            elif choices[at] == choice:  # the cell has the right form, and is still no value
                column.refuted |= {choice.format, *choice.rivals}
        choices = choose(columns, request, cells.delimiter)


def _checked_pass(
    engine: Engine, cells: Cells, source: Sql, columns: Sequence[Column], choices: Sequence[Choice]
) -> tuple[Sql, dict[int, list[tuple[str, int]]]]:
    """Store the converted rows, and give each column's commonest cells that did not convert."""
    places = {column: at for at, column in enumerate(cells.schema)}
    values = {column: name(column) for column in cells.schema}
    tests: dict[int, Sql] = {}
    for at, (column, choice) in enumerate(zip(columns, choices, strict=True)):
        cell = name(f"t{places[column.name]}")
        values[column.name] = parsed(choice.format, name(column.name), column.care(choice.format))
        if choice.rivals:
            tests[at] = _unlike(choice, cell)
        elif choice.empty or choice.format.kind != "text":
            tests[at] = sql("TRUE") if choice.empty else sql("{x} IS NULL", x=stored(places[column.name]))
    texts = {at: name(f"t{places[columns[at].name]}") for at in tests}
    misfits = [sql("{test} AND {x} IS NOT NULL", test=tests[at], x=texts[at]) for at in tests]
    query = engine.step(
        "readers/convert",
        source=source,
        values=[
            *(alias(value, f"c{at}") for at, value in enumerate(values.values())),
            *(sql("{x} AS {text}", x=name(columns[at].name), text=text) for at, text in texts.items()),
        ],
        stored=[*map(stored, places.values())],
        blank=is_blank(cells),
        any_misfit=balanced("OR", misfits or [sql("FALSE")]),
        misfits=[sql("CASE WHEN {test} THEN {x} END", test=tests[at], x=texts[at]) for at in tests],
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


def _refuse_misfit(column: Column, choice: Choice, request: Request) -> None:
    """A column that must have a type, and cannot."""
    required = {name.strip().lower() for name in [*request.required, *(request.options.get("types") or ())]}
    if choice.format.kind != "text" or column.wanted not in _KINDS or column.name.lower() not in required:
        return
    if choice.rivals:
        raise Error(ambiguity(column, choice.rivals))
    cells, column.examples = column.examples, {}
    for cell in cells:
        column.examples[cell] = None
        if not column.candidates(request):
            break
    unit = f" in {column.known.unit}" if column.known and column.known.unit else ""
    raise Error(
        f'"{column.name}" must be {_KINDS[column.wanted]}{unit}, written in one way, but holds "{cell}". '
        f"Correct that cell, or if it stands for a missing value, give {setting('missing_values', [cell])}."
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
    counted = tallies(engine, rows, [stored(places[column.name]) for column in texts], own)
    for column, tally in zip(texts, counted, strict=True):
        known = (
            column.known if column.known and column.known.kind == "text" and column.known.convention else None
        )
        found = categories(tally, known, own, request.options.get("letter_case"))
        doubt = found.rivals and (
            f'"{found.rivals[0]}" and "{found.rivals[1]}" in "{column.name}" differ only in letter case, and '
            f"could be two categories or one. Give {setting('letter_case', 'keep')}, or 'ignore'."
        )
        converted[column.name] = Converted(column.name, found.format, found, "full", found.missing, doubt)
    return converted
