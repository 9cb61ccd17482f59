"""Ways to place the first centroids. Each gives the rows to put them on, (n_starts, k)."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dbmine.backends.clusters import Centroids, Floats, Ints
from dbmine.backends.memory.clusters import Points


def initial_centroids(points: Points, method: str, k: int, count: int, rng: Generator) -> Centroids:
    """Cao's method is not random, so it gives a single start."""
    if method != "auto":
        return points.at(_METHODS[method](points, k, count, rng))
    others = min(count // 3, 4) if len(points.codes) else 0
    rows = [_kmeans_plus_plus(points, k, count - others, rng)]
    if others:
        rows += [_cao(points, k, 1, rng), _huang(points, k, others - 1, rng)]
    return points.at(np.concatenate(rows))


def draw(odds: Floats, count: int, rng: Generator) -> Ints:
    """Positions drawn in proportion to `odds` (n_starts, n_rows), of shape (n_starts, count)."""
    running = np.cumsum(odds, axis=1)
    marks = rng.random((len(odds), count)) * running[:, -1:]
    found = [np.searchsorted(line, mark, "right") for line, mark in zip(running, marks, strict=True)]
    return np.array(found, np.intp).reshape(len(odds), count).clip(max=odds.shape[1] - 1)


def _kmeans_plus_plus(points: Points, k: int, count: int, rng: Generator) -> Ints:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): draw a few rows by their cost, and take the best."""
    each, rows = np.arange(count), np.empty((count, k), np.intp)
    least = np.full((count, len(points)), np.inf)
    for at in range(k):
        if at:
            offered = draw(np.maximum(least, 0) * points.weight, 2 + int(np.log(k)), rng)
        else:
            offered = draw(points.weight[None], count, rng).T
        distances = np.minimum(points.distances(points.at(offered)), least[:, None])
        best = (distances @ points.weight).argmin(axis=1)
        rows[:, at], least = offered[each, best], distances[each, best]
    return rows


def _huang(points: Points, k: int, count: int, rng: Generator) -> Ints:
    """Huang 1997: deal out each column's values by frequency, then take the nearest free rows."""

    def dealt(cells: np.ndarray) -> np.ndarray:
        rows = draw(points.weight[None], len(cells) * count * k, rng).reshape(len(cells), count * k)
        return np.take_along_axis(cells, rows, axis=1).T.reshape(count, k, len(cells))

    rows = np.empty((count, k), np.intp)
    if count:
        distances = points.distances(Centroids(dealt(points.values), dealt(points.codes)))
        for at in range(k):
            rows[:, at] = distances[:, at].argmin(axis=1)
            distances[np.arange(count), :, rows[:, at]] = np.inf
    return rows


def _cao(points: Points, k: int, count: int, rng: Generator) -> Ints:
    """Cao, Liang and Bai 2009: the densest row, then each time the greatest density times distance."""
    density = np.zeros(len(points))
    for code in points.codes:
        density += np.bincount(code, points.weight)[code]
    if not len(points.codes):
        density = 1 / (1 + points.terms[-1] / (points.terms[-1].mean() or 1))
    rows, least = [density.argmax()], np.full(len(points), np.inf)
    while len(rows) < k:
        least = np.minimum(least, points.distances(points.at(np.array(rows[-1:])))[0])
        rows.append((density * least).argmax())
    return np.array([rows])


def _random(points: Points, k: int, count: int, rng: Generator) -> Ints:
    """Different rows, drawn by weight."""
    return np.argsort(-np.log(points.weight) + np.log(rng.exponential(size=(count, len(points)))))[:, :k]


_METHODS: dict[str, Callable[[Points, int, int, Generator], Ints]] = {
    "k-means++": _kmeans_plus_plus,
    "huang": _huang,
    "cao": _cao,
    "random": _random,
}
