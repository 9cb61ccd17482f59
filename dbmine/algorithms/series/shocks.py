"""Spikes and abrupt shifts of level, so far beyond a series' noise that they would mislead any average.

Each function takes a seasonally adjusted panel, shape (n_series, n_periods), and gives an array like it.
"""

import numpy as np
from scipy.special import ndtri

from dbmine.algorithms.series.grids import Flags, Floats
from dbmine.algorithms.series.points import mean, quantile

_DEVIATIONS = 5.0
_SHORTEST = 10
_LASTING = 48


def level_shifts(values: Floats) -> Floats:
    """By how much the level jumps on entering each period, to stay there. Mostly 0."""
    if values.shape[1] < _SHORTEST:
        return np.zeros(values.shape)
    filled = carried(values)
    medians = _running_medians(filled)
    steps, moves = np.full((2, *values.shape), np.nan)
    steps[:, 2:-1] = medians[:, 3:] - medians[:, :-3]  # from the three before a period to the three from it
    moves[:, 1:] = values[:, 1:] - filled[:, :-1]
    steps, moves = (x - quantile(x, 0.5)[:, None] for x in (np.where(moves == moves, steps, np.nan), moves))
    reach = np.maximum(_reach(steps, values), _reach(moves, values) / 1.5)
    along, sign = np.nan_to_num(moves), np.sign(steps)
    beside = np.maximum(np.roll(along, 1, axis=1) * sign, np.roll(along, -1, axis=1) * sign)
    abrupt = (along * sign > 0.6 * np.abs(steps)) & (along * sign > 2 * beside)
    shifts = np.where(abrupt & (np.abs(steps) > reach), steps, 0.0)
    rows, places = np.nonzero(shifts)
    # What fades away again is a disturbance.
    window = np.arange(_LASTING)
    padded = np.pad(values, ((0, 0), (_LASTING, _LASTING)), constant_values=np.nan) if len(rows) else values
    before, after = (
        quantile(padded[rows[:, None], places[:, None] + start + window], 0.5) for start in (0, _LASTING)
    )
    shifts[rows, places] *= (after - before) / shifts[rows, places] > 0.6
    return shifts


def spikes(values: Floats) -> Flags:
    """Single periods that are far from both of their neighbours, on the same side."""
    if values.shape[1] < _SHORTEST:
        return np.zeros(values.shape, np.bool_)
    filled = carried(values)
    moves = np.diff(filled, axis=1, prepend=np.nan) + 0 * values
    moves -= quantile(moves, 0.5)[:, None]
    after = -np.roll(moves, -1, axis=1)
    into, back = np.where(moves == moves, moves, after), np.where(after == after, after, moves)
    return np.asarray(
        (into * back > 0) & (np.minimum(np.abs(into), np.abs(back)) > _reach(moves, values) / 1.2)
    )


def _reach(moves: Floats, values: Floats) -> Floats:
    """The size that a centred move must pass, shape (n_series, 1). It is more in a short series."""
    count = np.count_nonzero(moves == moves, axis=1)
    share = np.clip(1 - 5 / np.maximum(count, 1), 0.6, 0.9)  # high, so that heavy tails count as noise
    deviation = np.maximum(
        quantile(np.abs(moves), share) / ndtri((1 + share) / 2), 1e-9 * mean(np.abs(values))
    )
    # Where most periods repeat the one before, the others' moves are the noise, unless they are very few.
    moving = np.abs(moves) > 1e-9 * mean(np.abs(values))[:, None]
    usual = np.where(moving.sum(axis=1) > 4, quantile(np.where(moving, np.abs(moves), np.nan), 0.5) / 2, 0.0)
    reach = _DEVIATIONS * np.maximum(deviation, usual) * (1 + 8 / np.maximum(count, 1))
    return np.where(np.count_nonzero(values == values, axis=1) >= _SHORTEST, reach, np.inf)[:, None]


def carried(values: Floats) -> Floats:
    """With the last known value in each gap."""
    known = np.where(values == values, np.arange(values.shape[1]), 0)
    return np.take_along_axis(values, np.maximum.accumulate(known, axis=1), axis=1)


def _running_medians(values: Floats) -> Floats:
    """Of each period and its two neighbours. NaN for the first, and the last repeats the one before."""
    before, here, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
    medians = np.maximum(np.minimum(before, here), np.minimum(np.maximum(before, here), after))
    return np.hstack([np.full((len(values), 1), np.nan), medians, medians[:, -1:]])
