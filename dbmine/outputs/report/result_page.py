"""The page of a function that returns a table: the table, and a picture of rules or of a series."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np

from dbmine.algorithms.deviations.changepoints.noise import despike_levels
from dbmine.algorithms.deviations.series import adjusted_series
from dbmine.algorithms.forecasts.jobs import Job
from dbmine.algorithms.series.gathering import gather, tick_of
from dbmine.call import Call
from dbmine.columns.features import ticks
from dbmine.columns.types import NUMBERS, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, cast, name, sql
from dbmine.engines.tables import Rows, Schema
from dbmine.errors import plural
from dbmine.outputs.report.charts import Chart, Dot, bars, colour
from dbmine.outputs.report.markup import MOST_ROWS, Html, card, notes, page, shown, table, tag
from dbmine.outputs.report.series_charts import MOST_SERIES, WIDTH, forecast_cards, series_chart

_MOST_BARS = 25
_MOST_DOTS = 3000


@dataclass(frozen=True)
class Result:
    engine: Engine
    query: Sql
    schema: Schema

    def where(self, condition: Sql, order: Hole) -> "Result":
        query = "SELECT * FROM ({rows}) AS result WHERE {condition} ORDER BY {order}"
        return replace(self, query=sql(query, rows=self.query, condition=condition, order=order))

    def first(self, most: int, *cells: Sql) -> list[tuple[Any, ...]]:
        query = "SELECT {cells} FROM ({rows} LIMIT {most}) AS result"
        return self.engine.fetch(sql(query, cells=cells or sql("*"), rows=self.query, most=most))

    def size(self) -> int:
        return int(self.engine.one(sql("SELECT count(*) FROM ({rows}) AS result", rows=self.query))[0])


def result_page(call: Call, arguments: Mapping[str, Any], result: Result) -> str:
    quiet = replace(call, notes=[])
    pictures: Iterator[Html] = iter(())
    if call.function in ("association_rules", "sequence_rules"):
        pictures = _rules(result)
    elif call.function == "sequences":
        pictures = _patterns(result)
    elif call.function == "change_points":
        pictures = _changes(quiet, arguments, result)
    elif call.function == "forecast" and not arguments["backtest"]:
        pictures = _forecasts(quiet, arguments, result)
    elif call.function == "outliers":
        flag, score = (name(arguments["prefix"] + column) for column in ("is_outlier", "score"))
        result = result.where(flag, sql("{score} DESC", score=score))
        pictures = _outliers(quiet, arguments, result) if arguments["time"] else pictures
    rows = result.size()
    title = f"{call.function.replace('_', ' ').capitalize()}: {plural(rows, 'row')}"
    listed = card("Table", table(result.schema, result.first(MOST_ROWS), rows), wide=True)
    return page(title, notes(call.notes), pictures, listed)


def _rules(result: Result) -> Iterator[Html]:
    cells = map(name, ("antecedent", "consequent", "support", "confidence", "lift"))
    rules = result.first(_MOST_DOTS, *cells)
    greatest = max((lift for *_, lift in rules), default=1)
    dots = [
        Dot(
            support,
            confidence,
            f"{shown(x)} ⇒ {shown(y)} (lift {lift:.3g})",
            colour(0),
            0.2 + 0.8 * lift / greatest,
        )
        for x, y, support, confidence, lift in rules
    ]
    caption = tag("p", f"Up to {_MOST_DOTS:,} rules. A darker one has more lift; point at it to read it.")
    yield card(
        "Support and confidence",
        Chart("support", "confidence", dots=dots, width=WIDTH).draw(),
        caption,
        wide=True,
    )


def _patterns(result: Result) -> Iterator[Html]:
    longer = result.where(sql("size > 1"), sql("support DESC, size, pattern"))
    patterns = longer.first(_MOST_BARS, *map(name, list(result.schema)[:-3]), name("support"))
    shares = [(": ".join(map(shown, row[:-1])), row[-1]) for row in patterns]
    yield card("Commonest patterns of two or more items, by support", bars(shares), wide=True)


def _changes(call: Call, arguments: Mapping[str, Any], result: Result) -> Iterator[Html]:
    asked = [arguments[key] for key in ("source", "time", "value", "group_by", "grain", "aggregate")]
    changes = Rows(result.schema, result.first(10**6))
    for series in islice(adjusted_series(call, gather(call, *asked), arguments["season"]), MOST_SERIES):
        width = len(series.key)
        own = [row[width] for row in changes.rows if tuple(row[:width]) == tuple(series.key)]
        positions = np.searchsorted(series.positions, own).tolist()
        chart = series_chart(series, arguments["time"], arguments["value"] or "rows")
        chart.marks = series.ticks[positions].tolist()
        if arguments["change"] == "mean" and len(series.values) > 4:
            values = np.asarray(series.values, np.float64)
            spikes = despike_levels(series.times, values, False, series.least_noise).spikes & (
                arguments["penalty"] is None
            )
            spikes[-1] &= len(values) - 1 not in positions
            chart.dots = [
                Dot(series.ticks[at], values[at], "a lone spike")
                for at in np.flatnonzero(spikes)[:_MOST_DOTS]
            ]
            levels = [
                (
                    series.ticks[min(edge, len(values) - 1)],
                    float(np.mean(values[a:b][~spikes[a:b] | spikes[a:b].all()])),
                )
                for a, b in pairwise([0, *positions, len(values)])
                for edge in (a, b)
            ]
            chart.lines = {**chart.lines, "mean": levels}
        yield card(
            f"{shown(series.key) or 'Series'}: {plural(len(positions), 'change')}", chart.draw(), wide=True
        )


def _forecasts(call: Call, arguments: Mapping[str, Any], result: Result) -> Iterator[Html]:
    asked = {key: arguments[key] for key in ("source", "time", "value", "group_by", "grain", "aggregate")}
    job = Job.plan(
        gather(call, **asked, regular=True), arguments["season"], arguments["horizon"], arguments["level"]
    )
    clock = job.series.clock
    time = cast(name("time"), clock.type) if clock.family == "timestamp" else name("time")
    cells = [
        ticks(clock, time),
        *map(name, ("forecast", "lower", "upper", "method", *job.series.groups.columns)),
    ]
    yield from forecast_cards(
        call, job, result.first(MOST_SERIES * job.horizon, *cells), arguments["value"] or "rows"
    )


def _outliers(call: Call, arguments: Mapping[str, Any], result: Result) -> Iterator[Html]:
    source, groups = arguments["source"], arguments["source"].find_all(arguments["group_by"])
    others = source.find_all([arguments["time"], *groups, *(arguments["exclude"] or ())])
    columns = source.find_all(arguments["features"]) or source.schema
    numbers = [
        column for column in columns if family(source.schema[column]) in NUMBERS and column not in others
    ]
    reason = name(arguments["prefix"] + "reason")
    every = (
        (c, s)
        for c in numbers
        for s in adjusted_series(call, gather(call, source, arguments["time"], c, groups, None, "mean"), 1)
    )
    for column, series in islice(every, MOST_SERIES):
        flagged = result.first(
            _MOST_DOTS, tick_of(call.engine, series.clock), name(column), reason, *map(name, groups)
        )
        chart = series_chart(series, arguments["time"], column)
        chart.dots = [
            Dot(tick, float(value), why)
            for tick, value, why, *key in flagged
            if tuple(key) == tuple(series.key) and value is not None and why.startswith(column)
        ]
        yield card(
            f"{shown([column, *series.key])}: {plural(len(chart.dots), 'outlier')}", chart.draw(), wide=True
        )
