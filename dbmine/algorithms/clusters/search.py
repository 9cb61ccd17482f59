"""Look for good centroids in a sample: many starts at once, then swaps out of the local optimum."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from dbmine.algorithms.clusters.compiled import iterate
from dbmine.algorithms.clusters.init import draw, initial_centroids
from dbmine.algorithms.clusters.lloyd import best_centroids, has_converged, relocate_empty
from dbmine.backends.clusters import Centroids, Floats, Ints, Matching
from dbmine.backends.memory.clusters import Points
from dbmine.engines.interrupts import stop_if_interrupted
from dbmine.engines.resources import Resources

_STARTS = 12
_WORK = 6_000_000
"""What one iteration of all the starts together may cost, in rows times centroids times about ten columns."""
_CELLS = 400_000
"""Distances to hold at once."""
_TOLERANCE = 1e-4
_OFFERS = 48
_MANY_LEVELS = 200


@dataclass(frozen=True)
class Runs:
    """Sets of centroids, (n_runs, k), the cheapest first."""

    centroids: Centroids
    costs: Floats

    @classmethod
    def ranked(cls, centroids: Centroids, costs: Floats) -> Runs:
        order = np.argsort(costs.astype(np.float32) if costs.max() < 1e30 else costs, kind="stable")
        return cls(centroids[order], costs[order])

    def joined(self, other: Runs) -> Runs:
        return Runs.ranked(
            Centroids.joined([self.centroids, other.centroids]), np.append(self.costs, other.costs)
        )

    def leaders(self, most: int) -> Centroids:
        """The best few that differ, and that are near enough to the best to beat it on more rows."""
        different = np.diff(self.costs, prepend=-np.inf) > 10 * _TOLERANCE * self.costs
        return self.centroids[np.flatnonzero(different & (self.costs <= 1.03 * self.costs[0]))[:most]]


@dataclass(frozen=True)
class StartSearch:
    points: Points
    method: str
    n_init: int | None
    max_iter: int
    rng: Generator
    resources: Resources
    compiled: bool = False
    """Whether a kernel iterates, where there are only numbers and none is missing."""
    tolerance: float = _TOLERANCE
    """An iteration that lowers the cost by less than this share is the last."""

    def restarted(self, k: int) -> Runs:
        count, step = self.n_init or self._affordable(k, _STARTS), self._at_once(k)
        count = 1 if self.method == "cao" else count
        parts = [
            initial_centroids(self.points, self.method, k, min(max(step, _STARTS), count - done), self.rng)
            for done in range(0, count, max(step, _STARTS))
        ]
        return self.improved(Centroids.joined(parts))

    def swapped(self, runs: Runs) -> Runs:
        """Move one centroid of the best run to a row, and iterate from there, until that fails twice."""
        k, failures = runs.centroids.shape[-1], 0
        for _ in range(k + 4 if k > 1 else 0):
            before = runs.costs[0]
            runs = runs.joined(self.improved(self._swaps(runs.centroids[0], self._affordable(k, 6))))
            failures = 0 if runs.costs[0] < before * (1 - 3 * _TOLERANCE) else failures + 1
            if failures == 2:
                break
        return runs

    def improved(self, centroids: Centroids) -> Runs:
        """Lloyd's iteration from each set of centroids."""
        centroids, step = centroids.copy(), self._at_once(centroids.shape[-1])
        parts = [centroids[at : at + step] for at in range(0, centroids.shape[0], step)]
        return Runs.ranked(centroids, np.concatenate([*self.resources.map(self._iterate, parts)]))

    def _iterate(self, centroids: Centroids) -> Floats:
        """Move the centroids in place, and give each run's cost before its last move."""
        costs, active = np.zeros(centroids.shape[0]), np.arange(centroids.shape[0])
        if self.compiled and not (points := self.points).gaps and not len(points.codes):
            costs = iterate(points.values, points.weight, centroids.means, self.max_iter, self.tolerance)
            active = np.flatnonzero(np.isnan(costs))
        for _ in range(self.max_iter if len(active) else 0):
            stop_if_interrupted()
            current = centroids[active]
            sums = self.points.sums(current)
            costs[active], moved = sums.cost.sum(axis=-1), best_centroids(sums, self.points.matching)
            filled = sums.weight.all(axis=-1)
            for run in np.flatnonzero(~filled):
                moved[run] = relocate_empty(self.points, current[run], sums.weight[run] == 0)
            centroids[active] = moved
            active = active[~(filled & has_converged(sums, current, moved, self.tolerance))]
            if not len(active):
                break
        return costs

    def _swaps(self, centroids: Centroids, count: int) -> Centroids:
        """The most promising swaps, by what each costs before any centroid moves, as in FastPAM."""
        points, exact = self.points, centroids.crowded
        distances = points.distances(centroids, exact)
        cluster, columns = distances.argmin(axis=0), np.arange(len(points))
        first = np.maximum(distances[cluster, columns], 0)
        distances[cluster, columns] = np.inf
        second = distances.min(axis=0)
        rows = np.unique(draw((first * points.weight)[None], _OFFERS, self.rng))
        offered = points.distances(points.at(rows), exact)
        added = np.minimum(offered, first)
        orphaned = (np.minimum(offered, second) - added) * points.weight
        losses = orphaned @ (cluster[:, None] == np.arange(centroids.shape[0])).astype(np.float64)
        costs = losses + (added @ points.weight)[:, None]
        # One swap for each pair of the cluster that gains a centroid and the one that loses its own.
        offer, leaving = np.divmod(np.argsort(costs, axis=None, kind="stable"), centroids.shape[0])
        pairs = np.where(
            cluster[rows[offer]] == leaving, -1, cluster[rows[offer]] * len(centroids.means) + leaving
        )
        chosen = np.sort(np.unique(pairs, return_index=True)[1])[:count]
        swaps = centroids[None][np.zeros(len(chosen), np.intp)]
        swaps[np.arange(len(chosen)), leaving[chosen]] = points.at(rows[offer[chosen]])
        return swaps

    def _affordable(self, k: int, most: int) -> int:
        return int(np.clip(_WORK // (len(self.points) * k * (1 + self.points.width // 10)), 1, most))

    def _at_once(self, k: int) -> int:
        return max(1, _CELLS // (k * max(len(self.points), len(self.points.matching.by_level))))


@dataclass(frozen=True)
class Subsample:
    """Some of the points, recoded to the categories that they hold so that the others cost nothing."""

    points: Points
    used: list[Ints]
    """For each categorical column, the full code of each of its own."""

    @classmethod
    def of(cls, points: Points, size: int, rng: Generator) -> Subsample:
        """About `size` points, weighted to stand for all. Those far out are more likely to be kept."""
        if len(points) > size:
            far = points.weight * points.terms[-1]
            shares = [points.weight / points.weight.sum(), *([far / far.sum()] if far.any() else [])]
            odds = np.minimum(1, size * (0.9 * np.mean(shares, axis=0) + 0.1 / len(points)))
            kept = np.flatnonzero(rng.random(len(points)) < odds)
            points = replace(points.take(kept), weight=points.weight[kept] / odds[kept])
        codes, used = points.codes.copy(), [np.arange(size) for size in points.matching.sizes]
        for at in np.flatnonzero(points.matching.sizes > _MANY_LEVELS):
            used[at] = np.union1d(used[at][[0, -1]], codes[at])
            codes[at] = np.searchsorted(used[at], codes[at])
        halves = [half[kept] for half, kept in zip(points.matching.halves, used, strict=True)]
        return cls(replace(points, codes=codes, matching=Matching(halves)), used)

    def to_full_codes(self, centroids: Centroids) -> Centroids:
        centroids = centroids.copy()
        for at, kept in enumerate(self.used):
            centroids.modes[..., at] = kept[centroids.modes[..., at]]
        return centroids

    def to_own_codes(self, centroids: Centroids) -> Centroids:
        """A category that no point holds becomes the last code, which is always unused."""
        centroids = centroids.copy()
        for at, kept in enumerate(self.used):
            place = np.searchsorted(kept, modes := centroids.modes[..., at])
            centroids.modes[..., at] = np.where(kept[place] == modes, place, len(kept) - 1)
        return centroids
