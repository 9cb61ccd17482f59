"""What a text column really holds: labels, codes, or numbers and dates that a reader failed to type."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, alias, balanced, literal, sql
from dbmine.engines.readers.request import setting
from dbmine.errors import Error

Select: TypeAlias = Callable[[list[Sql]], Sql]
"""From some expressions to rows that have them, `w` and any `y`, to follow FROM."""

_LISTED = 2_000
_DIGITS = "([0-9]+([., '\u00a0\u202f][0-9]{2,3})*([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_NUMBER = f"^[ \t\u00a0]*[-+(\u2212]?[$€£]? ?{_DIGITS} ?[%$€£)]?[ \t\u00a0]*$"
_NO_VALUE = re.compile(r"\s*(na|n/a|n\.a\.|#n/a|nan|null|none|missing|\?|-+|\.|#\w+[!?/].*|)\s*", re.I)
_CODE = re.compile("[A-Z]+-?[0-9]{3,}|[0-9]{3,}-?[A-Z]")
"""Such as the C536379 of a cancelled invoice, which shows that the plain digits are codes too."""
_MONTH = "([0-9]{1,2}|[Jj]an|[Ff]eb|[Mm]ar|[Aa]pr|[Mm]ay|[Jj]u[nl]|[Aa]ug|[Ss]ep|[Oo]ct|[Nn]ov|[Dd]ec)[a-z]*"
_YEAR = "(1[89]|20)[0-9]{2}"
_DAY_AND_MONTH = f"([0-9]{{1,2}}[-/. ]{_MONTH}|{_MONTH}[-/. ][0-9]{{1,2}},?)"
_DATE = (
    f"^ *({_YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}|{_DAY_AND_MONTH}([-/. ]{_YEAR}|[-/][0-9]{{2}}))([ T].*)?$"
)


@dataclass(frozen=True)
class Text:
    """Values that do not read as numbers are `words`; numbers that are more than digits are amounts."""

    rows: int
    different: int
    number_rows: int
    date_rows: int
    words: int
    a_word: str | None
    an_amount: str | None
    a_date: str | None
    mean_length: float

    @classmethod
    def of(cls, rows: Mapping[str, int]) -> "Text":
        """From the rows of each of a few values, as `columns/text_profile` does for any number."""
        numbers, dates = ({*filter(re.compile(form).fullmatch, rows)} for form in (_NUMBER, _DATE))
        words = rows.keys() - numbers
        amounts = [number for number in numbers if not number.isdigit()]
        return cls(
            sum(rows.values()),
            len(rows),
            sum(rows[number] for number in numbers),
            sum(rows[date] for date in dates),
            len(words),
            min(words, default=None),
            min(amounts, default=None),
            min(dates, default=None),
            sum(map(len, rows)) / len(rows),
        )

    @property
    def holds_codes(self) -> bool:
        return self.number_rows > self.rows / 2 and self.words <= 3

    @property
    def holds_dates(self) -> bool:
        return self.date_rows > 0.8 * self.rows and self.different > 12

    def refuse_numbers(self, column: str, or_else: str) -> None:
        """Stop at a numeric column that arrived as text. A few plain digits may well be codes."""
        numbers = self.different - self.words
        marker = self.a_word is not None and _NO_VALUE.fullmatch(self.a_word) is not None
        mostly = self.number_rows >= 0.8 * self.rows and self.words <= max(3, numbers / 10)
        codes = not self.an_amount and _CODE.fullmatch(self.a_word or "") is not None
        if not numbers or self.holds_dates or codes or not (mostly or (marker and self.words <= 3)):
            return
        if (self.an_amount and (numbers > 3 or marker)) or (self.words and numbers > (2 if marker else 12)):
            value = self.a_word if self.words else self.an_amount
            in_a_file = setting("missing_values", [value]) if self.words else "write them all in one way"
            raise Error(
                f'"{column}" looks numeric but is stored as text, with values such as "{value}". '
                f"Give a query that converts it with TRY_CAST, or for a file, {in_a_file}; {or_else}."
            )


@dataclass(frozen=True)
class Tally:
    """The values of some text columns, each with its rows and weight, in a scratch table."""

    engine: Engine
    table: Sql
    columns: list[str]
    by_class: bool
    """Whether each class is counted apart, under its `label`."""
    listed: dict[str, list[tuple[str, int, int, float]]] | None
    """Each column's values in order, with a label, rows and a weight, unless there are too many to fetch."""

    @classmethod
    def of(
        cls, engine: Engine, values: Mapping[str, Sql], select: Select, weighted: bool, by_class: bool
    ) -> "Tally":
        """Each column selects its own rows, so that the SQL stays short."""
        keys = [sql("y")] * by_class
        holes: dict[str, Hole] = {"label": keys or 0, "keys": [sql("value"), *keys]}
        holes["weight"] = sql("sum(w)" if weighted else "CAST(count(*) AS DOUBLE)")
        each = [
            engine.step("columns/text_tally", position=at, rows=select([alias(value, "value")]), **holes)
            for at, value in enumerate(values.values())
        ]
        table, columns = engine.materialise(balanced("UNION ALL", each)), list(values)
        lines = engine.fetch(engine.step("columns/tallied_texts", tally=table, limit=_LISTED + 1))
        if len(lines) > _LISTED:
            return cls(engine, table, columns, by_class, None)
        listed: dict[str, list[Any]] = {column: [] for column in columns}
        for position, *line in sorted(lines):
            listed[columns[position]].append(tuple(line))
        return cls(engine, table, columns, by_class, listed)

    def totals(self, column: str) -> list[tuple[str, int, float]]:
        """A `listed` column's values in order, each with its rows and weight."""
        assert self.listed is not None
        alike = ((value, [*lines]) for value, lines in groupby(self.listed[column], itemgetter(0)))
        return [(value, sum(x[2] for x in lines), sum(x[3] for x in lines)) for value, lines in alike]

    def profiles(self) -> dict[str, Text]:
        """Of the columns that are not wholly NULL."""
        if self.listed is not None:
            rows = {column: {value: n for value, n, _ in self.totals(column)} for column in self.columns}
            return {column: Text.of(values) for column, values in rows.items() if values}
        query = self.engine.step(
            "columns/text_profile", tally=self.table, number=literal(_NUMBER), date=literal(_DATE)
        )
        return {self.columns[at]: Text(*seen) for at, *seen in self.engine.fetch(query)}

    def rows_of(self, column: str) -> Sql:
        """Each `value` of one column, in rows whose `w` add up to its weight, to follow FROM."""
        query = "(SELECT value, w FROM {tally} AS tally WHERE position = {position})"
        return sql(query, tally=self.table, position=self.columns.index(column))
