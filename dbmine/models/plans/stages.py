"""A plan's stages as one query or one expression. Whatever no output reads is left out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

from sqlglot import exp

from dbmine.models.plans import literals
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.dialects import Dialect
from dbmine.models.plans.nodes import Node, grouped, verbatim
from dbmine.models.plans.plan import Plan
from dbmine.models.plans.writer import Deferring, Margin, Writer

_MOST_REPEATED = 200_000
_MANY_MENTIONS = 1000
_MANY_TERMS = 200
_MOST_COPIED = 20_000
_STAGED = re.compile(r'"(_dm\w+)"')
_NESTING = re.compile(r"""'[^']*'|"[^"]*"|[()]|\bCASE\b|\bEND\b""")
_STACK_PLACES = {"CASE": 5, "END": -5, "(": 3, ")": -3}
_AROUND = 8
"""The places that the statement around an expression takes."""


@dataclass(frozen=True)
class Query:
    body: str
    tables: Mapping[str, str] = field(default_factory=dict)
    """Its common table expressions, apart from it because SQL Server allows them only at the very top."""

    @property
    def text(self) -> str:
        listed = ",\n".join(f"{name} AS (\n{query}\n)" for name, query in self.tables.items())
        return f"WITH {listed}\n{self.body}" if listed else self.body


@dataclass(frozen=True)
class Selection:
    """What a query gives, by the names of the result's columns."""

    added: Mapping[str, Node]
    kept: Sequence[str] | None = None
    """The columns of the source, or None for all."""
    replaced: Mapping[str, Node] = field(default_factory=dict)
    where: Node | None = None
    hidden: Sequence[str] = ()
    """Working columns of the source, to leave out of "all"."""


def query(spell: ExpressionBuilder, plan: Plan, source: str, selection: Selection) -> Query:
    """Each stage is computed once for a row, and none shows in the result. `source` can follow FROM."""
    dialect = spell.syntax
    layout = _Chained if dialect.without else _Joined if dialect.lateral else _Correlated
    return layout(spell, whole(spell, plan), dialect.alias.format(source, "src")).query(selection)


def whole(spell: ExpressionBuilder, plan: Plan) -> Plan:
    """With the stages of a transform before its own."""
    return replace(plan, stages=[*spell.stages, *plan.stages])


def written(spell: ExpressionBuilder, plan: Plan) -> Plan:
    """With each expression as text on one line, so that laying the plan out again costs little."""
    writer = Deferring(spell.syntax)

    def texts(values: Mapping[str, Node]) -> dict[str, Node]:
        return {name: verbatim(writer.write(grouped(node))) for name, node in values.items()}

    return Plan([*map(texts, plan.stages)], texts(plan.outputs), plan.in_place)


def inlined(spell: ExpressionBuilder, plan: Plan, node: Node) -> str:
    """One expression, in which a stage's value is written out wherever it is read."""
    values = {name: value for stage in whole(spell, plan).stages for name, value in stage.items()}
    way_out = 'Use the form "query" or "view"'
    texts: dict[str, str] = {}
    repeated = 0

    def staged(name: str) -> str:
        nonlocal repeated
        if name not in texts:
            texts[name] = f"({writer.write(values[name], '  ')})"
        elif (repeated := repeated + len(texts[name])) > _MOST_REPEATED:
            raise literals.refusal(spell.syntax, "as one expression it would repeat too much work", way_out)
        return texts[name]

    if spell.tables:
        raise literals.refusal(spell.syntax, "it reads a table of its own, so it is no expression", way_out)
    writer = Writer(spell.syntax, staged)
    text = writer.write(node, "")
    places = (_STACK_PLACES.get(token, 0) for token in _NESTING.findall(text))
    if (most := spell.syntax.parser_stack) and max(accumulate(places, initial=_AROUND)) > most:
        raise literals.refusal(spell.syntax, "as one expression it would nest too deep", way_out)
    return text


