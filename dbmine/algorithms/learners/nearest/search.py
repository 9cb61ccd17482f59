"""Exact nearest neighbours for a batch of rows, by branch and bound.

A k-d tree, or a scan by matrix products, proposes candidates, and `Space.distance` ranks them until no other
could be nearer. For the scan, points are embedded so that a plain distance never exceeds the true one.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dbmine.algorithms.learners.encoding import Floats
from dbmine.algorithms.learners.nearest.distances import IN_NUMPY, Space
from dbmine.algorithms.learners.nearest.kd_tree import Ints, KdTree
from dbmine.engines.interrupts import stop_if_interrupted
from dbmine.engines.resources import Resources, one_blas_thread

_BUCKETS, _BUCKET_CELLS, _MANY_LABELS = 64, 40_000_000, 256
_FAR = 1e12
_QUERIES, _TILE = 128, 1024
_PAIRS = 400_000
_TREE_AXES = 12
"""With more coordinates a tree rules out little, and matrix products are quicker where they apply."""
_UNCOMPILED_PAIRS = 100_000_000
"""A job that measures no more distances than these is scanned, and loads no kernel."""
_PART_CELLS = 2_000_000_000
"""Queries times points times axes in one piece of work, after which Ctrl-C is heard."""
_ONE_SEARCH = threading.Lock()
"""Each search has all the threads, and BLAS's limit belongs to the whole process."""


@dataclass(frozen=True)
class Nearest:
    """For each query, its k best points so far, by distance and then by position."""

    distances: Floats
    positions: Ints

    def offer(self, queries: Ints, distances: Floats, positions: Ints) -> None:
        """Merge in points that these queries have not been offered before."""
        k = self.positions.shape[1]
        distances = np.hstack([self.distances[queries], distances])
        positions = np.hstack([self.positions[queries], positions])
        row, at = np.nonzero(distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None])
        distances, positions = distances[row, at], positions[row, at]
        firsts = np.searchsorted(row, np.arange(len(queries)))
        best = np.lexsort((positions, distances, row))[firsts[:, None] + np.arange(k)]
        self.distances[queries], self.positions[queries] = distances[best], positions[best]


