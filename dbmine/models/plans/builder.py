"""How a scoring plan reads a row, and spells whatever differs between dialects."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from sqlglot import exp

from dbmine.columns.features import per_number
from dbmine.columns.types import NUMBERS, TEMPORAL, Column, Value, convert, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, literal
from dbmine.engines.kernels import Kernel
from dbmine.engines.tables import Table
from dbmine.models.plans import hashing, literals, nodes
from dbmine.models.plans.dialects import DIALECTS, DUCKDB, Dialect
from dbmine.models.plans.nodes import Node, spelled, verbatim
from dbmine.models.plans.reading import Reading
from dbmine.models.plans.writer import Writer, deferred

_LINEAR = 48
"""DuckDB tries a list's categories one by one, so a longer list is first narrowed by their order."""
_BRANCHES = 16
_REPEATS = 4
_JOINED_KEYS, _MOST_JOINS = 5, 16
_GUESSES = {
    "BOOLEAN": "typeof({0}) = 'BOOLEAN'",
    "DOUBLE": "regexp_matches(typeof({0}), '^(U?[A-Z]*INT(EGER)?$|FLOAT|DOUBLE|DECIMAL)')",
}

_Keyed: TypeAlias = Sequence[tuple[Value, Node]]
"""Categories, each with its literal."""


@dataclass(frozen=True)
class Pairing:
    """The plan reads each row once beside every row of a table, and only one such pair has its answers."""

    table: str
    columns: Sequence[str]
    row: str
    """The name of the column that numbers the source's rows."""
    chosen: Node


@dataclass(frozen=True)
class Lookup:
    """What an expression from `lookup` stands for, so that those of many models can share one list."""

    position: Node
    values: Sequence[Value]
    type: str


