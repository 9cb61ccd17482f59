"""The change points of each series, with what lies on either side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.algorithms.deviations.breaks.costs import Cost, Mean, Trend, Variance
from dbmine.algorithms.deviations.breaks.noise import (
    Calm,
    Residue,
    calm_level,
    calm_squares,
    squared_deviations,
)
from dbmine.algorithms.deviations.breaks.pieces import Pieces
from dbmine.algorithms.deviations.breaks.segmentation import Segmentation, segment
from dbmine.algorithms.deviations.series import Series
from dbmine.algorithms.series.gathering import clock
from dbmine.algorithms.series.grids import Flags, Floats
from dbmine.call import Call
from dbmine.columns.groups import grouped_shape
from dbmine.engines.tables import Rows, Schema, Table
from dbmine.errors import plural

_FIGURES = {"mean": ["mean"], "trend": ["mean", "slope"], "variance": ["mean", "std"]}
_RAISES = (2, 5, 15, 50, 200, 1000)


def shape(source: Table, time: str, group_by: Sequence[str] | None, change: str) -> Schema:
    figures = [f"{figure}_{side}" for figure in _FIGURES[change] for side in ("before", "after")]
    own = {"position": "BIGINT", "time": clock(source, time).type, **dict.fromkeys(figures, "DOUBLE")}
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
    lines: list[tuple[Any, ...]] = []
    penalties, spikes, short = [], 0, 0
    with call.progress("series") as advance:
        for series in every:
            advance()
            if len(series.values) < 2 * min_size:
                short += 1
                continue
            found, calm = _search(series, change, penalty, min_size, open_ended)
            lines += _lines(series, found.positions, ~calm.spikes, change)
            penalties.append(calm.penalty)
            spikes += int(calm.spikes.sum())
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
    return Rows(schema, lines)


def _search(
    series: Series, change: str, penalty: float | None, min_size: int, open_ended: bool
) -> tuple[Segmentation, Calm]:
    times, values, sloped = series.times, np.asarray(series.values, np.float64), change == "trend"
    values = squared_deviations(values) if change == "variance" else values
    if penalty is not None:
        calm = Calm(values, np.zeros(len(values), np.bool_), penalty)
    else:
        calm = (
            calm_squares(values)
            if change == "variance"
            else calm_level(times, values, sloped, series.least_noise)
        )
    cost = Trend(calm.values, times) if sloped else (Mean if change == "mean" else Variance)(calm.values)
    found = segment(cost, calm.penalty, min_size)
    if penalty is None and change != "variance" and found.positions:
        found, calm = _allowing_for_correlation(cost, times, found, calm, min_size)
    if not open_ended:
        return found, calm
    if penalty is not None:
        return _with_latest_alone(cost, times, found, penalty, min_size), calm
    # Nothing yet shows the latest point to be a spike, so it is a change if it is worth one.
    if calm.spikes[-1] and (values[-1] - calm.values[-1]) ** 2 > calm.penalty:
        found = replace(found, positions=[*found.positions, len(values) - 1])
        calm = replace(calm, spikes=np.append(calm.spikes[:-1], False))
    return found, calm


def _with_latest_alone(
    cost: Cost, times: Floats, found: Segmentation, penalty: float, min_size: int
) -> Segmentation:
    """The last segment is still growing, so it may be a single point, if that costs less."""
    values, sloped = cost.values, isinstance(cost, Trend)
    if (values[-1] - values[-2]) ** 2 < penalty / 4:
        return found
    earlier = segment(replace(cost, values=values[:-1]), penalty, min_size)
    alone = replace(earlier, positions=[*earlier.positions, len(values) - 1])

    def total(option: Segmentation) -> float:
        left = Pieces.between(option.positions, len(values)).residuals(times, values, sloped)
        return float(left @ left) + penalty * len(option.positions)

    return min(found, alone, key=total)


def _allowing_for_correlation(
    cost: Cost, times: Floats, found: Segmentation, calm: Calm, min_size: int
) -> tuple[Segmentation, Calm]:
    """Autocorrelated noise wanders, which passes for changes. So try higher penalties, and keep the best."""
    sloped, best = isinstance(cost, Trend), (found, calm)
    residue = least = Residue.of(times, calm.values, found.positions, sloped)
    for factor in _RAISES:
        if not found.positions or residue.independent:
            break
        found = segment(cost, calm.penalty * factor, min_size)
        residue = Residue.of(times, calm.values, found.positions, sloped)
        if residue.criterion < least.criterion:
            best, least = (found, replace(calm, penalty=calm.penalty * factor)), residue
    return best


def _lines(series: Series, positions: list[int], kept: Flags, change: str) -> list[tuple[Any, ...]]:
    if not positions:
        return []
    figures = _figures(series, Pieces.between(positions, len(kept)), kept, change)
    sides = [side for figure in figures for side in (figure[:-1], figure[1:])]
    return [
        (*series.key, int(series.positions[at]), series.time(at), *rest)
        for at, *rest in zip(positions, *sides, strict=True)
    ]


def _figures(series: Series, whole: Pieces, kept: Flags, change: str) -> list[list[float | None]]:
    """Each figure of each segment, over its points that were kept, or over all if none were."""
    used = kept | (whole.count(kept) == 0).repeat(whole.sizes)
    pieces, values = Pieces(whole.count(used)), series.values[used]
    means = pieces.means(values).tolist()
    if change == "mean":
        return [means]
    second = pieces.slopes(series.times[used], values) if change == "trend" else pieces.deviations(values)
    return [means, np.ma.masked_where(pieces.sizes < 2, second).tolist()]
