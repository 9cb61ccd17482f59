"""The pass of Lloyd's iteration: assign each row to its nearest centroid, and add up each cluster.

Centroids and sums may have leading axes, written `...` in shapes, so that many starts run at once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.engines.fragments import Sql, name

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]

TIE = 1 + 1e-10
"""Distances within this ratio are equal, so that rounding decides nothing. The lowest cluster then wins."""


@dataclass(frozen=True)
class Matching:
    """The dissimilarity of categories. A level is one code of one column, numbered across the columns."""

    halves: list[Floats]
    """For each column, (n_codes,). A mismatch between two codes costs the sum of their halves."""

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(column) for column in self.halves], np.intp)

    @cached_property
    def starts(self) -> Ints:
        """Each column's first level."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def by_level(self) -> Floats:
        """The halves, (n_levels,)."""
        return np.concatenate([[], *self.halves])


class Cells(NamedTuple):
    """Rows of the encoded table in Python."""

    values: Floats
    """(n_numbers, n_rows), with NaN where one is missing."""
    codes: Ints | Sequence[Ints]
    """(n_categories, n_rows)."""
    weight: Floats
    copies: Floats | None = None
    """How many rows each stands for, if that is not its weight."""


@dataclass(frozen=True)
class ClusterRows:
    """Encoded rows, and how to measure them. A missing number is left out of every distance and mean."""

    table: Sql
    """It can follow FROM, with numbers `v0`..., codes `c0`..., a weight `w` and a count of copies `n`."""
    weighted: bool
    """False if every `w` is 1."""
    origins: Floats
    factors: Floats
    """Each (n_numbers,). A scaled number is `(value - origin) * factor`."""
    gaps: list[int]
    """The numbers that are sometimes missing."""
    matching: Matching
    fetched: Cells | None
    """All the rows, if Python has them already."""

    @property
    def values(self) -> list[Sql]:
        return [name(f"v{at}") for at in range(len(self.origins))]

    @property
    def codes(self) -> list[Sql]:
        return [name(f"c{at}") for at in range(len(self.matching.halves))]

    @property
    def columns(self) -> list[Sql]:
        return [*self.values, *self.codes]

    def cells(self, found: Mapping[str, NDArray[Any]]) -> Cells:
        """From the table's columns, in which a missing number is masked. `w` and `n` may be absent."""
        count = len(next(iter(found.values())))
        values = np.empty((len(self.origins), count))
        for at, own in enumerate(values):
            own[:] = np.ma.filled(found[f"v{at}"], np.nan)
        codes = [found[f"c{at}"] for at in range(len(self.matching.halves))]
        if "w" not in found:
            return Cells(values, codes, np.ones(count))
        return Cells(values, codes, np.asarray(found["w"], np.float64), np.asarray(found["n"], np.float64))


@dataclass(frozen=True)
class Centroids:
    means: Floats
    """Scaled, (..., k, n_numbers)."""
    modes: Ints
    """(..., k, n_categories)."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.means.shape[:-1]

    def __getitem__(self, index: Any) -> Centroids:
        return Centroids(self.means[index], self.modes[index])

    def __setitem__(self, index: Any, other: Centroids) -> None:
        self.means[index], self.modes[index] = other.means, other.modes

    def copy(self) -> Centroids:
        return Centroids(self.means.copy(), self.modes.copy())

    @staticmethod
    def joined(parts: Sequence[Centroids]) -> Centroids:
        return Centroids(np.concatenate([c.means for c in parts]), np.concatenate([c.modes for c in parts]))

    @property
    def crowded(self) -> bool:
        """Whether two are so close, beside their distance from the origin, that dot products confuse them."""
        if not self.means.size:
            return False
        products = self.means @ self.means.swapaxes(-1, -2)
        lengths = np.diagonal(products, axis1=-2, axis2=-1)[..., None]
        close = lengths + lengths.swapaxes(-1, -2) - 2 * products < 1e-5 * (lengths - 1e-300)
        return bool(np.count_nonzero(close) > np.count_nonzero(np.diagonal(close, axis1=-2, axis2=-1)))


@dataclass(frozen=True)
class ClusterSums:
    """The rows nearest to each centroid, added up. The first four are (..., k)."""

    rows: Floats
    weight: Floats
    cost: Floats
    tied: Floats
    """Not all 0 if some row is equally near to two centroids."""
    sums: Floats
    """The weighted sum of each scaled number, (..., k, n_numbers)."""
    present: Floats
    """The weight of the rows that have each number, (..., k, n_numbers)."""
    counts: Floats
    """The weight at each level, (..., k, n_levels)."""

    def __getitem__(self, index: Any) -> ClusterSums:
        return ClusterSums(*(array[index] for array in vars(self).values()))

    def __add__(self, other: ClusterSums) -> ClusterSums:
        return ClusterSums(*map(np.add, vars(self).values(), vars(other).values()))

    def overall(self) -> ClusterSums:
        """The clusters as one."""
        return ClusterSums(*(array.sum(axis=0, keepdims=True) for array in vars(self).values()))


class ClusterPass(ABC):
    @abstractmethod
    def sums(self, centroids: Centroids) -> ClusterSums:
        """One pass over all the rows, for one set of k centroids."""