@dataclass
class ExpressionBuilder:
    """Conditions on a column are never true where it is missing, but may be NULL: do not negate them."""

    dialect: str = "duckdb"
    source: Table | None = None
    """The table to be scored, if it is known. Its types may have been guessed differently from training."""
    row: str | None = None
    """The name of a struct that holds the row, in a macro."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    engine: Engine | None = None
    """Where the query is about to run, in `predict`."""
    any_type: bool = False
    """Without a `source`, let DuckDB adapt to each column's type when it binds the query."""
    guessed: bool = False
    """The same, but only for text that a file reader would take for booleans or numbers."""
    widened: bool = False
    """Without a `source`, whole and decimal numbers may have become floats, and so hold NaN."""
    macro: Literal["scalar", "table"] | None = None
    """The kind of stored macro that the plan is for."""
    readings: dict[str, Reading] = field(default_factory=dict)
    tables: dict[str, tuple[Sequence[str], Sequence[Sequence[str]]]] = field(default_factory=dict)
    """Rows of constants that the plan reads by name, each after its columns' names."""
    stored: dict[str, str] = field(default_factory=dict)
    """The query for any of those that the statement does not carry itself."""
    pairing: Pairing | None = None
    derived: Mapping[str, Callable[[], tuple[Node, str]]] = field(default_factory=dict)
    """The value and the type of each column that a transform makes, by its name in lower case."""
    stages: list[dict[str, Node]] = field(default_factory=list)
    """Those that the derived columns need. They come before any plan's."""
    _derived_readings: dict[str, Reading] = field(default_factory=dict)
    _long_lists: int = 0
    _kernels: list[object] = field(default_factory=list)
    outer_cases: int = 0
    """How many CASEs the plan's expressions will be put inside."""

    @cached_property
    def syntax(self) -> Dialect:
        return DIALECTS[self.dialect]

    @property
    def max_case_depth(self) -> int:
        """A plan whose CASEs would nest deeper must flatten them."""
        return self.syntax.max_case_depth - self.outer_cases

    @property
    def has_kernels(self) -> bool:
        return bool(self.engine and self.engine.kernels)

    def name_of(self, column: str) -> str:
        """What the source calls a column of the training table."""
        if self.source:
            return self.source.find(column)
        return self.renamed.get(column) or literals.column_name(self.syntax, column)

    def column(self, column: Column) -> Node:
        """The column as it stands in the source."""
        return verbatim(self._reading(column).column)

    def value(self, column: Column) -> Node:
        """The column in its training type, unless it compares rightly as it is."""
        return verbatim(self._reading(column).value)

    def type_of(self, column: Column) -> str:
        """The type that `column` gives."""
        return self._reading(column).found or column.type

    def missing(self, column: Column) -> Node:
        """NULL or NaN. This one is never NULL itself."""
        reading = self._reading(column)
        null = exp.Is(this=verbatim(reading.value), expression=exp.Null())
        return nodes.any_of([null, verbatim(reading.is_nan)]) if reading.is_nan else null

    def present(self, column: Column) -> Node:
        return exp.Not(this=nodes.grouped(self.missing(column)))

    def at_most(self, column: Column, cut: Value) -> Node:
        return self._compare(exp.LTE, column, cut)

    def above(self, column: Column, cut: Value) -> Node:
        test, is_nan = self._compare(exp.GT, column, cut), self._reading(column).is_nan
        if is_nan and self.syntax.nan != "unordered":
            return nodes.all_of([test, exp.Not(this=verbatim(is_nan))])
        return test

    def among(self, column: Column, values: Sequence[Value]) -> Node:
        """Whether a categorical column holds one of the values, byte for byte."""

        def test(subject: Node, keyed: _Keyed) -> Node:
            # A list does not cast a subject of another type, as IN does.
            typed = column.family == "text" or (column.family == "integer" and self.source is not None)
            self._long_lists += typed and len(keyed) >= _JOINED_KEYS
            return self.is_in(subject, [key for _, key in keyed], typed and self._long_lists > _MOST_JOINS)

        return self._by_category(column, values, test)

    def is_in(self, subject: Node, keys: list[Node], one_of_many: bool) -> Node:
        """DuckDB 1.5 plans each long IN as a join, and never finishes with thousands. So those are lists."""
        if len(keys) == 1:
            return exp.EQ(this=subject, expression=keys[0])
        if self.syntax is DUCKDB and one_of_many and len(keys) >= _JOINED_KEYS:
            listed = exp.Anonymous(this="list_value", expressions=keys)
            return exp.Anonymous(this="list_contains", expressions=[listed, subject])
        lists = [keys[at : at + self.syntax.max_list] for at in range(0, len(keys), self.syntax.max_list)]
        return nodes.any_of([exp.In(this=subject, expressions=listed) for listed in lists])

    def mapping(self, column: Column, results: Mapping[Value, Node], otherwise: Node) -> Node:
        """A constant number per category, and `otherwise` for a missing or unseen one."""

        def choice(subject: Node, keyed: _Keyed) -> Node:
            ifs = [exp.If(this=key, true=results[value]) for value, key in keyed]
            return exp.Case(this=subject, ifs=ifs, default=otherwise) if ifs else otherwise

        def hashed(subject: Node, keyed: _Keyed) -> Node:
            found, rest = hashing.lookup(subject, keyed, results)
            return nodes.coalesce(found, choice(subject, rest))

        if self.syntax is DUCKDB and len(results) > hashing.MANY and column.family not in TEMPORAL:
            return self._by_category(column, list(results), hashed, narrow=False)
        return self._by_category(column, list(results), choice)

    def place(self, column: Column, values: Sequence[Value]) -> Node:
        """A category's place among `values`, counted from 1, or else 0. In DuckDB a list beats a CASE."""
        reading = self._reading(column)
        text = family(reading.type) == column.family == "text"
        guesses = (self.guessed or self.any_type) and any(self._keys(column, values, to) for to in _GUESSES)
        if self.syntax is DUCKDB and text and not guesses and len(values) > _BRANCHES:
            labels = ", ".join(literal(value).text for value in values)
            return nodes.coalesce(
                verbatim(f"list_position([{labels}], {reading.category})"), nodes.integer(0)
            )
        places = {value: nodes.integer(at) for at, value in enumerate(values, 1)}
        return self.mapping(column, places, nodes.integer(0))

    def number(self, column: Column, bounded: bool = False) -> Node:
        """The DOUBLE that `Feature.number` is in training, or NULL where it is missing.

        If it is `bounded`, by a test that it is below some limit, NaN may stay: it fails that test too.
        """
        reading, to_double = self._reading(column), self.syntax.to_double.format
        if column.family in TEMPORAL:
            ticks = verbatim(
                to_double(literals.moment(self.syntax, column.type).ticks.format(reading.finite))
            )
            unit = per_number(column) if self.syntax is DUCKDB else min(per_number(column), 10**6)
            return ticks if unit == 1 else nodes.divided(ticks, nodes.double(unit))
        number = reading.value if reading.found == "DOUBLE" else to_double(reading.value)
        if bounded and self.syntax.nan != "unknown":
            return verbatim(number)
        if reading.is_nan and self.syntax.nan == "greatest":
            return verbatim(f"NULLIF({number}, {literals.double(self.syntax, math.nan)})")
        return verbatim(f"CASE WHEN NOT {reading.is_nan} THEN {number} END" if reading.is_nan else number)

    def will_cut(self, column: Column, cuts: Iterable[Value]) -> None:
        """Say where a plan goes on to compare a column's `number`, so that an export's check tries there."""

    def constant(self, value: Value | None, type: str) -> Node:
        """A stored value, such as a class, as a result in its own type."""
        return nodes.constant(literals.result(self.syntax, value, type))

    def equals(self, result: Node, value: Value, type: str) -> Node:
        """Whether a result is this very value: a collation must not merge two classes."""
        key = literals.constant(self.syntax, value, type)
        if family(type) == "text":
            result, key = spelled(self.syntax.exact_text, result), self.syntax.exact_key.format(key)
        return nodes.compare(exp.EQ, result, nodes.constant(key))

    def lookup(self, position: Node, values: Sequence[Value], type: str) -> Node:
        """The value at a position counted from 0, in time that hardly depends on their number."""
        found = self._lookup(position, values, type)
        found.meta["lookup"] = Lookup(position, values, type)
        return found

    def _lookup(self, position: Node, values: Sequence[Value], type: str) -> Node:
        if self.syntax is not DUCKDB or len(values) <= _BRANCHES:
            return bisect(position, [self.constant(value, type) for value in values])
        places = {value: at for at, value in enumerate(dict.fromkeys(values))}
        if len(values) > _REPEATS * len(places):  # as the classes of a tree's leaves do
            position = _element(position, [places[value] for value in values], "INTEGER")
            values = [*places]
        return _element(position, values, type)

    def least(self, values: Sequence[Node]) -> Node:
        """Of values that are not NULL."""
        return self._extreme(self.syntax.extremes[0], values)

    def greatest(self, values: Sequence[Node]) -> Node:
        return self._extreme(self.syntax.extremes[1], values)

    def exp(self, power: Node) -> Node:
        """Of a power that is not positive. Some engines raise an error on underflow, so it is bounded."""
        return spelled(self.syntax.exp, self.greatest([power, nodes.double(-300)]))

    def by_kernel(self, key: str, kernel: Kernel, cells: Sequence[Node]) -> Node:
        """The DOUBLE[] that one of the engine's kernels makes of a row's cells, in which NULL becomes NaN."""
        assert self.engine and self.engine.kernels
        row = ", ".join(f"coalesce(CAST({{{at}}} AS DOUBLE), 'nan')" for at in range(len(cells)))
        return spelled(self.engine.kernels.call(key, kernel, Sql(f"[{row}]"), self._kernels).text, *cells)

    def text_of(self, node: Node) -> str:
        return Writer(self.syntax).write(node)

    def _extreme(self, function: str, values: Sequence[Node]) -> Node:
        if len(values) > (most := self.syntax.max_arguments):
            parts = [self._extreme(function, values[at : at + most]) for at in range(0, len(values), most)]
            return self._extreme(function, parts)
        return exp.Anonymous(this=function, expressions=list(values)) if values[1:] else values[0]

    def _compare(self, operator: Callable[..., Node], column: Column, cut: Value) -> Node:
        value, limit = self._reading(column).value, literals.cut(self.syntax, cut, column.type)
        if column.family in TEMPORAL and (moment := literals.moment(self.syntax, column.type)).by_ticks:
            value, limit = moment.ticks.format(value), str(literals.ticks(cut, column.type))
        elif self.any_type and column.family in NUMBERS and _fits_double(cut):
            value = self.syntax.to_double.format(value)
        return operator(this=verbatim(value), expression=verbatim(limit))

    def _by_category(
        self,
        column: Column,
        values: Sequence[Value],
        choose: Callable[[Node, _Keyed], Node],
        narrow: bool = True,
    ) -> Node:
        """A choice by the column's value, in whichever type the source holds it."""
        reading = self._reading(column)
        subject, keyed = reading.category, self._keys(column, values, reading.type)
        is_text = family(reading.type) == column.family == "text"
        # Categories that end in spaces came with their padding, or from no CHAR.
        if is_text and self.syntax.unpadded != "{0}" and not any(str(v).endswith(" ") for v in values):
            subject = self.syntax.exact_text.format(self.syntax.unpadded.format(reading.column))
        if self.syntax is not DUCKDB or not is_text:
            return choose(verbatim(subject), keyed)
        guesses = [
            (verbatim(test.format(reading.column)), choose(verbatim(reading.cast("TRY_CAST", type)), keys))
            for type, test in (_GUESSES if self.guessed or self.any_type else {}).items()
            if (keys := self._keys(column, values, type))
        ]
        subject = DUCKDB.exact_text.format(reading.column) if guesses else subject
        text = verbatim(subject)
        return nodes.case(guesses, _narrowed(text, keyed, choose) if narrow else choose(text, keyed))

    def _keys(self, column: Column, values: Sequence[Value], type: str) -> _Keyed:
        """The categories that a column of this type can hold."""
        syntax = self.syntax
        if family(type) != column.family and family(type) in ("boolean", *NUMBERS):
            pairs = [(value, convert(value, family(type))) for value in values]
            return [
                (value, verbatim(literals.constant(syntax, to, type)))
                for value, to in pairs
                if to is not None
            ]
        if column.family in TEMPORAL and literals.moment(syntax, column.type).by_ticks:
            return [(value, nodes.integer(literals.ticks(value, column.type))) for value in values]
        key = syntax.exact_key if column.family == "text" else "{0}"
        return [
            (value, verbatim(key.format(literals.constant(syntax, value, column.type)))) for value in values
        ]

    def _reading(self, column: Column) -> Reading:
        if derive := self.derived.get(column.name.lower()):
            if column.name not in self._derived_readings:
                node, type = derive()
                self._derived_readings[column.name] = Reading(
                    self.syntax, column, deferred(self.syntax, node), type, False, False
                )
            return self._derived_readings[column.name]
        if column.name not in self.readings:
            name = self.name_of(column.name)
            text = ".".join(literals.quote(self.syntax, part) for part in filter(None, [self.row, name]))
            found = self.source.schema[name] if self.source else None
            self.readings[column.name] = Reading(
                self.syntax, column, text, found, self.any_type, self.widened
            )
        return self.readings[column.name]


