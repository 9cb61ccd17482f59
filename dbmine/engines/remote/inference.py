"""Find the kind of every value in a query, since what an operator means depends on it.

The walk also writes out the shorthands that only DuckDB has: EXCLUDE, REPLACE, GROUP BY ALL, and an alias
used within its own SELECT.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

from sqlglot import exp

Kind: TypeAlias = str
"""A family of types, such as "integer". A list is "integer[]", and "" is unknown."""
Columns: TypeAlias = dict[str, Kind]

_TYPES = {
    "integer": "TINYINT SMALLINT INT BIGINT INT128 UTINYINT USMALLINT UINT UBIGINT UINT128",
    "float": "FLOAT DOUBLE",
    "decimal": "DECIMAL",
    "text": "TEXT VARCHAR ENUM",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP TIMESTAMPNTZ TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS",
    "instant": "TIMESTAMPTZ",
    "time": "TIME",
    "interval": "INTERVAL",
    "opaque": "JSON VARBINARY BLOB",
}
_RESULTS = {
    "integer": """count countif rownumber rank denserank ntile length datediff epoch_us epoch_ns bit_count
        sign monotonically_increasing_id year quarter month day hour minute dayofweek dayofweekiso
        grouping getbit""",
    "float": """div avg exp ln log pow sqrt tanh sin cos variance variancepop stddev stddevpop stddevsamp
        corr covarpop covarsamp percentilecont median timetounix fsum percentrank cumedist""",
    "text": "substring md5 lower upper trim concat dpipe chr groupconcat replace regexpreplace left right",
    "boolean": "boolean not and or exists isnan isinf isfinite regexplike logicalor logicaland arraycontains",
    "text[]": "split",
    "timestamp": "unixtotime",
    "interval": "interval",
}
_LIKE_FIRST = """paren alias neg abs floor ceil round trunc min max sum nullif window filter ignorenulls
    anyvalue lag lead first last firstvalue lastvalue argmin argmax percentiledisc collate arraysort
    bitwiseoragg bitwiseandagg bitwiseleftshift bitwiserightshift"""
_LIKE_WIDEST = "add sub mul mod intdiv coalesce least greatest bitwiseand bitwiseor bitwisexor"
_NARROW_TO_WIDE = ["", "boolean", "integer", "decimal", "float", "interval", "date", "timestamp", "instant"]

_TYPE_KINDS = {type: kind for kind, types in _TYPES.items() for type in types.split()}
_RULES = {
    **{operator: kind for kind, operators in _RESULTS.items() for operator in operators.split()},
    **dict.fromkeys(_LIKE_FIRST.split(), "first"),
    **dict.fromkeys(_LIKE_WIDEST.split(), "widest"),
}


def kind(node: exp.Expr) -> Kind:
    """What `annotate` found."""
    return str(node.meta.get("kind", ""))


def operator(node: exp.Expr) -> str:
    """sqlglot's name for what a node does, or a function's own if sqlglot does not know it."""
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def operands(node: exp.Expr) -> list[exp.Expr]:
    given = [node.args.get(key) for key in node.arg_types]
    flat = [one for value in given for one in (value if isinstance(value, list) else [value])]
    return [one for one in flat if isinstance(one, exp.Expr)]


@cache
def kind_of_name(type: str) -> Kind:
    return kind_of_type(exp.DataType.build(type, dialect="duckdb", udt=True))


def kind_of_type(type: exp.DataType) -> Kind:
    if type.is_type("array"):
        return kind_of_type(type.expressions[0]) + "[]"
    return "interval" if isinstance(type.this, exp.Expr) else _TYPE_KINDS.get(type.this.name, "")


@dataclass
class _Scope:
    """The names that one SELECT can see."""

    tables: Mapping[str, Columns]
    outer: _Scope | None
    sources: dict[str, Columns] = field(default_factory=dict)
    aliases: dict[str, exp.Expr] = field(default_factory=dict)

    def find(self, column: exp.Column) -> Kind | None:
        for alias, columns in self.sources.items():
            if column.table in ("", alias) and column.name in columns:
                return columns[column.name]
        return self.outer.find(column) if self.outer else None


def annotate(query: exp.Expr, tables: Mapping[str, Columns], outer: _Scope | None = None) -> Columns:
    """Mark each value with its kind, and give the query's columns."""
    if ctes := query.args.get("with_"):
        tables = ChainMap({}, tables)  # type: ignore[arg-type]
        for cte in ctes.expressions:
            tables[cte.alias] = _renamed(cte, annotate(cte.this, tables, outer))
    if isinstance(query, exp.SetOperation):
        left, right = (annotate(side, tables, outer) for side in (query.this, query.expression))
        others = [*right.values(), *[""] * len(left)]
        return {name: _widest([one, other]) for (name, one), other in zip(left.items(), others, strict=False)}
    if isinstance(query, exp.Select):
        return _select(query, _Scope(tables, outer))
    return _source(query, _Scope(tables, outer))


