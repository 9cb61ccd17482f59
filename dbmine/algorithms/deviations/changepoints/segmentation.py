"""The segmentation with the least cost plus a penalty per change: optimal partitioning, with pruning.

Where a segment's fit is a level, `screening` first rules out most positions, and the points between those
that are left are pooled. `best[t]` is then the least total for the first t points, over every start s of
the last segment. The ends are taken a block at a time, so that numpy does the work, and after each block
two rules drop starts for good:

- PELT (Killick, Fearnhead and Eckley 2012): a start that is already a whole penalty behind.
- Functional pruning, which keeps a flat series near linear. Between its neighbours, a best change is a
  corner of the convex hull of the running sums, because the cost is concave in a segment's length and sum.
  So every segment that ends at it has a mean on one side of every segment that starts there.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbmine.algorithms.deviations.changepoints.costs import Cost, LevelCost
from dbmine.algorithms.deviations.changepoints.screening import possible_changes
from dbmine.algorithms.series.grids import Flags, Floats, Ints

_BLOCK = 64
_NEVER = np.iinfo(np.int64).max
_EXACT_WORK = 5 * 10**7


@dataclass(frozen=True)
class Segmentation:
    positions: list[int]
    exact: bool
    """False if too many starts survived pruning, and some were dropped on a guess."""


@dataclass(frozen=True)
class Candidates:
    """The points at which the last segment may yet begin, in order."""

    at: Ints
    sums: Floats
    expires: Ints
    """A beaten start stays until the one that beat it has `min_size` points after it."""

    @classmethod
    def fresh(cls, at: Ints, sums: int) -> Self:
        return cls(at, np.zeros((sums, len(at))), np.full(len(at), _NEVER))

    def joined(self, other: "Candidates") -> "Candidates":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Candidates(*(np.concatenate(pair, axis=-1) for pair in pairs))

    def take(self, kept: Ints) -> "Candidates":
        return Candidates(*(field[..., kept] for field in vars(self).values()))


def segment(cost: Cost, penalty: float, min_size: int, batch: int | None = None) -> Segmentation:
    """`batch` bounds the points that are screened at once, and changes no result."""
    size = len(cost.values)
    if size < 2 * min_size:
        return Segmentation([], True)
    edges = np.arange(size + 1)
    if isinstance(cost, LevelCost):
        if size > _BLOCK:
            edges = np.concatenate([[0], possible_changes(cost, penalty, min_size, batch or size), [size]])
        cost = cost.pooled(edges)
    return _Pelt(cost, edges, penalty, min_size).run()


class _Pelt:
    """Point t of the cost starts at position `edges[t]` of the series, in which lengths are counted."""

    def __init__(self, cost: Cost, edges: Ints, penalty: float, min_size: int) -> None:
        self.cost, self.edges, self.penalty, self.min_size = cost, edges.astype(np.float64), penalty, min_size
        self.size = len(cost.values)
        self.best = np.full(self.size + 1, np.inf)
        self.best[0] = 0.0
        self.previous = np.zeros(self.size + 1, np.int64)
        # The greatest mean of a segment that ends at a point, while all that start there are above it, and
        # then infinity; and the same the other way up.
        self.rises, self.falls = np.full(self.size + 1, -np.inf), np.full(self.size + 1, np.inf)
        self.most_starts = max(2048 if isinstance(cost, LevelCost) else 64, _EXACT_WORK // max(self.size, 1))
        self.exact = True

    def run(self) -> Segmentation:
        starts = Candidates.fresh(np.arange(0), self.cost.sums)
        for first in range(0, self.size, _BLOCK):
            starts = self._advance(starts, first, min(first + _BLOCK, self.size))
        positions, at = [], self.size
        while at := int(self.previous[at]):
            positions.append(at)
        positions.reverse()
        positions = positions if self.exact else self._polished(positions)
        return Segmentation([int(edge) for edge in self.edges[positions]], self.exact)

    def _advance(self, old: Candidates, first: int, stop: int) -> Candidates:
        """Settle the ends from `first + 1` to `stop`. Matrices have a line per start and a column per end."""
        starts = old.joined(Candidates.fresh(np.arange(first, stop), self.cost.sums))
        spans = self.edges[first + 1 : stop + 1] - self.edges[starts.at, None]
        lengths = np.maximum(spans, 1.0)
        sums = self.cost.terms(starts.at, slice(first, stop))
        for terms, so_far in zip(sums, starts.sums, strict=True):
            terms[len(old.at) :] *= spans[len(old.at) :] > 0
            terms[:, 0] += so_far
            np.cumsum(terms, axis=1, out=terms)
        costs = self.cost.of(sums, lengths)
        self._settle(starts.at, np.where(spans < self.min_size, np.inf, costs), first, stop)
        starts = replace(starts, sums=np.array([terms[:, -1] for terms in sums]))
        if stop == self.size:
            return starts
        totals = self.best[starts.at] + costs[:, -1]
        beaten = totals > self.best[stop]
        if isinstance(self.cost, LevelCost):
            means = self.cost.levels(sums, lengths, starts.at)
            beaten |= self._inside_hull(starts.at, means, spans > 0, slice(first + 1, stop + 1))
        starts.expires[beaten & (starts.expires == _NEVER)] = self.edges[stop] + self.min_size
        kept = np.flatnonzero((starts.expires > self.edges[stop + 1]) & (totals < np.inf))
        return self._thinned(starts.take(kept), totals[kept], stop)

    def _settle(self, at: Ints, costs: Floats, first: int, stop: int) -> None:
        """Ends in the block are also starts, so repeat until no total improves: once per change in it."""
        ends = slice(first + 1, stop + 1)
        while True:
            totals = costs + self.best[at, None]
            least = totals.min(axis=0) + self.penalty
            if (least == self.best[ends]).all():
                self.previous[ends] = at[totals.argmin(axis=0)]
                return
            self.best[ends] = least

    def _inside_hull(self, at: Ints, means: Floats, real: Flags, ends: slice) -> Flags:
        # A change can move back only as far as leaves a long enough segment after the one before it.
        places, before = self.edges[at, None], self.edges[self.previous[ends]]
        movable = real & ((places >= before + self.min_size) | (places == before))
        self.rises[ends] = means.max(axis=0, where=movable, initial=-np.inf)
        self.falls[ends] = means.min(axis=0, where=movable, initial=np.inf)
        self.rises[at[means.min(axis=1, where=real, initial=np.inf) <= self.rises[at]]] = np.inf
        self.falls[at[means.max(axis=1, where=real, initial=-np.inf) >= self.falls[at]]] = -np.inf
        inside: Flags = (self.rises[at] == np.inf) & (self.falls[at] == -np.inf)
        return inside

    def _thinned(self, starts: Candidates, totals: Floats, stop: int) -> Candidates:
        """Past the limit, keep the best start of each age, on a scale that is finer for the young."""
        if len(starts.at) <= self.most_starts + self.min_size + _BLOCK:
            return starts
        self.exact = False
        age = np.maximum(self.edges[stop] - self.edges[starts.at] - self.min_size, 0)
        band = np.floor(np.log1p(age) / np.log1p(age[0]) * min(self.most_starts, 64))
        order = np.lexsort((totals, band))
        leaders = order[np.diff(band[order], prepend=-1) > 0]
        return starts.take(np.union1d(leaders, np.flatnonzero(age == 0)))

    def _polished(self, positions: list[int]) -> list[int]:
        """Move each change to its best place between its neighbours."""
        cuts = [0, *positions, self.size]
        for at in range(1, len(cuts) - 1):
            first, stop = cuts[at - 1], cuts[at + 1]
            places = self.edges[first : stop + 1]
            left = self._growing(first, slice(first, stop), places[1:] - places[0])
            backwards = slice(stop - 1, first - 1 if first else None, -1)
            right = self._growing(stop - 1, backwards, places[-1] - places[-2::-1])
            cuts[at] = first + 1 + int((left[:-1] + right[-2::-1]).argmin())
        return cuts[1:-1]

    def _growing(self, first: int, points: slice, lengths: Floats) -> Floats:
        sums = [terms[0].cumsum() for terms in self.cost.terms(np.array([first]), points)]
        return np.where(lengths < self.min_size, np.inf, self.cost.of(sums, lengths))