def _element(position: Node, values: Sequence[Value], type: str) -> Node:
    """Of a DuckDB list."""
    element = literals.duckdb_type(type)
    if family(type) in ("integer", "float"):
        array = literals.packed(values, element)
    else:
        array = f"CAST([{', '.join(literals.constant(DUCKDB, v, type) for v in values)}] AS {element}[])"
    return spelled("{0}[{1} + 1]", verbatim(array), nodes.grouped(position))


def _fits_double(cut: Value) -> bool:
    """Whether whole and decimal numbers fall on the same side of a cut when all become doubles."""
    return isinstance(cut, float) or len(str(cut)) < 15


def _narrowed(subject: Node, keyed: _Keyed, choose: Callable[[Node, _Keyed], Node]) -> Node:
    if len(keyed) <= _LINEAR:
        return choose(subject, keyed)
    ordered = sorted(keyed, key=lambda pair: str(pair[0]))
    size = math.ceil(len(ordered) / 4)
    parts = [ordered[at : at + size] for at in range(0, len(ordered), size)]
    tests = [
        (exp.LTE(this=subject, expression=part[-1][1]), _narrowed(subject, part, choose)) for part in parts
    ]
    return nodes.case(tests[:-1], tests[-1][1])


def bisection_depth(count: int) -> int:
    """How deep `bisect` nests its CASEs."""
    return 1 if count <= _BRANCHES else 1 + bisection_depth(max(math.ceil(count / _BRANCHES), _BRANCHES))


def bisect(position: Node, values: Sequence[Node], first: int = 0) -> Node:
    """The value at a position counted from `first`, found in a few steps."""
    if len(values) <= _BRANCHES:
        ifs = [exp.If(this=nodes.integer(at), true=value) for at, value in enumerate(values[:-1], first)]
        return exp.Case(this=position, ifs=ifs, default=values[-1]) if ifs else values[0]
    size = max(math.ceil(len(values) / _BRANCHES), _BRANCHES)
    parts = [
        (
            nodes.compare(exp.LT, position, nodes.integer(first + at + size)),
            bisect(position, values[at : at + size], first + at),
        )
        for at in range(0, len(values), size)
    ]
    return nodes.case(parts[:-1], parts[-1][1])
