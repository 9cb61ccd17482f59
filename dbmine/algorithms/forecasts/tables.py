"""The table of forecasts, and the notes that say how they were made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dbmine.algorithms.forecasts.combination import Forecasts
from dbmine.algorithms.forecasts.jobs import Job
from dbmine.algorithms.forecasts.methods import METHODS
from dbmine.algorithms.series.gathering import clock
from dbmine.algorithms.series.grids import Floats, Grid, Ints
from dbmine.algorithms.series.points import Panel
from dbmine.algorithms.series.seasons import seasons_note
from dbmine.call import Call
from dbmine.columns.groups import Groups, grouped_shape
from dbmine.columns.types import plain
from dbmine.engines.fragments import sql
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error, plural

MAX_ROWS = 50_000_000
ERRORS = ("mae", "rmse", "smape", "mase")
_BACKTEST = {
    **dict.fromkeys(["origins", "points"], "BIGINT"),
    **dict.fromkeys([*ERRORS, "coverage", *(f"naive_{error}" for error in ERRORS), "skill"], "DOUBLE"),
}
_NAMED_WEIGHT = 0.1
_SHORT = 8
_REMARKS = {
    "gaps": "had empty periods, which are taken as unknown. Give aggregate 'sum' to count them as 0",
    "spikes": "had lone spikes, which are left out",
    "shifts": "shifted abruptly, and went on from the new level",
    "intermittent": "had intermittent demand, whose forecast is its mean rate",
    "stopped": "stopped long ago at 0, which is the forecast",
    "short": f"had fewer than {_SHORT} values, so that the forecast is rough",
}


@dataclass(frozen=True)
class _Part:
    """The forecasts of some series, without the history that made them."""

    groups: Ints
    ends: Ints
    figures: Floats
    """The forecasts, lower and upper bounds, shape (3, n_series, horizon)."""
    methods: list[str]
    seasons: dict[float, int]
    remarks: dict[str, int]


def shape(source: Table, time: str, group_by: Sequence[str] | None, backtest: bool) -> Schema:
    column = clock(source, time)
    if column.family in ("time", "interval"):
        raise Error(
            f'the time "{column.name}" is {column.type}, and must be a date, a timestamp or a number.'
        )
    # Times to come must fit the type.
    type = {"integer": "BIGINT", "float": "DOUBLE", "decimal": "DOUBLE"}.get(column.family, column.type)
    own = {"time": type, **dict.fromkeys(["forecast", "lower", "upper"], "DOUBLE"), "method": "VARCHAR"}
    return grouped_shape(source, group_by, _BACKTEST if backtest else own)


def forecasts(call: Call, job: Job, schema: Schema) -> pa.Table:
    if (rows := job.series.groups.count * job.horizon) > MAX_ROWS:
        raise Error(f"that is {rows:,} forecasts, and the limit is {MAX_ROWS:,}. Give a shorter horizon.")

    def forecast(panel: Panel) -> list[_Part]:
        return [_part(job.grid, panel, some, found) for some, _, found in job.forecast(panel.values)]

    parts = [part for found in job.over_panels(call, forecast) for part in found]
    groups, ends = np.concatenate([p.groups for p in parts]), np.concatenate([p.ends for p in parts])
    order = np.argsort(groups)
    ticks = job.grid.ticks((ends[order, None] + np.arange(1, job.horizon + 1)).ravel())
    figures = [np.concatenate([part.figures[at] for part in parts])[order].ravel() for at in range(3)]
    methods = _repeated([method for part in parts for method in part.methods], order.repeat(job.horizon))
    keys = key_columns(job.series.groups, groups[order].repeat(job.horizon))
    _describe(call, job, parts, ends)
    times = _instants(call, ticks) if schema["time"].endswith("ZONE") else _times(job, ticks)
    table = pa.table([*keys, times, *figures, methods], names=list(schema))
    return table.filter(times.is_valid()) if times.null_count else table


def key_columns(groups: Groups, numbers: Ints) -> list[pa.Array]:
    """The keys of these groups, as text for the result's shape to cast."""
    columns = zip(*groups.keys(), strict=True)
    return [_repeated([None if x is None else str(plain(x)) for x in column], numbers) for column in columns]


