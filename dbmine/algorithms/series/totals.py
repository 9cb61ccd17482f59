"""The rows of many series, added up by group and time: in one scan if the totals fit, or else as needed."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dbmine.algorithms.series.grids import Flags, Floats, Ints, Ticks
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql


class Totals(NamedTuple):
    """In order of group and time. Each array has shape (n_times,)."""

    groups: Ints
    ticks: Ticks
    sums: Floats
    counts: Ints
    """The values in each sum. One that is NULL or infinite counts for nothing."""
    rows: Ints

    @classmethod
    def fetched(cls, engine: Engine, query: Sql) -> Self:
        """Without the times that are NULL or infinite."""
        found = engine.arrays(query)
        timed = np.abs(np.ma.filled(found["tick"].astype(np.float64), np.nan)) < 1e150
        return cls(*(np.ma.filled(column, 0)[timed] for column in found.values()))

    def take(self, kept: Ints | Flags) -> "Totals":
        return Totals(
            self.groups[kept], self.ticks[kept], self.sums[kept], self.counts[kept], self.rows[kept]
        )


class Spans(NamedTuple):
    """When the values of each group that has any begin and end, and how many they are."""

    groups: Ints
    firsts: Ticks
    lasts: Ticks
    counts: Ints


@dataclass(frozen=True)
class Events:
    engine: Engine
    rows: Sql
    """`g`, `tick` and `amount`, to follow FROM."""

    def spans(self) -> Spans:
        found = self.engine.arrays(self.engine.step("series/spans", rows=self.rows))
        return Spans(*map(np.asarray, found.values()))

    def latest(self, groups: Ints, limit: int) -> Totals:
        """So many of the latest times of some groups."""
        query = self.engine.step("series/latest_times", rows=self.rows, groups=groups.tolist(), limit=limit)
        found = Totals.fetched(self.engine, query)
        return found.take(np.lexsort((found.ticks, found.groups)))

    def totals(self, first: int, stop: int) -> Totals:
        """Of a range of groups."""
        query = self.engine.step("series/points", rows=self.rows, first=first, stop=stop)
        return Totals.fetched(self.engine, query)

    def clustered(self) -> "Events":
        """Stored in order of group, so that each of many scans can skip the other groups' rows."""
        query = sql("SELECT * FROM {rows} AS events ORDER BY g", rows=self.rows)
        return Events(self.engine, self.engine.materialise(query))

    def summed(self, n_groups: int) -> "SummedEvents":
        return SummedEvents(self.engine, self.rows, self.totals(0, n_groups))


@dataclass(frozen=True)
class SummedEvents(Events):
    """Every answer is read from the totals of all groups."""

    every: Totals

    def spans(self) -> Spans:
        groups, ticks, _, counts, _ = self.every.take(self.every.counts > 0)
        firsts, lasts = (np.flatnonzero(x) for x in (np.diff(groups, prepend=-1), np.diff(groups, append=-1)))
        return Spans(groups[firsts], ticks[firsts], ticks[lasts], np.add.reduceat(counts, firsts))

    def latest(self, groups: Ints, limit: int) -> Totals:
        kept = np.flatnonzero(np.isin(self.every.groups, groups))
        if len(kept) > limit:
            ticks = self.every.ticks[kept]
            earliest = np.partition(ticks, -limit)[-limit]
            later = kept[ticks > earliest]
            kept = np.sort(np.append(later, kept[ticks == earliest][: limit - len(later)]))
        return self.every.take(kept)

    def totals(self, first: int, stop: int) -> Totals:
        return self.every.take(np.arange(*np.searchsorted(self.every.groups, [first, stop])))

    def clustered(self) -> Events:
        return self
