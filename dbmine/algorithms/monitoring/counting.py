"""Count a source's rows in the bins that a model remembers, in one scan for every forty inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from sqlglot import exp

from dbmine.call import Call
from dbmine.columns.roles import aggregate
from dbmine.columns.seen import Seen, shown
from dbmine.columns.types import NUMBERS, TEMPORAL, Column, family
from dbmine.engines.fragments import name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error
from dbmine.models.fitted import About
from dbmine.models.plans import nodes, stages
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

_INPUTS_PER_SCAN = 40
_MOST_BINS = 1000
_COMMONEST, _FEWEST_ROWS = 30, 5
_ROUNDING = 2e-7
"""A float may pass an end of its range by this share, as it does when it is stored as a FLOAT."""


@dataclass
class Input:
    """One input's bins: NULL, then those of training's values, and last those of values outside them."""

    column: Column
    seen: Seen | None
    rows_used: int
    labels: list[str] = field(default_factory=lambda: ["NULL"])
    before: list[float] = field(default_factory=list)
    """Training's rows in each bin, scaled to its sample. Empty if the model does not know."""
    outside: int = 0
    """How many of the bins are for values that training did not have."""
    now: list[int] = field(default_factory=list)
    example: str | None = None
    """An unseen category."""
    fault: str | None = None
    """Why it cannot be compared."""


def count_inputs(call: Call, about: About, source: Table) -> list[Input]:
    engine, seen = call.engine, about.seen_raw
    inputs = [Input(column, seen.get(column.name), about.rows_used) for column in about.reads]
    columns = {column.strip().lower() for column in source.schema}
    for each in inputs:
        each.fault = None if each.column.name.strip().lower() in columns else "the column is gone"
    present = [each for each in inputs if not each.fault]
    if not present:
        raise Error(f"{source.label} has none of the model's inputs.")
    source.refuse_doubts(each.column.name for each in present)
    if len(present) > _INPUTS_PER_SCAN:
        source = engine.pin(source, [source.find(each.column.name) for each in present])
    for start in range(0, len(present), _INPUTS_PER_SCAN):
        _count(call, source, present[start : start + _INPUTS_PER_SCAN])
    return inputs


def _count(call: Call, source: Table, inputs: Sequence[Input]) -> None:
    engine, plan = call.engine, Plan()
    spell = ExpressionBuilder(engine.dialect, source, engine=engine)
    cells, codes = {}, []
    for at, each in enumerate(inputs):
        cells[f"bin_{at}"] = _bin(plan, spell, each, source.schema[source.find(each.column.name)])
        codes.append(sql("{own} + {first}", own=name(f"bin_{at}"), first=at * _MOST_BINS))
    texts = [at for at, each in enumerate(inputs) if each.outside and each.column.family == "text"]
    cells |= {f"value_{at}": spell.column(inputs[at].column) for at in texts}
    read = [name(column) for column in dict.fromkeys(source.find(each.column.name) for each in inputs)]
    narrow = engine.native(sql("SELECT {read} FROM {rows} AS source", read=read, rows=source.sql))
    query = stages.query(spell, plan, f"({narrow})", stages.Selection(cells, kept=[]))
    rows = engine.embed(query.text)
    found = dict(engine.fetch(engine.step("evaluation/bin_counts", codes=codes, rows=rows)))
    if not found:
        raise Error(f"{source.label} has no rows.")
    for at, each in enumerate(inputs):
        each.now = [found.get(at * _MOST_BINS + k, 0) for k in range(len(each.labels))]
    least = 'min(CASE WHEN {x} = {k} THEN CAST({value} AS VARCHAR) COLLATE "binary" END)'
    examples = {
        at: sql(least, x=name(f"bin_{at}"), k=len(inputs[at].labels) - 1, value=name(f"value_{at}"))
        for at in texts
        if inputs[at].now[-1]
    }
    for at, example in zip(examples, aggregate(engine, rows, [*examples.values()]), strict=True):
        inputs[at].example = example


