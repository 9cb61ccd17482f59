"""The metric of `explain_change`. Its text is matched against a few forms, and never run."""

import re
from dataclasses import dataclass

from dbmine.algorithms.deviations.comparison.pooled import counterpart
from dbmine.algorithms.series.gathering import amount
from dbmine.call import Call
from dbmine.columns.roles import cleaned
from dbmine.engines.fragments import Sql, alias, cast, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error

_TERM = r'\s*(sum|avg|mean|rate|count)\s*\((\s*"(?:[^"]|"")+"\s*|[^()"]*)\)\s*'
_EXPRESSION = re.compile(r"(?is)(distinct|case)\s.*|[^\"].*[-+*/<>=:,].*")
_FORM = re.compile(rf"{_TERM}(?:/{_TERM})?", re.I)


@dataclass(frozen=True)
class Total:
    """The sum of a column, or with `counts` the rows where it is not NULL. With no column, all rows."""

    column: str | None
    counts: bool

    def term(self, call: Call, table: Table) -> Sql:
        """What a row adds."""
        if self.column is None:
            return cast(1, "DOUBLE")
        if not self.counts:
            known = call.engine.step("columns/as_float", value=amount(table, self.column))
            return sql("coalesce({x}, 0e0)", x=known)
        column = table.find(self.column)
        value = cleaned(call.engine, column, table.schema[column])
        return sql("CASE WHEN {x} IS NULL THEN 0e0 ELSE 1e0 END", x=value)


@dataclass(frozen=True)
class Metric:
    """A total, or the ratio of two. A mean is a sum over a count."""

    over: Total
    under: Total | None = None

    @property
    def columns(self) -> list[str]:
        return [total.column for total in (self.over, self.under) if total and total.column is not None]

    def cells(self, call: Call, table: Table) -> list[Sql]:
        """A row's part in the numerator, `y`, and in the denominator, `d`."""
        under = self.under.term(call, table) if self.under else cast(0, "DOUBLE")
        return [alias(self.over.term(call, table), "y"), alias(under, "d")]


def parse_metric(text: str, table: Table) -> Metric:
    form = _FORM.fullmatch(text)
    if counterpart(table, text) or not re.search(r"[(/*+]", text):
        column = table.find(text)
        rate = table.schema[column] == "BOOLEAN"
        return Metric(Total(column, False), Total(column, True) if rate else None)
    totals, arguments = ("sum", "count"), [form[2], form[4] or ""] if form else []
    # Beyond a name, such as "distinct x" or "price * units". A misspelt name gets the nearest, further on.
    computed = [x for x in arguments if _EXPRESSION.fullmatch(x.strip()) and not counterpart(table, x)]
    if (computed or not form) and re.search(r"\(\s*distinct\b", text, re.I):
        raise Error(
            f"the metric {text!r:.200} uses DISTINCT, whose segments do not add up to the whole. "
            "Give queries with one row for each distinct value, and count(*)."
        )
    if not form or computed or (form[3] and not (form[1].lower() in totals and form[3].lower() in totals)):
        raise Error(
            f"the metric {text!r:.200} is not a column, sum(x), avg(x), count(x), count(*) or a ratio of "
            "sums and counts. Compute anything else as a column, in a query."
        )
    over = _total(form[1], form[2], table)
    if form[3]:
        return Metric(over, _total(form[3], form[4], table))
    return Metric(over, None if form[1].lower() in totals else Total(over.column, True))


def _total(function: str, argument: str, table: Table) -> Total:
    argument, counts = argument.strip(), function.lower() == "count"
    if counts and argument in ("*", "", "1"):
        return Total(None, True)
    column = argument[1:-1].replace('""', '"') if argument.startswith('"') else argument
    return Total(table.find(column), counts)
