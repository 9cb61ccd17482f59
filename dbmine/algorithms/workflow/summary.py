"""Exact descriptions of columns. All the figures come from each column's values with their counts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dbmine.algorithms.workflow.figures import Common, Figures, corrected, held_figures
from dbmine.call import Call
from dbmine.columns.features import from_ticks, ticks
from dbmine.columns.groups import Groups, grouped, grouped_shape, source_snapshot
from dbmine.columns.roles import cleaned
from dbmine.columns.snapshot import MOST_CELLS
from dbmine.columns.types import NUMBERS, TEMPORAL, Column, label
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, name, sql
from dbmine.engines.tables import Rows, Schema, Table
from dbmine.errors import Error, plural

MAX_ROWS = 2_000_000
_QUARTILES = (0.25, 0.5, 0.75)
_CELLS_AT_ONCE = 20_000_000
_COLUMNS_AT_ONCE = 64


def shape(source: Table, group_by: Sequence[str] | None, quantiles: list[float] | None) -> Schema:
    own = {
        **dict.fromkeys(["column_name", "column_type"], "VARCHAR"),
        **dict.fromkeys(["count", "nulls", "distinct_values"], "BIGINT"),
        **dict.fromkeys(["mean", "std", "min", *_named(quantiles), "max"], "DOUBLE"),
        **dict.fromkeys(["earliest", "latest"], "VARCHAR"),
        "top_values": "VARCHAR[]",
        "top_counts": "BIGINT[]",
    }
    return grouped_shape(source, group_by, own)


def summary(
    call: Call,
    source: Table,
    group_by: Sequence[str] | None,
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
    quantiles: list[float] | None,
    top: int,
) -> Rows:
    schema = shape(source, group_by, quantiles)
    keys = source.find_all(group_by)
    left_out = {*keys, *source.find_all(exclude)}
    names = source.schema if features is None else source.find_all(features)
    columns = [Column(column, source.schema[column], False) for column in names if column not in left_out]
    if not columns:
        raise Error("no column is left to describe. Check features, exclude and group_by.")
    groups = grouped(call.engine, call.engine.pin(source, [*keys, *(c.name for c in columns)]), keys)
    if groups.count * len(columns) > MAX_ROWS:
        raise Error(
            f"{plural(groups.count, 'group')} of {plural(len(columns), 'column')} make more than "
            f"{MAX_ROWS:,} rows, the limit. Group more coarsely, or name fewer features."
        )
    shares = list(_named(quantiles).values())
    found = {} if keys else dict(_held(call, groups, columns, shares, top))
    rest = [column for column in columns if column not in found]
    step = max(1, min(_COLUMNS_AT_ONCE, _CELLS_AT_ONCE // max(groups.rows, 1)))
    for some in (rest[start : start + step] for start in range(0, len(rest), step)):
        with call.engine.scope():
            found |= zip(some, _counted(groups, some, shares, top), strict=True)
    lines = [(*key, *_line(c, found[c][g], shares)) for g, key in enumerate(groups.keys()) for c in columns]
    return Rows(schema, lines)


def _named(quantiles: list[float] | None) -> dict[str, float]:
    shares = sorted(_QUARTILES if quantiles is None else quantiles)
    return {"median" if q == 0.5 else f"q{q * 100:.10g}".replace(".", "_"): q for q in shares}


def _held(
    call: Call, groups: Groups, columns: list[Column], shares: list[float], top: int
) -> Iterator[tuple[Column, list[Figures]]]:
    """The numbers and times of a small table, in one group."""
    ordered = [column for column in columns if column.family in (*NUMBERS, *TEMPORAL) and groups.rows]
    step = max(1, MOST_CELLS // max(groups.rows, 1))
    for start in range(0, len(ordered), step):
        some = {column: name(f"x{at}") for at, column in enumerate(ordered[start : start + step])}
        if snapshot := source_snapshot(call, groups, some):
            for feature in snapshot.features.values():
                yield feature.column, [held_figures(snapshot, feature, shares, top)]


def _counted(groups: Groups, columns: list[Column], shares: list[float], top: int) -> Iterator[list[Figures]]:
    """For each column, its figures in every group. A cell is one column in one group."""
    engine, width = groups.engine, len(columns)
    each = [_value_counts(groups, column, at, width) for at, column in enumerate(columns)]
    counts = engine.materialise(balanced("UNION ALL", each))
    table = engine.materialise(engine.step("workflow/figures", counts=counts))
    squares, neighbours = dict[int, list[float]](), dict[int, list[float]]()
    if any(column.family in NUMBERS for column in columns):
        buckets = min(4096, max(1, groups.largest // 64))
        bucketed = engine.step("workflow/bucketed", counts=counts, figures=table, buckets=buckets)
        squares, neighbours = _spread(engine, bucketed, shares)
    commonest = defaultdict(list)
    for cell, *common in engine.fetch(engine.step("workflow/top_values", counts=counts, top=top)):
        commonest[cell].append(Common(*common))
    listed = sql("SELECT cell, present, absent, different, low, high, mean FROM {t} AS figures", t=table)
    figures = {
        cell: Figures(
            int(present),
            int(absent),
            different,
            low,
            high,
            *corrected(int(present), mean, *squares.get(cell, (None, None))),
            (*neighbours.get(cell, ()),),
            (*commonest[cell],),
        )
        for cell, present, absent, different, low, high, mean in engine.fetch(listed)
    }
    for at in range(width):
        yield [figures.get(at + g * width, Figures()) for g in range(groups.count)]


def _line(column: Column, found: Figures, shares: list[float]) -> tuple[Any, ...]:
    numbers: Sequence[float | None] = [None] * (4 + len(shares))
    if column.family in NUMBERS and found.present:
        numbers = _numbers(found, shares)
    ends = [found.low, found.high] if column.family in TEMPORAL else [None, None]
    return (
        *(column.name, column.type, found.present, found.absent, found.different),
        *numbers,
        *(None if end is None else _text(column, end) for end in ends),
        [c.label if c.label is not None else _text(column, c.number) for c in found.commonest],
        [c.rows for c in found.commonest],
    )


def _value_counts(groups: Groups, column: Column, at: int, width: int) -> Sql:
    engine, value = groups.engine, name("value")
    read = cleaned(engine, column.name, column.type)
    if column.family == "other":
        read = engine.step("columns/as_text", value=read)
    number, text = cast(sql("NULL"), "DOUBLE"), engine.step("columns/as_text", value=value)
    if column.family in (*NUMBERS, *TEMPORAL):
        number = cast(ticks(column, value), "DOUBLE")
        # Only where a DOUBLE would misspell the value is its text made here, and only if it repeats.
        spelt = sql("n > 1") if column.family in ("integer", "decimal") else sql("FALSE")
        text = sql("CASE WHEN {spelt} THEN {text} END", spelt=spelt, text=text)
    rows = groups.numbered([alias(read, "value")])
    return engine.step("workflow/value_counts", at=at, width=width, number=number, label=text, rows=rows)


def _spread(
    engine: Engine, bucketed: Sql, shares: list[float]
) -> tuple[dict[int, list[float]], dict[int, list[float]]]:
    """Each cell's mean distance and squares about its mean, and the two values around each quantile."""
    buckets = engine.materialise(engine.step("workflow/buckets", bucketed=bucketed))
    squares = {cell: sums for cell, *sums in engine.fetch(engine.step("workflow/squares", buckets=buckets))}
    if not shares:
        return squares, {}
    query = engine.step(
        "workflow/quantiles",
        bucketed=bucketed,
        buckets=buckets,
        wanted=balanced("OR", [engine.step("workflow/holds_quantile", share=share) for share in shares]),
        quantiles=[
            engine.step("workflow/quantile", share=share, lower=name(f"lower{at}"), upper=name(f"upper{at}"))
            for at, share in enumerate(shares)
        ],
    )
    return squares, {cell: values for cell, *values in engine.fetch(query)}


def _numbers(found: Figures, shares: list[float]) -> list[float | None]:
    """The mean, deviation, least value, quantiles and greatest value."""
    assert found.low is not None and found.high is not None
    finite = max(-found.low, found.high) < 1e150
    mean = min(max(found.mean, found.low), found.high) if finite and found.mean is not None else None
    deviation = None
    if finite and found.present > 1 and found.squares is not None:
        deviation = math.sqrt(found.squares / (found.present - 1)) if found.low < found.high else 0.0
    quantiles = [
        _between(lower, upper, share * (found.present - 1) % 1)
        for share, lower, upper in zip(shares, found.neighbours[::2], found.neighbours[1::2], strict=True)
    ]
    return [mean, deviation, found.low, *quantiles, found.high]


def _between(lower: float, upper: float, part: float) -> float:
    return lower if lower == upper else lower * (1 - part) + upper * part


def _text(column: Column, number: Any) -> str:
    return label(from_ticks(column, int(number)) if column.family in TEMPORAL else number + 0.0)