class Index:
    def __init__(self, space: Space, points: Floats, k: int, uncompiled: float = _UNCOMPILED_PAIRS) -> None:
        self._space, self._points, self._k, self._uncompiled = space, points, k, uncompiled
        count = len(space.stretch)
        self._centre = np.median(points[:1000, :count], axis=0)
        self._levels = {at: int(points[:, at].max()) + 2 for at in range(count, points.shape[1])}
        most = int(np.clip(_BUCKET_CELLS // (len(points) * len(self._levels) or 1), 2, _BUCKETS))
        self._buckets = {at: min(size, most) for at, size in self._levels.items() if size <= _MANY_LABELS}
        self._power = 1 if space.metric == "manhattan" else 2
        self._stretch = np.array(space.stretch) * (0.5**0.5 if space.metric == "cosine" else 1)
        self._suits_tree = count > 0 and (count <= _TREE_AXES or self._power == 1)

    def nearest(self, queries: Floats, resources: Resources) -> Nearest:
        self._uncompiled -= len(queries) * len(self._points)
        size = int(np.clip(_PART_CELLS // self._points.size, 8, _QUERIES))
        parts = [queries[start : start + size] for start in range(0, len(queries), size)]
        with _ONE_SEARCH, one_blas_thread():
            if self._suits_tree and self._uncompiled < 0:
                search = partial(self._by_tree, self._tree)
            else:
                search = partial(self._by_scan, self._scan, self._holders)
            found = list(resources.map(partial(self._search, search), parts))
        return Nearest(np.vstack([f.distances for f in found]), np.vstack([f.positions for f in found]))

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree(self._points, self._stretch, self._power)

    @cached_property
    def _scan(self) -> "_Scan":
        return _Scan(self._embedded(self._points), self._power, self._k)

    @cached_property
    def _holders(self) -> dict[int, Any]:
        rare = self._levels.keys() - self._buckets.keys()
        return {at: self._scan.holders(self._points[:, at], self._levels[at]) for at in rare}

    def _search(self, search: Callable[[Floats, Nearest], None], queries: Floats) -> Nearest:
        stop_if_interrupted()
        shape = (len(queries), self._k)
        best = Nearest(np.full(shape, np.inf), np.full(shape, len(self._points)))
        with np.errstate(over="ignore"):
            search(queries, best)
        return best

    def _by_scan(self, scan: "_Scan", holders: dict[int, Any], queries: Floats, best: Nearest) -> None:
        """Open the groups with the lowest bounds, and twice as many each time that proves too few."""
        bounds, unsure, take = self._bounds(scan, holders, queries), np.arange(len(queries)), self._k + 1
        unopened, per_position = bounds.shape[1], 0.0
        if not len(self._stretch):
            # Labels alone give whole distances, with ties everywhere. A fraction ranks those by position.
            per_position = 1 / (len(self._points) + 1)
            bounds = np.ceil(bounds - 0.01) + scan.firsts(np.arange(unopened)) * per_position
        while len(unsure) and unopened:
            take = min(take, unopened)
            groups = np.argpartition(bounds, take - 1, axis=1)[:, :take]
            for part in _parts(len(unsure), take * scan.group):
                self._offer(best, queries, unsure[part], scan.members(groups[part]))
            np.put_along_axis(bounds, groups, np.inf, axis=1)
            worst = best.distances[unsure, -1] + best.positions[unsure, -1] * per_position
            again = bounds.min(axis=1) <= worst
            bounds, unsure, unopened, take = bounds[again], unsure[again], unopened - take, 2 * take

    def _bounds(self, scan: "_Scan", rare: dict[int, Any], queries: Floats) -> Floats:
        """A column of many labels is not embedded: it adds 1 to each group that lacks the query's label."""
        bounds = scan.bounds(self._embedded(queries))
        for at, holders in rare.items():
            labels = np.minimum(queries[:, at], holders.shape[0] - 1).astype(np.intp)
            bounds += ~holders[labels].toarray() * np.float32(1 - 1e-6 * len(rare))
        return bounds

    def _by_tree(self, tree: KdTree, queries: Floats, best: Nearest) -> None:
        """Ask for more neighbours until the last of them is plainly further than the k-th."""
        unsure, take = np.arange(len(queries)), self._k + 1
        while len(unsure):
            reach = np.empty(len(unsure))
            best.distances[unsure], best.positions[unsure] = np.inf, len(self._points)
            for part in _parts(len(unsure), take):
                furthest, positions = tree.query(queries[unsure[part]], take)
                self._offer(best, queries, unsure[part], positions)
                reach[part] = furthest * (1 - 1e-12) - 1e-300
            if take >= len(self._points):
                return
            unsure, take = unsure[reach <= best.distances[unsure, -1]], min(4 * take, len(self._points))

    def _offer(self, best: Nearest, queries: Floats, which: Ints, positions: Ints) -> None:
        """A position past the last point is padding."""
        step = max(_PAIRS * 8 // (len(which) * self._points.shape[1]), 1)
        for start in range(0, positions.shape[1], step):
            some = positions[:, start : start + step]
            points = np.moveaxis(self._points.take(some, axis=0, mode="clip"), 2, 0)
            distances = self._space.distance(IN_NUMPY, list(queries[which].T[:, :, None]), list(points))
            best.offer(which, np.where(some < len(self._points), distances, np.inf), some)

    def _embedded(self, points: Floats) -> Floats:
        """Clipping coordinates, and letting labels share a bucket, can only shorten a distance."""
        count = len(self._stretch)
        embedded = np.zeros((len(points), count + sum(self._buckets.values())))
        with np.errstate(over="ignore"):
            coordinates = np.subtract(points[:, :count], self._centre, out=embedded[:, :count])
            coordinates *= self._stretch
        coordinates.clip(-_FAR, _FAR, out=coordinates)
        sizes = np.array([*self._buckets.values()], np.intp)
        hot = count + sizes.cumsum() - sizes + points[:, [*self._buckets]].astype(np.intp) % sizes
        np.put_along_axis(embedded, hot, 0.5 ** (1 / self._power), axis=1)
        return embedded


class _Scan:
    """Bounds the distance from each query to each small group of points, a cache-sized tile at a time."""

    def __init__(self, embedded: Floats, power: int, k: int) -> None:
        count, axes = embedded.shape
        # Ranking a group's members costs more with each axis, and choosing among the groups does not.
        self.group = int(np.clip(2 ** np.floor(np.log2(count / k / max(axes / 32, 1)) / 2 - 1.5), 1, 256))
        self._tile = min(_TILE, -(-count // self.group) * self.group)
        self._per_tile, self._power = self._tile // self.group, power
        # Enough to cover the rounding of single-precision products.
        self._shrink = 1 - (axes + 8) * 2.0**-22
        if power == 2:
            lengths = np.einsum("ij,ij->i", embedded, embedded) * self._shrink
            embedded = np.concatenate([embedded, lengths[:, None]], axis=1, dtype=np.float32)
        padded = embedded.take(np.arange(count + -count % self._tile), axis=0, mode="clip")
        self._tiles = padded.reshape(len(padded) // self._tile, self._tile, embedded.shape[1])

    def bounds(self, queries: Floats) -> Floats:
        """A row for each query, with a number for each group that none of its points is nearer than."""
        least = np.empty((len(self._tiles), self._per_tile * len(queries)), self._tiles.dtype)
        for at, distances in enumerate(
            self._squared(queries) if self._power == 2 else self._absolute(queries)
        ):
            np.minimum.reduce(distances.reshape(self.group, -1), out=least[at])
        bounds = np.ascontiguousarray(least.reshape(-1, len(queries)).T)
        if self._power == 2:
            bounds += (np.einsum("ij,ij->i", queries, queries) * self._shrink - 1e-30)[:, None].astype(
                np.float32
            )
        else:
            bounds = bounds * self._shrink - 1e-14 * np.abs(queries).sum(axis=1, keepdims=True)
        return bounds

    def firsts(self, groups: Ints) -> Ints:
        tile, first = np.divmod(groups, self._per_tile)
        return np.asarray(tile * self._tile + first)

    def members(self, groups: Ints) -> Ints:
        members = self.firsts(groups)[:, :, None] + np.arange(self.group) * self._per_tile
        return np.asarray(members).reshape(len(groups), -1)

    def holders(self, labels: Floats, levels: int) -> Any:
        """A sparse matrix of whether each group holds each label."""
        from scipy.sparse import csr_array

        tile, within = np.divmod(np.arange(len(labels)), self._tile)
        cells = labels.astype(np.intp), tile * self._per_tile + within % self._per_tile
        return csr_array((np.ones(len(labels), np.bool_), cells), (levels, len(self._tiles) * self._per_tile))

    def _squared(self, queries: Floats) -> Iterator[Floats]:
        """|point|^2 - 2 point . query: the query's own length is the same for every point."""
        factors = np.vstack([-2 * queries.T, np.ones(len(queries))]).astype(np.float32, order="C")
        products = np.empty((self._tile, len(queries)), np.float32)
        return (np.matmul(tile, factors, out=products) for tile in self._tiles)

    def _absolute(self, queries: Floats) -> Iterator[Floats]:
        from scipy.spatial.distance import cdist

        return (cdist(tile, queries, "cityblock") for tile in self._tiles)


def _parts(queries: int, candidates: int) -> Iterator[slice]:
    size = max(_PAIRS // candidates, 1)
    return (slice(start, start + size) for start in range(0, queries, size))
