"""The change points of each series, with what lies on either side."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from dbmine.algorithms.deviations.changepoints.costs import Cost, MeanCost, TrendCost, VarianceCost
from dbmine.algorithms.deviations.changepoints.noise import (
    Despiked,
    Residuals,
    despike_levels,
    despike_squares,
    squared_deviations,
)
from dbmine.algorithms.deviations.changepoints.segmentation import Segmentation, segment
from dbmine.algorithms.deviations.changepoints.segments import Segments
from dbmine.algorithms.deviations.series import Series
from dbmine.algorithms.series.gathering import POINT_BYTES, clock
from dbmine.algorithms.series.grids import Flags, Floats
from dbmine.call import Call
from dbmine.columns.groups import grouped_shape
from dbmine.engines.tables import Rows, Schema, Table
from dbmine.errors import plural

Segmenter: TypeAlias = Callable[[Cost, float], Segmentation]
"""From a cost and a penalty to the best segmentation."""

_STATISTICS = {"mean": ["mean"], "trend": ["mean", "slope"], "variance": ["mean", "std"]}
_PENALTY_FACTORS = (2, 5, 15, 50, 200, 1000)


def shape(source: Table, time: str, group_by: Sequence[str] | None, change: str) -> Schema:
    statistics = [f"{statistic}_{side}" for statistic in _STATISTICS[change] for side in ("before", "after")]
    own = {"position": "BIGINT", "time": clock(source, time).type, **dict.fromkeys(statistics, "DOUBLE")}
    return grouped_shape(source, group_by, own)


def changes(
    call: Call,
    schema: Schema,
    every: Iterable[Series],
    change: str,
    penalty: float | None,
    min_size: int | None,
) -> Rows:
    open_ended = min_size is None and change != "variance"
    min_size = min_size or (2 if change == "mean" else 5)
    search = partial(segment, min_size=min_size, batch=call.engine.resources.batch_rows(POINT_BYTES))
    rows: list[tuple[Any, ...]] = []
    penalties, spikes, short = [], 0, 0
    with call.progress("series") as advance:
        for series in every:
            advance()
            if len(series.values) < 2 * min_size:
                short += 1
                continue
            found, despiked = _changes_in(series, change, penalty, search, open_ended)
            rows += _rows(series, found.positions, ~despiked.spikes, change)
            penalties.append(despiked.penalty)
            spikes += int(despiked.spikes.sum())
            if not found.exact:
                call.note("A long series left too many possible changes, so its search is approximate.")
    if penalty is None and penalties:
        low, high = f"{min(penalties):.4g}", f"{max(penalties):.4g}"
        call.note(f"The penalty, chosen from the noise, is {low if low == high else f'{low} to {high}'}.")
    if spikes:
        call.note(f"{plural(spikes, 'lone spike')} set aside. To keep every point, give a penalty.")
    if short:
        call.note(
            f"{plural(short, 'series', 'series')} had fewer than {2 * min_size} points, too few to split."
        )
    return Rows(schema, rows)


def _changes_in(
    series: Series, change: str, penalty: float | None, search: Segmenter, open_ended: bool
) -> tuple[Segmentation, Despiked]:
    times, values, sloped = series.times, np.asarray(series.values, np.float64), change == "trend"
    values = squared_deviations(values) if change == "variance" else values
    if penalty is not None:
        despiked = Despiked(values, np.zeros(len(values), np.bool_), penalty)
    else:
        despiked = (
            despike_squares(values)
            if change == "variance"
            else despike_levels(times, values, sloped, series.least_noise)
        )
    cost = (
        TrendCost(despiked.values, times)
        if sloped
        else (MeanCost if change == "mean" else VarianceCost)(despiked.values)
    )
    found = search(cost, despiked.penalty)
    if penalty is None and change != "variance" and found.positions:
        found, despiked = _allowing_for_correlation(cost, times, found, despiked, search)
    if not open_ended:
        return found, despiked
    if penalty is not None:
        return _with_latest_alone(cost, times, found, penalty, search), despiked
    # Nothing yet shows the latest point to be a spike, so it is a change if it is worth one.
    if despiked.spikes[-1] and (values[-1] - despiked.values[-1]) ** 2 > despiked.penalty:
        found = replace(found, positions=[*found.positions, len(values) - 1])
        despiked = replace(despiked, spikes=np.append(despiked.spikes[:-1], False))
    return found, despiked


def _with_latest_alone(
    cost: Cost, times: Floats, found: Segmentation, penalty: float, search: Segmenter
) -> Segmentation:
    """The last segment is still growing, so it may be a single point, if that costs less."""
    values, sloped = cost.values, isinstance(cost, TrendCost)
    if (values[-1] - values[-2]) ** 2 < penalty / 4:
        return found
    earlier = search(replace(cost, values=values[:-1]), penalty)
    alone = replace(earlier, positions=[*earlier.positions, len(values) - 1])

    def total(option: Segmentation) -> float:
        left = Segments.between(option.positions, len(values)).residuals(times, values, sloped)
        return float(left @ left) + penalty * len(option.positions)

    return min(found, alone, key=total)


def _allowing_for_correlation(
    cost: Cost, times: Floats, found: Segmentation, despiked: Despiked, search: Segmenter
) -> tuple[Segmentation, Despiked]:
    """Autocorrelated noise wanders, which passes for changes. So try higher penalties, and keep the best."""
    sloped, best = isinstance(cost, TrendCost), (found, despiked)
    residuals = least = Residuals.of(times, despiked.values, found.positions, sloped)
    for factor in _PENALTY_FACTORS:
        if not found.positions or residuals.independent:
            break
        found = search(cost, despiked.penalty * factor)
        residuals = Residuals.of(times, despiked.values, found.positions, sloped)
        if residuals.criterion < least.criterion:
            best, least = (found, replace(despiked, penalty=despiked.penalty * factor)), residuals
    return best


def _rows(series: Series, positions: list[int], kept: Flags, change: str) -> list[tuple[Any, ...]]:
    if not positions:
        return []
    statistics = _statistics(series, Segments.between(positions, len(kept)), kept, change)
    sides = [side for statistic in statistics for side in (statistic[:-1], statistic[1:])]
    return [
        (*series.key, int(series.positions[at]), series.time(at), *rest)
        for at, *rest in zip(positions, *sides, strict=True)
    ]


def _statistics(series: Series, whole: Segments, kept: Flags, change: str) -> list[list[float | None]]:
    """Each figure of each segment, over its points that were kept, or over all if none were."""
    used = kept | (whole.count(kept) == 0).repeat(whole.sizes)
    segments, values = Segments(whole.count(used)), series.values[used]
    means = segments.means(values).tolist()
    if change == "mean":
        return [means]
    second = segments.slopes(series.times[used], values) if change == "trend" else segments.deviations(values)
    return [means, np.ma.masked_where(segments.sizes < 2, second).tolist()]
