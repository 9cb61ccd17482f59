"""What the trees of an ensemble split on: columns, and numbers that are derived from them.

Each is defined once, as an expression of the scoring plan. Training runs the same expression.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from sqlglot import exp

from dbmine.columns.features import from_number
from dbmine.columns.types import Column, Value
from dbmine.models.plans import nodes
from dbmine.models.plans.nodes import Node

Kind: TypeAlias = Literal[
    "number", "category", "target", "frequency", "weekday", "month", "day", "hour", "sum", "product", "ratio",
    "nonzero",
]  # fmt: skip
TABLED = ("target", "frequency")
PAIRS = ("sum", "product", "ratio")
DATE_PARTS = {"date": ("weekday", "month", "day"), "timestamp": ("weekday", "month", "day", "hour")}

_DAY = 86_400


@dataclass(frozen=True)
class Term:
    """A number is a DOUBLE: dates in days since 1970, and timestamps in seconds since then, in UTC."""

    kind: Kind
    columns: tuple[int, ...]
    """Positions among the model's inputs: two for a sum, a product or a ratio, and else one."""
    factor: float = 1.0
    """What a sum multiplies its second column by."""
    categories: tuple[Value, ...] = ()
    levels: tuple[int, ...] = ()
    """The rank of a statistic: for a missing value, for each of the `categories`, and for any other."""
    of_class: str | None = None
    """Of more than two classes, the one whose rate a target statistic is."""
    zero: tuple[float, float] = (0.0, 0.0)
    """For "nonzero": above the first and up to the second, an import sees 0, which it takes for missing."""
    fill: float | None = None
    """For "nonzero": what first replaces a missing value."""

    def check(self, inputs: Sequence[Column]) -> None:
        by_category = self.kind in ("category", *TABLED)
        sound = len(self.columns) == 1 + (self.kind in PAIRS) and all(
            0 <= at < len(inputs) and inputs[at].categorical == by_category for at in self.columns
        )
        if not sound or len(self.levels) != (len(self.categories) + 2) * (self.kind in TABLED):
            raise ValueError("a term does not fit the inputs")

    def label(self, inputs: Sequence[Column]) -> str:
        first, last = (inputs[self.columns[at]].name for at in (0, -1))
        if self.kind == "sum":
            factor = "" if abs(self.factor) == 1 else f"{abs(self.factor):g} * "
            return f"{first} {'+' if self.factor > 0 else '-'} {factor}{last}"
        if self.kind in PAIRS:
            return f"{first} {'*' if self.kind == 'product' else '/'} {last}"
        if self.kind in TABLED:
            return f"{self.kind}_rank({first}{'' if self.of_class is None else ', ' + self.of_class})"
        return first if self.kind in ("number", "category") else f"{self.kind}({first})"

    def derived(self, inputs: Sequence[Column], operands: Sequence[Node]) -> Node:
        """A date's part or a pair's value, from its columns' `operand`s. Every step is exact or IEEE."""
        first, last = operands[0], operands[-1]
        if self.kind == "sum":
            return nodes.total([first, nodes.times(nodes.double(self.factor), last)])
        if self.kind == "product":
            return nodes.times(first, last)
        if self.kind == "ratio":
            return nodes.case(
                [(nodes.compare(exp.NEQ, last, nodes.integer(0)), nodes.divided(first, last))], exp.Null()
            )
        if self.kind == "nonzero":
            x = first if self.fill is None else nodes.coalesce(first, nodes.double(self.fill))
            low, high = map(nodes.double, self.zero)
            away = nodes.any_of([nodes.compare(exp.LTE, x, low), nodes.compare(exp.GT, x, high)])
            return nodes.case([(away, x)], exp.Null())
        if self.kind == "hour":
            return _modulo(_quotient(first, 3600), 24)
        days = _quotient(first, _DAY) if inputs[self.columns[0]].family == "timestamp" else first
        if self.kind == "weekday":
            return _linear(_modulo(_linear(days, 1, 3), 7), 1, 1)  # Monday is 1
        # Neri and Schneider's (2023) calendar, whose years start in March.
        of_century = _quotient(_modulo(_linear(days, 4, 4 * 719_468 + 3), 146_097), 4)
        fifths = _linear(_quotient(_modulo(_linear(of_century, 4, 3), 1461), 4), 5, 2)
        if self.kind == "day":
            return _linear(_quotient(_modulo(fifths, 153), 5), 1, 1)
        return _linear(_modulo(_linear(_quotient(fifths, 153), 1, 2), 12), 1, 1)


def threshold(column: Column, cut: Value) -> Value:
    """A cut of a column's number, in the column's own terms: a date again, if it was one."""
    return from_number(column, float(cut) // 1 if column.family == "date" else float(cut))


def operand(number: Node) -> Node:
    """A number that is safe for arithmetic: some engines raise an error where a product is out of range."""
    size = exp.Abs(this=number)
    tiny, finite = (nodes.compare(exp.LT, size, nodes.double(limit)) for limit in (1e-50, 1e50))
    return nodes.case([(tiny, nodes.double(0)), (finite, number)], exp.Null())


def _linear(x: Node, factor: int, shift: int) -> Node:
    return nodes.total([x if factor == 1 else nodes.times(nodes.integer(factor), x), nodes.integer(shift)])


def _quotient(x: Node, divisor: int) -> Node:
    return exp.Anonymous(this="FLOOR", expressions=[nodes.divided(x, nodes.double(divisor))])


def _modulo(x: Node, divisor: int) -> Node:
    return nodes.minus(x, nodes.times(nodes.integer(divisor), _quotient(x, divisor)))