def _bin(plan: Plan, spell: ExpressionBuilder, each: Input, arrived: str) -> Node:
    """A row's bin. This also gives the input its labels, and training's counts."""
    column, seen, kinds = each.column, each.seen, {family(arrived), each.column.family}
    alike = len(kinds) == 1 or kinds <= {*NUMBERS} or kinds == {"date", "timestamp"}
    alike |= seen is None and kinds <= {*NUMBERS, "boolean"}  # an import takes booleans for numbers
    if not (alike or column.categorical):
        each.fault, each.labels = f"was {column.type}, and is {arrived}", ["NULL", "any value"]
        null = exp.Is(this=spell.column(column), expression=exp.Null())
        return nodes.case([(null, nodes.integer(0))], nodes.integer(1))
    counts = seen.histogram.rows if seen and seen.histogram else ()
    if seen and seen.categories:
        node, counts = _by_category(spell, each, seen)
    elif column.family == "boolean":
        each.labels += ["false", "true"]
        node = nodes.case([(spell.among(column, [True]), nodes.integer(2))], nodes.integer(1))
    elif seen and (seen.range or counts) and not column.categorical:
        node = _by_number(plan, spell, each, seen)
    else:
        node, counts = nodes.integer(1), ()
        each.labels += ["any value"]
    if seen and 0 < len(counts) < len(each.labels) and seen.missing < 1:
        gaps = sum(counts) * seen.missing / (1 - seen.missing)
        each.before = [gaps, *counts, *[0] * (len(each.labels) - len(counts) - 1)]
    return nodes.case([(spell.missing(column), nodes.integer(0))], node)


def _by_category(spell: ExpressionBuilder, each: Input, seen: Seen) -> tuple[Node, tuple[int, ...]]:
    """A bin for each of the commonest, one for the other known ones, and one for the unseen."""
    rows = seen.histogram.rows if seen.histogram else ()
    common = [
        at for at in np.argsort(np.negative(rows), kind="stable")[:_COMMONEST] if rows[at] >= _FEWEST_ROWS
    ]
    places = dict.fromkeys(seen.categories, nodes.integer(len(common) + 1))
    places |= {seen.categories[at]: nodes.integer(k) for k, at in enumerate(common, 1)}
    each.labels += [*(each.column.show(seen.categories[at]) for at in common), "other known values", "unseen"]
    each.outside = 1
    own, unlisted = [rows[at] for at in common], round(seen.unlisted * (1 - seen.missing) * each.rows_used)
    counts = (*own, sum(rows) - sum(own), unlisted) if rows else ()
    return spell.mapping(each.column, places, nodes.integer(len(common) + 2)), counts


def _by_number(plan: Plan, spell: ExpressionBuilder, each: Input, seen: Seen) -> Node:
    column, cuts = each.column, seen.histogram.cuts if seen.histogram else ()
    x = spell.number(column, bounded=True)  # NaN has gone to the bin of NULL already
    if column.family in TEMPORAL:  # each stage takes time to plan, and only these repay it
        (x,) = plan.stage("number", [x])
    tests = [
        (nodes.compare(exp.LTE, x, nodes.double(cut)), nodes.integer(k)) for k, cut in enumerate(cuts, 1)
    ]
    each.labels += _intervals(column, cuts)
    if seen.range:
        low, high = seen.range
        slack = _ROUNDING * (column.family in ("float", "decimal"))
        ends = [(exp.LT, low - slack * abs(low)), (exp.GT, high + slack * abs(high))]
        tests[:0] = [
            (nodes.compare(test, x, nodes.double(np.nan_to_num(end))), nodes.integer(k))
            for k, (test, end) in enumerate(ends, len(cuts) + 2)
        ]
        each.labels += [f"below {shown(column, low)}", f"above {shown(column, high)}"]
        each.outside = 2
    return nodes.case(tests, nodes.integer(len(cuts) + 1))


def _intervals(column: Column, cuts: Sequence[float]) -> Iterator[str]:
    for low, high in pairwise([None, *(shown(column, cut) for cut in cuts), None]):
        if low and high:
            yield f"{low} to {high}"
        else:
            yield f"up to {high}" if high else f"over {low}" if low else "in range"
