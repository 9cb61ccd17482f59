"""Charts of a series in time, and of its forecast."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np

from dbmine.algorithms.deviations.series import Series
from dbmine.algorithms.forecasts.jobs import Job
from dbmine.algorithms.series.grids import Floats, Ticks, ticks_per_day
from dbmine.call import Call
from dbmine.columns.features import from_ticks
from dbmine.columns.types import TEMPORAL, Column
from dbmine.outputs.report.charts import Chart, Dot, Point, colour
from dbmine.outputs.report.markup import Html, card, shown, tag

MOST_SERIES = 12
WIDTH = 1100
_LEAST_HISTORY, _HORIZONS_SHOWN = 150, 6
_MOST_LABELS = 9


def series_chart(series: Series, time: str, value: str) -> Chart:
    chart = _timed(series.clock, series.ticks[0], series.ticks[-1], time, value)
    chart.lines = {value: _thinned(series.ticks, series.values)}
    return chart


def forecast_cards(call: Call, job: Job, rows: Sequence[Sequence[Any]], value: str) -> Iterator[Html]:
    """`rows` are the first series' tick, forecast, lower, upper, method and keys, in order."""
    clock, keys = job.series.clock, job.series.groups.keys()
    every = ((group, points, own) for points in job.series.batches(call) for group, own in points.series())
    outlooks = islice(groupby(rows, lambda row: row[5:]), MOST_SERIES)
    for (_, outlook), (group, points, own) in zip(outlooks, every, strict=False):
        recent = slice(-max(_LEAST_HISTORY, _HORIZONS_SHOWN * job.horizon), None)
        ticks, values = points.ticks[own][recent], points.values[own][recent]
        ahead, forecast, lower, upper, methods, *_ = zip(*outlook, strict=True)
        ticks, values = ticks[values == values], values[values == values]
        last = (ticks[-1].item(), values[-1].item())
        chart = _timed(clock, ticks[0], ahead[-1], clock.name, value)
        chart.lines = {
            "history": _thinned(ticks, values),
            "forecast": [last, *_thinned(np.array(ahead), np.array(forecast))],
        }
        chart.band = [(*last, last[1]), *zip(ahead, lower, upper, strict=True)]
        chart.dots = [Dot(*last, "the only value", colour(0))] * (len(ticks) == 1)
        caption = f"By {methods[0]}. The band is the {job.level * 100:g}% interval."
        yield card(shown(keys[group]) or value, chart.draw(), tag("p", caption), wide=True)
    if len(keys) > MOST_SERIES:
        yield card("More series", tag("p", f"The first {MOST_SERIES} of {len(keys):,} are drawn."), wide=True)


def _timed(clock: Column, first: float, last: float, time: str, value: str) -> Chart:
    """An empty chart. A calendar axis is labelled at the starts of years, months or days."""
    if clock.family not in TEMPORAL:
        return Chart(time, value, width=WIDTH)
    if per_day := ticks_per_day(clock):
        ends = np.array([first // per_day, last // per_day]).astype("datetime64[D]")
        for unit in "YMD":
            start, end = ends.astype(f"datetime64[{unit}]")
            if len(starts := np.arange(start + 1, end + 1)) >= 3:
                starts = starts[:: -(-len(starts) // _MOST_LABELS)]
                ticks = (starts.astype("datetime64[D]").astype(np.int64) * per_day).tolist()
                labels: dict[float, str] = dict(zip(ticks, map(str, starts), strict=True))
                return Chart(time, value, x_ticks=ticks, x_label=labels.__getitem__, width=WIDTH)
    return Chart(time, value, x_label=lambda tick: str(from_ticks(clock, round(tick)))[:19], width=WIDTH)


def _thinned(ticks: Ticks, values: Floats) -> list[Point]:
    """The lowest and the highest point at each pixel, which look the same as all of them."""
    parts = np.array_split(np.arange(len(values)), min(WIDTH, len(values)))
    kept = sorted({part[pick(values[part])] for part in parts for pick in (np.argmin, np.argmax)})
    return list(zip(ticks[kept].tolist(), values[kept].tolist(), strict=True))
