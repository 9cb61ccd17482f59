import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbmine.algorithms.deviations.changepoints import screening, segmentation
from dbmine.algorithms.deviations.changepoints.costs import MeanCost, TrendCost, VarianceCost
from dbmine.algorithms.deviations.changepoints.segmentation import segment


def costs_ending(kind, x, y):
    """The cost of every segment that ends at the last point, by its start, from the textbook formulas."""

    def sums(terms):
        return terms[::-1].cumsum()[::-1]

    n = sums(np.ones(len(y)))
    if kind == "variance":
        return n * np.log(sums(y) / n)
    error = sums(y * y) - sums(y) ** 2 / n
    if kind == "trend":
        xx, xy = sums(x * x) - sums(x) ** 2 / n, sums(x * y) - sums(x) * sums(y) / n
        error[:-1] -= xy[:-1] ** 2 / xx[:-1]
    return error


def least_total(kind, x, y, penalty, min_size):
    best = np.full(len(y) + 1, np.inf)
    best[0] = -penalty
    for end in range(min_size, len(y) + 1):
        totals = best[:end] + costs_ending(kind, x[:end], y[:end]) + penalty
        best[end] = totals[: end - min_size + 1].min()
    return best[-1]


@settings(max_examples=120)
@given(
    st.sampled_from(["mean", "trend", "variance"]),
    st.integers(0, 10**6),
    st.sampled_from([0.3, 3, 12, 60]),
    st.sampled_from([1, 2, 7, 70]),
    st.sampled_from(["steps", "walk", "whole", "flat"]),
)
def test_the_total_is_the_least_of_an_unpruned_search(kind, seed, penalty, min_size, form):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(140, 500))
    x, y = rng.integers(1, 4, n).cumsum().astype(float), rng.normal(size=n)
    steps = (rng.normal(size=n) * (rng.random(n) < 0.02)).cumsum()
    y = {"steps": y + steps, "walk": y.cumsum() / 4, "whole": np.round(y / 2 + steps), "flat": y}[form]
    y = y * y + 0.01 if kind == "variance" else y
    found = segment(
        {"mean": MeanCost(y), "trend": TrendCost(y, x), "variance": VarianceCost(y)}[kind], penalty, min_size
    )
    pieces = list(zip(np.split(x, found.positions), np.split(y, found.positions), strict=True))
    total = sum(costs_ending(kind, *piece)[0] for piece in pieces) + penalty * len(found.positions)
    assert found.exact and min(len(piece) for piece, _ in pieces) >= min_size
    assert total == pytest.approx(least_total(kind, x, y, penalty, min_size), abs=1e-5)


@pytest.mark.parametrize("kind", [MeanCost, VarianceCost])
@pytest.mark.parametrize("min_size", [1, 5])
def test_screening_rules_out_most_points_and_no_change(monkeypatch, kind, min_size):
    rng = np.random.default_rng(min_size)
    y = rng.standard_t(4, 20_000) + rng.normal(size=100).repeat(rng.multinomial(20_000, [0.01] * 100))
    cost = kind(y if kind is MeanCost else y * y)
    possible, screened = (
        screening.possible_changes(cost, 25, min_size, 7000),
        segment(cost, 25, min_size, 7000),
    )
    monkeypatch.setattr(segmentation, "possible_changes", lambda *_: np.arange(1, 20_000))
    assert screened == segment(cost, 25, min_size) and len(screened.positions) > 30
    assert len(possible) < 6000


@pytest.mark.parametrize("noise", [0, 1])
def test_a_flat_series_keeps_few_starts(noise):
    widths = []

    class Watched(MeanCost):
        def terms(self, firsts, points):
            widths.append(len(firsts))
            return super().terms(firsts, points)

    assert segment(Watched(noise * np.random.default_rng(0).normal(size=30_000)), 35, 1).positions == []
    assert max(widths) < 120


def test_a_huge_level_does_not_hide_a_small_change():
    y = np.random.default_rng(1).normal(size=600) + np.repeat([0, 1e12, 1e12 + 8], 200)
    assert segment(MeanCost(y), 25, 1).positions == [200, 400]


def test_a_thinned_search_says_so_and_still_finds_the_change(monkeypatch):
    x = np.arange(3000.0)
    cost = TrendCost(np.random.default_rng(2).normal(size=3000) + np.maximum(x - 1700, 0) / 50, x)
    exact = segment(cost, 40, 5)
    monkeypatch.setattr(segmentation, "_EXACT_WORK", 0)
    thinned = segment(cost, 40, 5)
    assert exact.exact and not thinned.exact
    assert thinned.positions == exact.positions and len(exact.positions) == 1
