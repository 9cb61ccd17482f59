"""Choose k by the silhouette (Rousseeuw 1987) of a sample."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from dbmine.algorithms.clusters.lloyd import TooFewRows
from dbmine.algorithms.clusters.search import Runs, StartSearch
from dbmine.algorithms.clusters.stored import Trial
from dbmine.backends.clusters import Centroids, Floats
from dbmine.backends.memory.clusters import Points, first_true
from dbmine.call import Call

AUTO = range(2, 31)
_ALWAYS_TRIED = 10
_SCORED_ROWS, _BLOCK_CELLS = 600, 100_000
_ROUGH = 3e-3
_LEAST_SHARE = 0.02
_WEAK = 0.25


class Silhouette:
    """Scores clusterings by the distances from a few hundred rows to all the points."""

    def __init__(self, points: Points, count: int, rng: Generator, reused: bool) -> None:
        """The points stand for `count` rows. The distances are kept if it is to be `reused`."""
        self.points = points
        self.scored, self.weights = np.arange(len(points)), points.weight
        if len(points) > _SCORED_ROWS:
            marks = (np.arange(_SCORED_ROWS) + rng.random()) * points.weight.sum() / _SCORED_ROWS
            self.scored, self.weights = np.searchsorted(points.weight.cumsum(), marks), np.ones(_SCORED_ROWS)
        self.own = np.minimum(points.weight[self.scored], points.weight.sum() / count)
        self._kept = [*self._blocks()] if reused else []

    def _blocks(self) -> Iterator[Floats]:
        """The distances from a few scored rows at a time, which stay in the processor's cache."""
        points, step = self.points, max(_BLOCK_CELLS // len(self.points), self.points.width)
        for start in range(0, len(self.scored), step):
            rows = self.scored[start : start + step]
            distances = points.distances(points.at(rows))
            if points.gaps:
                # As a centroid, a scored row has 0 for a missing number. Take that part out again.
                absent = 1 - points.terms[points.presence[points.gaps]][:, rows]
                distances -= absent.T @ points.values[points.gaps] ** 2
            if len(points.values):
                np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
            yield distances

    def of(self, centroids: Centroids) -> float | None:
        cluster = first_true(self.points.nearest(centroids)[0])
        members = (cluster[:, None] == np.unique(cluster)) * self.points.weight[:, None]
        if members.shape[1] < 2:
            return None
        home = members[self.scored] > 0
        others = members.sum(axis=0) - home * self.own[:, None]
        alone = others[home] <= 1e-9 * self.own
        sums = np.concatenate([block @ members for block in self._kept or self._blocks()])
        means = sums / np.where(others > 0, others, 1)
        within, between = means[home], np.where(home, np.inf, means).min(axis=1)
        widths = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
        return float(np.average(np.where(alone, 0, widths), weights=self.weights))


def choose_k(
    search: StartSearch, silhouette: Silhouette, candidates: Iterable[int], tick: Callable[[], object]
) -> tuple[Runs | None, list[Trial]]:
    """The runs for the best k, and every k that was tried. `AUTO` goes past 10 only while that helps."""
    best, top, trials = None, (False, -np.inf), []
    quick = replace(search, n_init=search.n_init or 4, tolerance=_ROUGH)
    for k in candidates:
        if candidates is AUTO and best and k > max(_ALWAYS_TRIED, best.centroids.shape[-1] + 2):
            break
        try:
            if k > len(search.points):
                break
            runs = quick.restarted(k)
        except TooFewRows:
            break
        sums = search.points.sums(runs.centroids[0])
        shares = np.sort(sums.weight) / sums.weight.sum()
        score = silhouette.of(runs.centroids[0])
        # Cutting off a few outliers has an excellent silhouette, and segments nothing.
        eligible = bool(1 - shares[-1] >= _LEAST_SHARE)
        trials.append(Trial(k, float(sums.cost.sum()), score, float(shares[0]), eligible))
        if (merit := (eligible, round(score or 0, 9))) > top:
            best, top = runs, merit
        tick()
    return best, trials


def note_choice(call: Call, trials: list[Trial], k: int, final: float | None) -> None:
    """`final` is the finished model's silhouette, which a longer search for a low cost may have changed."""
    decisive = next((trial.silhouette for trial in trials if trial.k == k), None)
    if decisive is None or final is None:
        call.note(f"k is {k}: no division of the rows into more clusters was found.")
        return
    note = f"Chose k = {k} of {trials[0].k} to {trials[-1].k}, with a silhouette of {decisive:.2f}"
    if f"{final:.2f}" != f"{decisive:.2f}":
        note += f" in the search ({final:.2f} once finished)"
    weak = " That is low: the segments overlap, and another k may serve as well." * (final < _WEAK)
    call.note(f"{note}.{weak}")
