"""Cluster sums by matrix products. The search for starts runs these kernels on its sample too.

They are numpy, because BLAS is the quickest way to the distances and a small fit then compiles nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from dbmine.backends.clusters import (
    TIE,
    Cells,
    Centroids,
    ClusterPass,
    ClusterRows,
    ClusterSums,
    Floats,
    Ints,
    Matching,
)
from dbmine.engines.base import Engine
from dbmine.engines.fragments import name, sql

_FEW_CLUSTERS = 20
_FEW_TERMS = 300_000


class MemoryClusterPass(ClusterPass):
    def __init__(self, engine: Engine, rows: ClusterRows) -> None:
        self._resources, self._rows = engine.resources, rows
        columns = [*rows.columns, *map(name, "wn" * rows.weighted)]
        query = sql("SELECT {columns} FROM {table} AS encoded", columns=columns, table=rows.table)
        cells = rows.fetched or rows.cells(engine.arrays(query))
        self._points, self._copies = Points.of(rows, cells), cells.copies

    def sums(self, centroids: Centroids) -> ClusterSums:
        rows, resources, (k,) = self._rows, self._resources, centroids.shape
        points, copies = self._points, self._copies
        width = len(rows.origins) + len(rows.matching.halves) + len(rows.gaps) + 2
        size = max(resources.batch_rows(16 * (k + width)), k * len(rows.matching.by_level) // 4)
        exact = len(points) * k * width < _FEW_TERMS

        def block_sums(start: int) -> ClusterSums:
            block = slice(start, start + size)
            return points[block].sums(centroids, None if copies is None else copies[block], exact)

        return reduce(add, resources.map(block_sums, range(0, len(points), size)))


@dataclass(frozen=True)
class Points:
    terms: Floats
    """The scaled numbers, 0 where missing; a 1 where each of `gaps` is present; 1; and the squared length.

    Shape (n_numbers + n_gaps + 2, n_rows). A squared distance is linear in these, and so are the sums.
    """
    gaps: list[int]
    codes: Ints
    """(n_categories, n_rows)."""
    weight: Floats
    matching: Matching

    @classmethod
    def of(cls, rows: ClusterRows, cells: Cells) -> Points:
        count, sizes = len(cells.weight), rows.matching.sizes
        terms = np.empty((len(rows.origins) + len(rows.gaps) + 2, count))
        values, terms[-2] = terms[: len(rows.origins)], 1
        np.subtract(cells.values, rows.origins[:, None], out=values)
        values *= rows.factors[:, None]
        for term, at in enumerate(rows.gaps, len(values)):
            missing = np.isnan(values[at])
            terms[term], values[at, missing] = ~missing, 0
        np.einsum("ij,ij->j", values, values, out=terms[-1])
        codes = np.array(cells.codes, np.min_scalar_type(max([0, *sizes])))
        return cls(terms, rows.gaps, codes.reshape(-1, count), cells.weight, rows.matching)

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: slice) -> Points:
        return replace(self, terms=self.terms[:, rows], codes=self.codes[:, rows], weight=self.weight[rows])

    def take(self, rows: Ints) -> Points:
        """Unlike an index, `take` keeps each term contiguous."""
        terms, codes = self.terms.take(rows, axis=1), self.codes.take(rows, axis=1)
        return replace(self, terms=terms, codes=codes, weight=self.weight[rows])

    @property
    def values(self) -> Floats:
        return self.terms[: len(self.terms) - len(self.gaps) - 2]

    @property
    def width(self) -> int:
        return len(self.terms) + len(self.codes)

    @cached_property
    def presence(self) -> Ints:
        """For each number, which of the `terms` is 1 where it is present."""
        terms = np.full(len(self.values), len(self.terms) - 2)
        terms[self.gaps] = len(self.values) + np.arange(len(self.gaps))
        return terms

    @cached_property
    def _unweighted(self) -> bool:
        return bool((self.weight == 1).all())

    def at(self, rows: Ints) -> Centroids:
        """Centroids placed on rows."""
        return Centroids(self.values.T[rows], self.codes.T[rows].astype(np.intp))

    def distances(self, centroids: Centroids, exact: bool = False) -> Floats:
        """Shape (..., k, n_rows). Unless `exact`, they may be out by 1e-16 of a row's squared length."""
        count, parts = math.prod(centroids.shape), []
        if len(self.values):
            means = centroids.means.reshape(count, -1)
            parts.append(self._squared_differences(means) if exact else self._dot_products(means))
        if len(self.codes):
            parts.append(self._mismatches(centroids.modes.reshape(count, -1)))
        for part in parts[1:]:
            parts[0] += part
        return parts[0].reshape(*centroids.shape, -1)

    def nearest(self, centroids: Centroids, exact: bool = False) -> tuple[NDArray[np.bool_], Floats]:
        """Whether no other centroid is nearer, (..., k, n_rows), and the least distance, (..., n_rows)."""
        distances = self.distances(centroids, exact or centroids.crowded)
        least = np.maximum(distances.min(axis=-2), 0)
        return distances <= least[..., None, :] * TIE, least

    def sums(self, centroids: Centroids, copies: Floats | None = None, exact: bool = False) -> ClusterSums:
        """`copies` says how many rows each point stands for, if that is not its weight."""
        nearest, distance = self.nearest(centroids, exact)
        ties = np.count_nonzero(nearest) - distance.size
        *starts, k = shape = centroids.shape
        cluster = cache(lambda: first_true(nearest) + k * np.arange(math.prod(starts)).reshape(*starts, 1))

        def add_up(amounts: Floats | None, code: Ints | None = None, size: int = 1) -> Floats:
            keys = cluster() if code is None else cluster() * size + code
            weights = None if amounts is None else np.broadcast_to(amounts, keys.shape).ravel()
            found = np.bincount(keys.ravel(), weights, math.prod(shape) * size)
            return found.astype(np.float64, copy=False).reshape(*shape, size)

        weight = None if self._unweighted else self.weight
        if k > _FEW_CLUSTERS or not len(self.values):
            cost = add_up(distance * self.weight)
            totals = np.concatenate([add_up(term * self.weight) for term in self.terms[:-1]], axis=-1)
        else:  # as a product with the matrix of memberships
            nearest = (
                first_true(nearest)[..., None, :] == np.arange(k, dtype="u1")[:, None] if ties else nearest
            )
            members = nearest.astype(np.float64)
            if weight is not None:
                members *= weight
            cost = members @ distance[..., None]
            totals = (members.reshape(-1, len(self)) @ self.terms[:-1].T).reshape(*shape, -1)
        counts = [add_up(weight, *column) for column in zip(self.codes, self.matching.sizes, strict=True)]
        return ClusterSums(
            rows=totals[..., -1] if copies is None else add_up(copies)[..., 0],
            weight=totals[..., -1],
            cost=cost[..., 0],
            tied=np.full(shape, float(ties)),
            sums=totals[..., : len(self.values)],
            present=totals[..., self.presence],
            counts=np.concatenate([np.zeros((*shape, 0)), *counts], axis=-1),
        )

    def _dot_products(self, means: Floats) -> Floats:
        squares = means * means
        factors = np.ones((len(means), len(self.terms)))
        factors[:, : len(self.values)] = -2 * means
        if self.gaps:
            factors[:, len(self.values) : -2] = squares[:, self.gaps]
            squares[:, self.gaps] = 0
        factors[:, -2] = squares.sum(axis=1)
        return factors @ self.terms

    def _squared_differences(self, means: Floats) -> Floats:
        distances = np.empty((len(means), len(self)))
        for distance, mean in zip(distances, means, strict=True):
            away = self.values - mean[:, None]
            away[self.gaps] *= self.terms[len(self.values) : -2]
            np.einsum("ij,ij->j", away, away, out=distance)
        return distances

    def _mismatches(self, modes: Ints) -> Floats:
        shape, halves = (len(modes), len(self)), self.matching.by_level
        by_column = zip(self.matching.halves, modes.astype(self.codes.dtype).T, self.codes, strict=True)
        if halves.min() == halves.max():
            mismatches = np.zeros(shape, np.min_scalar_type(len(self.codes)))
            for _, mode, code in by_column:
                mismatches += (mode[:, None] != code).view(np.uint8)
            return mismatches * (2 * float(halves[0]))
        costs = np.zeros(shape)
        for half, mode, code in by_column:
            different, back = np.unique(mode, return_inverse=True)
            costs += ((half[different, None] + half[code]) * (different[:, None] != code))[back]
        return costs


def first_true(nearest: NDArray[np.bool_]) -> Ints:
    """From (..., k, n_rows) to each row's cluster, several times as fast as argmax along that axis."""
    k = nearest.shape[-2]
    countdown = np.arange(k, 0, -1, dtype=np.min_scalar_type(k))[:, None]
    first: Ints = k - (nearest.view(np.uint8) * countdown).max(axis=-2)
    return first
