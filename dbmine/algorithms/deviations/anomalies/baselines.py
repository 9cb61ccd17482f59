"""What was usual just before each row: the median of its series' earlier values, less earlier incidents."""

import numpy as np
import pyarrow as pa

from dbmine.algorithms.deviations.anomalies.rolling import reach, rolling_baseline
from dbmine.algorithms.deviations.anomalies.spreads import finite
from dbmine.algorithms.deviations.anomalies.timelines import Timeline
from dbmine.algorithms.deviations.rounding import ROUNDING
from dbmine.algorithms.series.gathering import POINT_BYTES, tick_of
from dbmine.algorithms.series.grids import Ints
from dbmine.call import Call
from dbmine.columns.counting.counts import changes
from dbmine.columns.groups import Groups
from dbmine.columns.roles import aggregate, cleaned
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, name, sql, subquery
from dbmine.errors import Error

_PARTS_PER_BLOCK = 16
_PHASES = {
    "day": "hour({moment})",
    "week": "isodow({moment}) * 24 + hour({moment})",
    "year": "month({moment})",
}


def time_cells(call: Call, timeline: Timeline) -> list[Sql]:
    """What `with_errors` needs of each source row."""
    moment = cleaned(call.engine, timeline.clock.name, timeline.clock.type)
    phase = sql(_PHASES[timeline.season], moment=moment) if isinstance(timeline.season, str) else 0
    return [alias(tick_of(call.engine, timeline.clock), "tick"), alias(phase, "phase")]


def with_errors(groups: Groups, rows: Sql, numbers: list[Sql], timeline: Timeline, threshold: float) -> Sql:
    """The rows with `baseline<i>`, `error<i>` and what else scores each of the numbers, to follow FROM."""
    engine, values = groups.engine, [finite(x) for x in numbers]
    if points := _rows_as_points(groups, rows, timeline):
        rows = _with_baselines(engine, points, values, timeline, threshold)
    else:
        points, medians = (
            _points(engine, rows, values, timeline),
            [name(f"v{at}") for at in range(len(values))],
        )
        found = _with_baselines(engine, points, medians, timeline, threshold)
        rows = engine.materialise(engine.step("deviations/with_baselines", rows=rows, recent=found))
    engine.drop(points)
    errors = [engine.step("deviations/error", x=x, at=at, rounding=ROUNDING) for at, x in enumerate(numbers)]
    return sql("(SELECT *, {errors} FROM {rows})", errors=errors, rows=rows)


def _rows_as_points(groups: Groups, rows: Sql, timeline: Timeline) -> Sql | None:
    """The rows in series, if each has a time of its own, which saves gathering them and joining back."""
    engine = groups.engine
    variety = "SELECT count(*), approx_count_distinct(hash(g, tick)) FROM {rows} WHERE isfinite(tick)"
    timed, different = engine.one(sql(variety, rows=rows))
    if not timed:
        raise Error(f'the time "{timeline.clock.name}" is NULL in every row.')
    if timed < groups.rows or different < 0.6 * timed:
        return None
    series = _in_series(engine, rows, timeline)
    if not engine.one(engine.step("deviations/shared_times", series=series))[0]:
        return series
    engine.drop(series)
    return None


def _points(engine: Engine, rows: Sql, values: list[Sql], timeline: Timeline) -> Sql:
    """A table with the median of each group and time, in series."""

    def gathered(function: Sql) -> Sql:
        cells = [alias(sql("{f}({x})", f=function, x=x), f"v{at}") for at, x in enumerate(values)]
        return _in_series(
            engine, subquery(engine.step("deviations/points", rows=rows, values=cells)), timeline
        )

    # The mean of one or two rows is their median, and far cheaper.
    points = gathered(sql("avg"))
    return points if aggregate(engine, points, [sql("max(n)")])[0] <= 2 else gathered(sql("median"))


def _in_series(engine: Engine, points: Sql, timeline: Timeline) -> Sql:
    """A table in the order of group, phase in the cycle, and time."""
    if isinstance(timeline.season, int):
        points = subquery(engine.step("deviations/phases", points=points, season=timeline.season))
    return engine.materialise(sql("FROM {points} ORDER BY g, phase, tick", points=points))


def _with_baselines(
    engine: Engine, points: Sql, values: list[Sql], timeline: Timeline, threshold: float
) -> Sql:
    """The points with their figures, a bounded block at a time. Each block rereads all that it depends on."""
    (count,) = aggregate(engine, points, [sql("count(*)")])
    cells = {f"judged{at}": x for at, x in enumerate(values)}
    every = sql("SELECT *, {x} FROM {points}", x=[alias(x, key) for key, x in cells.items()], points=points)
    part = engine.resources.batch_rows(POINT_BYTES * len(values))
    step, tables = max(_PARTS_PER_BLOCK * part, 4 * reach(timeline.window)), []
    for start in range(0, count, step):
        lead = min(start, reach(timeline.window))
        query = sql("{every} LIMIT {size} OFFSET {first}", every=every, size=lead + step, first=start - lead)
        block = pa.Table.from_batches([*engine.batches(query)])
        ages = _ages(block)
        for at, key in enumerate(cells):
            for figure, found in (
                rolling_baseline(engine.resources, block[key].to_numpy(), ages, timeline.window, threshold)
                ._asdict()
                .items()
            ):
                block = block.append_column(f"{figure}{at}", pa.array(found, from_pandas=True))
        tables.append(sql("FROM {table}", table=engine.upload(block.drop_columns([*cells]).slice(lead))))
    return subquery(balanced("UNION ALL", tables))


def _ages(block: pa.Table) -> Ints:
    """How many points of its own series come before each."""
    places = np.arange(len(block))
    firsts = changes(block["g"].to_numpy()) | changes(block["phase"].to_numpy())
    return places - np.maximum.accumulate(places * firsts)
