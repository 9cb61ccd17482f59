"""Count sequences inside the engine, by ordered self-joins of id-lists (SPADE, Zaki 2001)."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from dbmine.arrays import Flags, Ints
from dbmine.backends.sequences import Events, Extensions, Patterns, SequenceCounter
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, balanced, sql, subquery


class _Ends(NamedTuple):
    """Where the extensions of one kind end: `parent`, `step`, `sequence` and `moment`."""

    rows: Sql
    linked: bool
    """Whether they have `previous_end` and `next_end` already."""

    @property
    def sequences(self) -> Sql:
        """Each sequence has one last end, and to count those is cheaper than DISTINCT."""
        return sql(
            "count(CASE WHEN next_end IS NULL THEN 1 END)" if self.linked else "count(DISTINCT sequence)"
        )


class OrderedJoinCounter(SequenceCounter):
    """Keeps a table of where each pattern of the top level ends, and joins it to itself."""

    def __init__(self, engine: Engine, events: Events) -> None:
        self._engine, self._n_codes, self._max_gap = engine, events.n_codes, events.max_gap
        self._events = engine.materialise(engine.step("sequences/items", events=events.rows))
        self._occurrences: dict[int, Sql] = {}
        self._borrowed: list[Sql] = []
        self._may_tie = np.ones(self._n_codes, dtype=bool)

    def fork(self) -> Self:
        fork = copy(self)
        fork._occurrences, fork._borrowed = dict(self._occurrences), [*self._occurrences.values()]
        return fork

    def count_items(self) -> Extensions:
        query = "SELECT 0 AS parent, step, {n} AS n, count(*) AS ends FROM {events} AS events GROUP BY step"
        return self._fetch(sql(query, n=_Ends(self._events, True).sequences, events=self._events))

    def count_extensions(self, level: Patterns, live: Ints, needed: Ints, most: int) -> Iterator[Extensions]:
        if level.size <= 2:
            self._may_tie = _in_ties(level)
        engine, patterns = self._engine, self._upload(level, live, needed)
        occurrences = self._occurrences[level.size] = self._occurrences_of(level, patterns)
        counts = [
            engine.step(
                "sequences/count_extensions", ends=ends.rows, sequences=ends.sequences, patterns=patterns
            )
            for ends in self._joins(occurrences)
        ]
        query = "SELECT * FROM ({counts}) AS counts LIMIT {most}"
        found = self._fetch(sql(query, counts=balanced("UNION ALL", counts), most=most + 1))
        # The level before stays, in case this one was cut short and is asked for again.
        stale = [self._occurrences.pop(n) for n in [*self._occurrences] if not 0 <= level.size - n <= 1]
        engine.drop(patterns, *(table for table in stale if table not in self._borrowed))
        yield found

    def _upload(self, level: Patterns, live: Ints, needed: Ints) -> Sql:
        """The live patterns, and the frequent siblings that they may join."""
        nodes, needed = level.nodes, needed[level.group]
        kept = np.flatnonzero(np.isin(nodes.parent, nodes.parent[live]) & (nodes.count >= needed))
        columns = {"pattern": kept, "parent": nodes.parent[kept], "step": nodes.step[kept]}
        columns = {key: column.astype(np.int32) for key, column in columns.items()}
        columns |= {"live": np.isin(kept, live), "may_tie": self._may_tie[nodes.step[kept] % self._n_codes]}
        return self._engine.upload({**columns, "needed": needed[kept]})

    def _occurrences_of(self, level: Patterns, patterns: Sql) -> Sql:
        same, kinds = sql("patterns.step = ends.step"), [_Ends(self._events, linked=True)]
        if level.size > 1:
            same = sql("{same} AND patterns.parent = ends.parent", same=same)
            kinds = self._joins(self._occurrences[level.size - 1])
        window = sql("(ends.moment) OVER (PARTITION BY ends.sequence, patterns.pattern ORDER BY ends.moment)")
        parts = [
            self._engine.step(
                "sequences/occurrences",
                ends=ends.rows,
                patterns=patterns,
                same_pattern=same,
                previous_end=sql("ends.previous_end" if ends.linked else "lag{window}", window=window),
                next_end=sql("ends.next_end" if ends.linked else "lead{window}", window=window),
            )
            for ends in kinds
        ]
        return self._engine.materialise(balanced("UNION ALL", parts))

    def _joins(self, occurrences: Sql) -> list[_Ends]:
        """The extensions by an item at a later time, and by one at the same time if there can be any."""
        step, gap, n_codes = self._engine.step, self._max_gap, self._n_codes
        if gap is None:
            later = step("sequences/later", occurrences=occurrences, n_codes=n_codes)
        else:
            # Buckets twice as wide as the gap leave room for rounding.
            bucket = sql("moment // {w}" if isinstance(gap, int) else "floor(moment / {w})", w=2 * gap or 1)
            later = step(
                "sequences/within_gap",
                occurrences=occurrences,
                events=self._events,
                bucket=bucket,
                max_gap=gap,
            )
        together = step("sequences/together", occurrences=occurrences, n_codes=n_codes)
        kinds = [_Ends(subquery(later), linked=gap is None), _Ends(subquery(together), linked=False)]
        return kinds if self._may_tie.any() else kinds[:1]

    def _fetch(self, query: Sql) -> Extensions:
        return Extensions(*(column.astype(np.int64) for column in self._engine.arrays(query).values()))


def _in_ties(level: Patterns) -> Flags:
    """Flag the codes that may share a time in a pattern: at first all, then those that do in a pair."""
    if level.size == 1:
        return np.ones(level.n_codes, dtype=bool)
    pairs = level.steps[level.nodes.step >= level.n_codes] % level.n_codes
    return np.isin(np.arange(level.n_codes), pairs)
