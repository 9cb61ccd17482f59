"""The kernel against Gaussian conditioning on the whole series at once."""

import numpy as np
import pytest

from dbmine.algorithms.forecasts.filters import run_smoothers
from dbmine.algorithms.forecasts.smoothers import smoothers


def covariance(smoother, size):
    """Of the values, with the first level 0."""
    noise, level_noise, second_noise, prior, damping, sloped = smoother[:6]
    lags = np.subtract.outer(np.arange(size), np.arange(size))
    second = np.where(lags >= 0, damping ** np.abs(lags), 0) * np.sqrt([prior, *[second_noise] * (size - 1)])
    effect = (lags > 0) @ second if sloped else second
    return effect @ effect.T + level_noise * np.minimum.outer(*[np.arange(size)] * 2) + noise * np.eye(size)


@pytest.mark.parametrize("seed", range(4))
def test_forecasts_and_variances_are_the_posterior_s(seed):
    rng, size, horizon = np.random.default_rng(seed), 25, 4
    values = rng.normal(size=size).cumsum() + seed * np.arange(size) / 2
    values[[3, 11, 12]] = np.nan
    table, seen = smoothers("ets", 0), np.flatnonzero(values == values)
    # Differences from the first value are free of the unknown level.
    contrast = np.eye(size + horizon)[[*seen[1:], *range(size, size + horizon)]] - np.eye(size + horizon)[0]
    moves, known = values[seen[1:]] - values[0], len(seen) - 1
    likelihoods, means, variances = [], [], []
    for smoother in table.T:
        whole = contrast @ covariance(smoother, size + horizon) @ contrast.T
        past, cross = whole[:known, :known], whole[known:, :known]
        squares = moves @ np.linalg.solve(past, moves)
        likelihoods.append(-(known * np.log(squares) + np.linalg.slogdet(past)[1]) / 2)
        means.append(values[0] + cross @ np.linalg.solve(past, moves))
        variances.append(
            np.diag(whole[known:, known:] - cross @ np.linalg.solve(past, cross.T)) * squares / known
        )
    weights = np.exp(likelihoods - np.max(likelihoods))

    paths, spread = np.zeros((1, 1, horizon)), np.zeros((1, horizon))
    run_smoothers(values[None], np.zeros(1), table, np.array([1, 1]), np.array([[size - 1]]), paths, spread)
    assert paths[0, 0] == pytest.approx(np.average(means, 0, weights), abs=2e-3)
    assert spread[0] == pytest.approx(np.average(variances, 0, weights), rel=2e-3)


def test_an_origin_sees_nothing_after_it():
    values = np.tile(10 + np.random.default_rng(0).normal(size=60), (2, 1))
    values[1, 41:] *= 3
    paths, origins = np.zeros((2, 2, 5)), np.array([[40, 59]] * 2)
    run_smoothers(
        values, np.ones(2), smoothers("theta", 1), np.array([7, 1]), origins, paths, np.zeros((2, 5))
    )
    assert (paths[0, 0] == paths[1, 0]).all() and (paths[0, 1] < paths[1, 1]).all()