def note_grid(call: Call, job: Job, made: int) -> None:
    call.note(f"The periods are of {job.grid.span}, and the horizon is {job.horizon:,} of them.")
    if missing := job.series.groups.count - made:
        call.note(f"{plural(missing, 'group')} had no row with both a time and a value.")


def _repeated(texts: Sequence[str | None], places: Ints) -> pa.Array:
    coded = pa.array(texts, pa.string()).dictionary_encode()
    return coded.take(places)


def _times(job: Job, ticks: Ints) -> pa.Array:
    column = job.series.clock
    if column.family == "date":
        return pa.array(ticks.astype("datetime64[D]"))
    if column.family == "timestamp":
        return pa.array(ticks.astype("datetime64[us]"))
    if column.family == "integer":
        return pa.array(ticks)
    return pa.array(np.round(ticks, 14 - int(np.log10(np.abs(ticks).max() + 1e-280))))  # 0.3, and not 0.1 * 3


def _instants(call: Call, ticks: Ints) -> pa.Array:
    """Times on the engine's wall clock. An hour that the clocks skip is NULL, as it would repeat the next."""
    distinct, places = np.unique(ticks, return_inverse=True)
    uploaded = call.engine.upload(pa.table({"wall": distinct.astype("datetime64[us]")}))
    query = "SELECT epoch_us(CAST(wall AS TIMESTAMPTZ)) AS tick FROM {times} AS times ORDER BY wall"
    instants = np.asarray(call.engine.arrays(sql(query, times=uploaded))["tick"])
    skipped = np.append(instants[:-1] >= np.minimum.accumulate(instants[::-1])[-2::-1], False)
    return pa.array(instants[places], pa.timestamp("us", "UTC"), mask=skipped[places])


def _part(grid: Grid, panel: Panel, some: Ints, found: Forecasts) -> _Part:
    history, values = found.history, panel.values[some]
    known = values == values
    flags = {
        "gaps": known.sum(axis=1) < values.shape[1] - known.argmax(axis=1),
        "spikes": history.spiked,
        "shifts": history.shifted,
        "intermittent": history.seasons.intermittent & ~history.stopped,
        "stopped": history.stopped,
        "short": known.sum(axis=1) < _SHORT,
    }
    names = [grid.season_name(length) for length in history.seasons.lengths]
    kinds, kind = np.unique(
        np.hstack([found.weights >= _NAMED_WEIGHT, history.seasons.found.T]), axis=0, return_inverse=True
    )
    methods = []
    for used in kinds:
        seasons = ", ".join(name for name, has in zip(names, used[len(METHODS) :], strict=True) if has)
        methods.append(
            " + ".join(np.compress(used[: len(METHODS)], METHODS)) + f" ({seasons})" * bool(seasons)
        )
    return _Part(
        panel.groups[some],
        panel.ends[some],
        np.array([found.forecast, found.lower, found.upper]),
        [methods[at] for at in kind.ravel()],
        history.seasons.counts,
        {remark: int(flagged.sum()) for remark, flagged in flags.items()},
    )


def _describe(call: Call, job: Job, parts: list[_Part], ends: Ints) -> None:
    seasons, remarks = Counter[float](), Counter[str]()
    for part in parts:
        seasons.update(part.seasons)
        remarks.update(part.remarks)
    note_grid(call, job, len(ends))
    if job.lengths != []:
        call.note(seasons_note(job.grid, seasons, len(ends)))
    for remark, words in _REMARKS.items():
        if remarks[remark]:
            call.note(f"{'The' if len(ends) == 1 else f'{remarks[remark]:,}'} series {words}.")
    if early := np.count_nonzero(ends < ends.max()):
        call.note(f"{early:,} series ended before the others. Each is forecast from its own end.")
