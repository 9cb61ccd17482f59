"""Forecast a panel: weigh the methods by their own past errors (Bates and Granger 1969)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.forecasts.history import History, history_of
from dbmine.algorithms.forecasts.intervals import bounds, half_widths, sparse_bounds
from dbmine.algorithms.forecasts.methods import METHODS, Member, Origins, members
from dbmine.algorithms.series.grids import Floats
from dbmine.algorithms.series.points import mean, quantile

_JUDGED_STEPS = (6, 48)
"""Methods are judged over one cycle within these limits, so that the horizon changes no forecast."""
_SHARPNESS, _HALF_SHARP = 4.0, 15.0
"""Weights go as the inverse squared error to a power that nears the first, and is half after the second.

That counts the judged spans that the errors cover.
"""


@dataclass(frozen=True)
class Forecasts:
    history: History
    forecast: Floats
    lower: Floats
    upper: Floats
    """Each of shape (n_series, horizon)."""
    weights: Floats
    """Of each of `METHODS`, shape (n_series, n_methods)."""


def forecast_panel(
    values: Floats, lengths: Sequence[float], significance: float, horizon: int, level: float
) -> Forecasts:
    """`lengths` are the seasons to test for. Each series needs a value, and owes nothing to the others."""
    # In units of about a series' usual size, no square overflows. A power of two loses no digits.
    usual = np.nan_to_num(quantile(np.where(values == 0, np.nan, np.abs(values)), 0.5))
    unit = np.ldexp(1.0, np.frexp(usual)[1])[:, None]
    history = history_of(values / unit, lengths, significance)
    seasons, scale = history.seasons, history.seasons.scale
    judged = int(np.clip(min(lengths, default=1), *_JUDGED_STEPS))
    origins = Origins.spread(history, max(horizon, judged))
    actual, every = origins.ahead(history.scaled), list(members(history, origins, lengths))
    # A straight line may run down to values that the scale lacks.
    least = np.fmin.reduce(history.adjusted, axis=1) + scale.offset
    floor = np.where(scale.power < 1, least / 10 - scale.offset, -np.inf)[:, None, None]
    for member in every:
        np.maximum(member.paths, floor, out=member.paths)
    weights = _weights(history, every, actual[..., :judged], origins)
    paths = scale.forward(_average([member.paths for member in every], weights))

    seasonal = seasons.at(np.arange(-values.shape[1], origins.horizon))
    centre, errors = paths[:, -1] + seasonal[:, values.shape[1] :], actual - paths
    expected = _expected_variances(history, every, weights, paths[:, -1])
    forecast = scale.inverse(centre)
    lower, upper = bounds(scale, centre, half_widths(history, origins, errors, expected, level))
    if (sparse := seasons.intermittent & (history.counts > 2 * judged)).any():
        past = (paths + origins.ahead(seasonal), errors)
        fitted, missed = (x[sparse, :, :judged].reshape(sparse.sum(), -1) for x in past)
        lower[sparse], upper[sparse] = sparse_bounds(
            history.values[sparse], fitted, missed, forecast[sparse], level
        )

    lowest = np.where(np.fmin.reduce(values, axis=1) >= 0, 0, -np.inf)[:, None]
    closed, figures = np.isnan(seasonal[:, values.shape[1] :]), np.array([forecast, lower, upper])
    forecast, lower, upper = np.maximum(np.where(closed, 0, figures * unit), lowest)[..., :horizon]
    shares = weights.T @ np.array([[member.method == method for method in METHODS] for member in every])
    return Forecasts(history, forecast, np.minimum(lower, forecast), np.maximum(upper, forecast), shares)


def _weights(history: History, every: list[Member], actual: Floats, origins: Origins) -> Floats:
    """Shape (n_members, n_series). Few errors leave the weights near their priors."""
    scale, judged = history.seasons.scale, actual.shape[2]
    priors = np.array([member.prior for member in every])
    errors = np.array([actual - scale.forward(member.paths[..., :judged]) for member in every])
    squares = np.where(priors[..., None] > 0, errors.reshape(*priors.shape, -1) ** 2, np.nan)
    known, rounding = squares == squares, (1e-12 * mean(np.abs(history.scaled))) ** 2 + 1e-300
    # A member may lack some forecasts, so each is set against the smoothers' errors on the same values.
    usual = mean(squares[[member.variances is not None for member in every]].transpose(1, 2, 0))
    losses = np.log(mean(squares) + rounding) - np.log(mean(np.where(known, usual, np.nan)) + rounding)
    excess = losses - losses.min(axis=0, where=priors > 0, initial=np.inf)
    # Errors that overlap in time count once. But even a few can show that a member is far worse.
    spans = known.sum(axis=2).max(axis=0) * np.minimum(origins.spacing[:, 0] / judged, 1) / judged
    penalties = excess * _SHARPNESS * spans / (spans + _HALF_SHARP) + (excess / 2) ** 2 * np.minimum(spans, 1)
    weights = priors * np.exp(-np.clip(penalties, 0, 30))
    return np.asarray(weights / weights.sum(axis=0))


def _average(arrays: Sequence[Floats], weights: Floats) -> Floats:
    """Each array has a series along its first axis. Where one is NaN, the others share its weight."""
    total, share = np.zeros((2, *arrays[0].shape))
    for values, weight in zip(arrays, weights, strict=True):
        known, own = values == values, weight.reshape(-1, *[1] * (values.ndim - 1))
        np.add(total, own * values, out=total, where=known)
        np.add(share, own, out=share, where=known)
    return np.asarray(total / np.maximum(share, 1e-300))


def _expected_variances(history: History, every: list[Member], weights: Floats, combined: Floats) -> Floats:
    """What theory expects of the errors: the smoothers' own variance, and how far the methods disagree."""
    own = [(m.variances, weight) for m, weight in zip(every, weights, strict=True) if m.variances is not None]
    apart = [(history.seasons.scale.forward(member.paths[:, -1]) - combined) ** 2 for member in every]
    return _average([x for x, _ in own], np.array([weight for _, weight in own])) + _average(apart, weights)
