"""Choose a penalty from a series' own noise, and first set its lone spikes aside."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import median_filter

from dbmine.algorithms.deviations.changepoints.segments import Segments
from dbmine.algorithms.series.grids import Flags, Floats

MAD_TO_DEVIATION = 1.4826
_SPIKE = 4.0
_LEVEL_WINDOW = 31
_SHORT = 200
_MOST_CORRELATION = 0.9


@dataclass(frozen=True)
class Despiked:
    """A series with each spike replaced by what surrounds it."""

    values: Floats
    spikes: Flags
    penalty: float


def despike_levels(times: Floats, values: Floats, sloped: bool, least_noise: float) -> Despiked:
    """For changes of mean or of trend."""
    # The latest point is judged by the others alone.
    deviation = max(_deviation(times[:-1], values[:-1], sloped), least_noise)
    around = _running_median(values, 5)
    # At the ends and turns of a steep line the running median is off too, but one side foretells the point.
    sides = np.array([_extrapolated(times, values), _extrapolated(times[::-1], values[::-1])[::-1]])
    spikes = np.abs(values - np.vstack([around, sides])).min(axis=0) > _SPIKE * deviation
    if sloped:
        spikes &= np.isfinite(sides).any(axis=0)
        around = np.where(np.abs(sides[0] - around) < np.abs(sides[1] - around), *sides)
    despiked = np.where(spikes, around, values)
    penalty = deviation**2 * _mbic_penalty(len(values), 2 if sloped else 1)
    return Despiked(despiked, spikes, penalty)


@dataclass(frozen=True)
class Residuals:
    """What is left once the changes are fitted, taken as noise in which each point recalls the one before."""

    size: int
    correlation: float
    criterion: float
    """The modified BIC of that model. The less, the better."""

    @classmethod
    def of(cls, times: Floats, values: Floats, positions: list[int], sloped: bool) -> Self:
        left = Segments.between(positions, len(values)).residuals(times, values, sloped)
        correlation = min(max(float(left[1:] @ left[:-1] / (left @ left + 1e-300)), 0), _MOST_CORRELATION)
        innovations = left[1:] - correlation * left[:-1]
        squares = innovations @ innovations + (1 - correlation**2) * left[0] ** 2 + 1e-300
        changes = len(positions) * _mbic_penalty(len(left), 2 if sloped else 1, max(len(positions), 1))
        return cls(len(left), correlation, len(left) * math.log(squares) + changes)

    @property
    def independent(self) -> bool:
        """In a short series false changes take up the correlation, so that its absence shows nothing."""
        return self.size > _SHORT and self.correlation < 2.5 / math.sqrt(self.size)


def squared_deviations(values: Floats) -> Floats:
    """About the local level, so that a change of mean is not taken for one of variance. None is zero."""
    away = values - _running_median(values, _LEVEL_WINDOW)
    return away * away + max(_resolution(values) ** 2 / 12, 1e-12 * float(np.mean(away * away)), 1e-290)


def despike_squares(squares: Floats) -> Despiked:
    """For changes of variance. Heavy tails make the likelihood ratio swing more, and so raise the penalty."""
    around = _running_median(squares, _LEVEL_WINDOW) * MAD_TO_DEVIATION**2
    large = squares > (_SPIKE + 1) ** 2 * around
    spikes = large & (np.convolve(large, np.ones(11))[5:-5] <= 2)
    despiked = np.where(spikes, around, squares)
    return Despiked(despiked, spikes, _mbic_penalty(len(squares), 1) * _kurtosis_factor(despiked))


def _extrapolated(times: Floats, values: Floats) -> Floats:
    """Each value as the recent slope leads to it, from two points before. The first few are infinite."""
    slopes = _running_median(np.diff(values) / np.diff(times), 7)
    extrapolated = np.full(len(values), np.inf)
    reach = max(len(values) - 5, 0)
    extrapolated[5:] = values[3:][:reach] + slopes[:reach] * (times[5:] - times[3:][:reach])
    return extrapolated


def _mbic_penalty(size: int, parameters: int, changes: int = 1) -> float:
    """In units of the noise's variance: the modified BIC, and more where few points estimate the noise."""
    return (2 * math.log(size / changes) + parameters * math.log(size)) * (1 + 8 / size)


def _kurtosis_factor(squares: Floats) -> float:
    """The variance of the squares, relative to a normal's, from blocks short enough to hold no change."""
    blocks = squares[: len(squares) // 20 * 20].reshape(-1, 20)
    if len(blocks) < 2:
        return 1.0
    spread = (blocks / blocks.mean(axis=1, keepdims=True)).var(axis=1)
    return max(1.0, float(np.mean(np.minimum(spread, 2 * np.median(spread)))) / 1.6)


def _deviation(times: Floats, values: Floats, sloped: bool) -> float:
    """The noise, from differences between neighbours, leaving out those that span a change."""
    errors = np.abs(_errors(times, values, sloped))
    floor = max(1e-13 * float(np.abs(values).max()), 1e-140)
    if sloped:
        floor = max(floor, 1e-7 * float(np.ptp(_running_median(values, 5))))
    typical = MAD_TO_DEVIATION * float(np.median(errors)) if len(errors) else 0.0
    if typical > floor:
        return math.sqrt(np.mean(errors[errors <= 3.5 * typical] ** 2))
    moves = errors[errors > floor]
    if not len(moves):
        return floor
    # Most points repeat the one before, so the noise is in how often and how far the others move.
    usual = float(np.quantile(moves, 0.5, method="lower"))
    return max(usual * math.sqrt(len(moves) / len(errors)), 0.0 if sloped else _resolution(values) / 3, floor)


def _errors(times: Floats, values: Floats, sloped: bool) -> Floats:
    """Each point's error when told from its neighbours, scaled to the variance of the noise."""
    if not sloped:
        return np.diff(values) / math.sqrt(2)
    earlier, here, later = slice(None, -2), slice(1, -1), slice(2, None)
    part = (times[here] - times[earlier]) / (times[later] - times[earlier])
    away = values[here] - values[earlier] - part * (values[later] - values[earlier])
    return away / np.sqrt(1 + part**2 + (1 - part) ** 2)


def _resolution(values: Floats) -> float:
    gaps = np.diff(np.unique(values))
    return float(gaps.min()) if len(gaps) else 0.0


def _running_median(values: Floats, width: int) -> Floats:
    return np.asarray(median_filter(values, min(width, len(values) - 1 | 1), mode="mirror"))