def bound(spell: ExpressionBuilder, plan: Plan, node: Node) -> str:
    """One DuckDB expression that computes each stage once: a chain of lambdas over a list of one struct.

    Each hands on what later ones read. Nested lambdas need not, but each doubles DuckDB 2's time to plan.
    A correlated subquery would be a join, and several times slower.
    """
    quote = partial(literals.quote, spell.syntax)
    writer = Writer(spell.syntax, lambda name: f"_dm_stage.{quote(name)}")
    links = [writer.write(node)]
    for stage in reversed(whole(spell, plan).stages):
        if own := [name for name in stage if name in writer.read]:
            writer.read.difference_update(own)
            fields = {name: f"_dm_stage.{quote(name)}" for name in sorted(writer.read)}
            # In a correlated subquery, DuckDB 1.5 loses the name of a field that is a macro, as NULLIF is.
            fields |= {name: f"COALESCE({writer.write(stage[name])})" for name in own}
            links.append(f"struct_pack({', '.join(f'{quote(name)} := {x}' for name, x in fields.items())})")
    first, *rest = reversed(links)
    chain = "".join(f", lambda _dm_stage: {link})" for link in rest)
    return f"{'list_transform(' * len(rest)}[{first}]{chain}[1]" if rest else first


def _needed(writer: Writer, plan: Plan, margin: Margin) -> list[dict[str, str]]:
    """The text of the stages that the writer's text so far depends on."""
    stages = [
        {name: writer.write(value, margin) for name, value in stage.items() if name in writer.read}
        for stage in reversed(plan.stages)
    ]
    return [stage for stage in reversed(stages) if stage]


class _Layout:
    """A way to lay out stages. A subclass adds them to `tables` or to `source`."""

    def __init__(self, spell: ExpressionBuilder, plan: Plan, source: str) -> None:
        self.dialect: Dialect = spell.syntax
        self.plan, self.source = plan, source
        self.tables = {
            name: spell.stored.get(name) or literals.inline_rows(spell.syntax, *rows)
            for name, rows in spell.tables.items()
        }
        self.writer = Writer(spell.syntax)
        self.inputs = [reading.column for reading in spell.readings.values()]
        self._copied: dict[str, int] = {}
        """The length of each value of a stage, with all that it reads written out."""

    def query(self, selection: Selection) -> Query:
        replaced = {name: self.output(node) for name, node in selection.replaced.items()}
        added = {name: self.output(node) for name, node in selection.added.items()}
        where = "" if selection.where is None else f"\nWHERE {self.output(selection.where)}"
        star = self.star(replaced)
        kept = [
            self.cell(name, replaced[name]) if name in replaced else self.name(name)
            for name in selection.kept or ()
        ]
        self.check_width(len(kept) + len(added))
        cells = [*([star] if selection.kept is None else kept), *map(self.cell, added, added.values())]
        return Query("SELECT\n  " + ",\n  ".join(cells) + f"\nFROM {self.source}{where}", self.tables)

    def output(self, node: Node) -> str:
        return self.writer.write(node, "  ")

    def star(self, replaced: dict[str, str]) -> str:
        """Put in the stages that the outputs read, and give what selects all the source's own columns."""
        return "src.*"

    def name(self, name: str) -> str:
        return literals.quote(self.dialect, name)

    def cell(self, name: str, value: str) -> str:
        return f"{value} AS {self.name(name)}"

    def cells(self, stage: Mapping[str, str]) -> str:
        self.check_width(len(stage))
        return ",\n".join(f"    {self.cell(name, self.fenced(name, value))}" for name, value in stage.items())

    def fenced(self, name: str, value: str) -> str:
        """For a filter or a top N, DuckDB copies a stage's value to wherever it is read.

        Over many stages the copies multiply, so a fence stops them once they are long.
        """
        if not self.dialect.fence:
            return value
        copies = sum(self._copied.get(read, 0) for read in _STAGED.findall(value))
        fenced = copies > _MOST_COPIED or value.count(" + ") > _MANY_TERMS
        self._copied[name] = 0 if fenced else copies + len(value)
        return self.dialect.fence.format(value) if fenced else value

    def check_width(self, columns: int) -> None:
        if columns > (most := self.dialect.max_columns or columns):
            reason = f"it needs {columns:,} columns at once, and the limit is {most:,}"
            raise literals.refusal(self.dialect, reason, "Use fewer features, classes or outputs")