def _select(select: exp.Select, scope: _Scope) -> Columns:
    first = select.args.get("from_")
    for part in [*([first] if first else []), *select.args.get("joins", [])]:
        scope.sources[part.this.alias_or_name] = _source(part.this, scope)
        if condition := part.args.get("on"):
            _value(condition, scope)
    select.set("expressions", [one for cell in select.expressions for one in _expanded(cell, scope)])
    columns: Columns = {}
    for at, cell in enumerate(select.expressions):
        if cell.is_star and not isinstance(cell, exp.Query):
            columns.update(_starred(cell, scope))
            continue
        columns[cell.alias_or_name or f"#{at}"] = _value(cell, scope)
        if isinstance(cell, exp.Alias):
            scope.aliases[cell.alias] = cell.this
    for clause in ("where", "group", "having", "qualify", "order", "windows"):
        for part in select.args.get(clause) or [] if clause == "windows" else [select.args.get(clause)]:
            if part:
                _value(part, scope)
    _spell_out_grouping(select)
    return columns


def _source(source: exp.Expr, scope: _Scope) -> Columns:
    if isinstance(source, exp.Subquery | exp.Lateral):
        return _renamed(source, annotate(source.this, scope.tables, scope))
    if isinstance(source, exp.Values):
        rows = [[_value(cell, scope) for cell in row.expressions] for row in source.expressions]
        return _renamed(
            source, {f"col{at}": _widest(cells) for at, cells in enumerate(zip(*rows, strict=True))}
        )
    if isinstance(source, exp.Unnest):
        return _renamed(source, {"unnest": _value(source.expressions[0], scope).removesuffix("[]")})
    if isinstance(source.this, exp.GenerateSeries):
        return _renamed(source, {"range": "integer"})
    return _renamed(source, scope.tables.get(source.name, {}))


def _renamed(source: exp.Expr, columns: Columns) -> Columns:
    names = source.alias_column_names
    return dict(zip([*names, *list(columns)[len(names) :]], columns.values(), strict=False))


def _starred(star: exp.Expr, scope: _Scope) -> Columns:
    chosen = [columns for alias, columns in scope.sources.items() if star.text("table") in ("", alias)]
    return {name: found for columns in chosen for name, found in columns.items()}


def _expanded(cell: exp.Expr, scope: _Scope) -> list[exp.Expr]:
    star = cell.this if isinstance(cell, exp.Column) else cell
    if not isinstance(star, exp.Star) or not (star.args.get("except_") or star.args.get("replace")):
        return [cell]
    excluded = {column.name for column in star.args.get("except_") or ()}
    replaced = {value.alias: value for value in star.args.get("replace") or ()}
    return [
        replaced.get(name) or exp.column(name, cell.text("table") or None, quoted=True)
        for name in _starred(cell, scope)
        if name not in excluded
    ]


def _spell_out_grouping(select: exp.Select) -> None:
    group = select.args.get("group")
    if group and group.args.get("all"):
        cells = enumerate(select.expressions, 1)
        keys = [exp.Literal.number(at) for at, cell in cells if not cell.find(exp.AggFunc, exp.Window)]
        select.set("group", exp.Group(expressions=keys) if keys else None)


def _value(node: exp.Expr, scope: _Scope) -> Kind:
    if isinstance(node, exp.Column):
        found = _column(node, scope)
    elif isinstance(node, exp.Query):
        found = next(iter(annotate(node, scope.tables, scope).values()), "")
    elif isinstance(node, exp.Literal):
        digits = node.name.lower()
        found = (
            "text"
            if node.is_string
            else "float"
            if "e" in digits
            else "decimal"
            if "." in digits
            else "integer"
        )
    else:
        found = _result(node, [_value(operand, scope) for operand in operands(node)])
    node.meta["kind"] = found
    return found


def _column(column: exp.Column, scope: _Scope) -> Kind:
    found = scope.find(column)
    if found is not None or column.table or column.name not in scope.aliases:
        return found or ""
    meant = scope.aliases[column.name]
    # Every engine takes a bare alias in these two clauses.
    place = column.parent.parent if isinstance(column.parent, exp.Ordered) else column.parent
    if not (isinstance(place, exp.Order | exp.Group) and isinstance(place.parent, exp.Select)):
        column.replace(exp.Paren(this=meant.copy())).meta["kind"] = kind(meant)
    return kind(meant)


def _result(node: exp.Expr, given: list[Kind]) -> Kind:
    name = operator(node)
    if isinstance(node, exp.Cast):
        return kind_of_type(node.to)
    if isinstance(node, exp.Predicate):
        return "boolean"
    if name in ("case", "if"):
        return _widest(given[1:] if node.this else given)
    if name in ("array", "arrayagg"):
        return _widest(given) + "[]"
    if name in ("bracket", "explode"):
        return given[0].removesuffix("[]")
    if name in ("timestamptrunc", "datetrunc"):
        return "instant" if "instant" in given else "timestamp"
    if (name, *given) in (("sub", "date", "date"), ("sum", "boolean")):
        return "integer"
    rule = _RULES.get(name, "")
    return given[0] if rule == "first" else _widest(given) if rule == "widest" else rule


def _widest(kinds: Iterable[Kind]) -> Kind:
    return max(
        kinds, key=lambda one: _NARROW_TO_WIDE.index(one) if one in _NARROW_TO_WIDE else 99, default=""
    )