class _Chained(_Layout):
    """Each stage adds columns to the one before, and the last step leaves them out again."""

    def query(self, selection: Selection) -> Query:
        self.hidden = [*map(self.name, selection.hidden)]
        scored = super().query(selection)
        if not (self.dialect.without_alone and self.hidden and selection.kept is None):
            return scored
        without = (self.dialect.without or "").format(", ".join(self.hidden))
        return replace(scored, body=f"SELECT * {without} FROM (\n{scored.body}\n) AS _dm_outputs")

    def star(self, replaced: dict[str, str]) -> str:
        stages = _needed(self.writer, self.plan, "    ")
        if replaced:
            # In ClickHouse, an alias would hide the column of the same name from the other outputs.
            stages.append({f"_dm_new_{at}": value for at, value in enumerate(replaced.values())})
            replaced.update(zip(replaced, map(self.name, stages[-1]), strict=True))
        for at, stage in enumerate(stages, 1):
            self.tables[f"_dm_stage_{at}"] = f"  SELECT\n    *,\n{self.cells(stage)}\n  FROM {self.source}"
            self.source = f"_dm_stage_{at}"
        self.hidden += [self.name(name) for stage in stages for name in stage]
        self.check_width(len(self.hidden))
        clauses = [
            (None if self.dialect.without_alone else self.dialect.without, self.hidden),
            (self.dialect.replacing, [*map(self.cell, replaced, replaced.values())]),
        ]
        return " ".join(
            ["*", *(form.format(", ".join(listed)) for form, listed in clauses if form and listed)]
        )


class _Joined(_Layout):
    """Each stage is one row, joined to the row of the source."""

    def star(self, replaced: dict[str, str]) -> str:
        stages = _needed(self.writer, self.plan, "    ")
        if len(stages) > (most := self.dialect.max_stages or len(stages)):
            reason = f"it takes {len(stages)} steps, and the limit is {most}"
            raise literals.refusal(self.dialect, reason, "Train a shallower one")
        integers = _whole_numbers(self.plan)
        for at, stage in enumerate(stages, 1):
            paths = [
                f"    {self.name(name)} {'BIGINT' if name in integers else 'DOUBLE'} PATH '$[{position}]'"
                for position, name in enumerate(stage)
            ]
            searches = any(table in value for table in self.tables for value in stage.values())
            lateral = (searches and self.dialect.lateral_subqueries) or self.dialect.lateral or ""
            self.source += "\n" + lateral.format(
                number=at,
                name=self.name(f"_dm_stage_{at}"),
                cells=self.cells(stage),
                values=",\n".join(f"    {value}" for value in stage.values()),
                paths=",\n".join(paths),
                read=self.read_once(" ".join(stage.values())),
            )
            self.inputs += map(self.name, stage)
        return "src.*"

    def read_once(self, text: str) -> str:
        if not self.dialect.read_once or text.count('"') < _MANY_MENTIONS:
            return ""
        pieces = set(text.split('"'))
        read = [column for column in self.inputs if pieces.issuperset(column[1:-1].split('"'))]
        self.check_width(len(read))
        return self.dialect.read_once.format(", ".join(read))


class _Correlated(_Layout):
    """Each output is a subquery over stages that read the row of the source. SQLite has no lateral join."""

    def output(self, node: Node) -> str:
        self.writer.read.clear()
        text = super().output(node)
        return f"(SELECT {text} FROM _dm_stage)" if self.writer.read else text

    def query(self, selection: Selection) -> Query:
        for node in [
            *selection.replaced.values(),
            *selection.added.values(),
            *filter(None, [selection.where]),
        ]:
            self.writer.write(node)
        stages, before = _needed(self.writer, self.plan, "    "), None
        self.check_width(sum(map(len, stages)))
        for at, stage in enumerate(stages, 1):
            name = "_dm_stage" if at == len(stages) else f"_dm_stage_{at}"
            # OFFSET keeps the planner from copying a stage into every use of it.
            rest = f"\n  FROM {before} LIMIT 1 OFFSET 0" if before else ""
            self.tables[name] = "  SELECT\n" + ("    *,\n" if before else "") + self.cells(stage) + rest
            before = name
        return super().query(selection)


def _whole_numbers(plan: Plan) -> set[str]:
    """The values of stages that are integers."""
    names: set[str] = set()

    def whole(node: Node) -> bool:
        if isinstance(node, exp.Case):
            results = [when.args["true"] for when in node.args["ifs"]]
            return all(map(whole, [*results, node.args.get("default") or exp.Null()]))
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Paren | exp.Coalesce):
            return all(map(whole, node.iter_expressions()))
        return node.name in names or isinstance(node, exp.Null) or node.name.lstrip("-").isdecimal()

    for stage in plan.stages:
        names.update([name for name, value in stage.items() if whole(value)])
    return names
