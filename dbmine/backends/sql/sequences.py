"""Count sequences inside the engine, by ordered self-joins of id-lists (SPADE, Zaki 2001)."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np

from dbmine.backends.arrays import Ints
from dbmine.backends.sequences import Events, Extensions, Patterns, SequenceCounter
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, balanced, sql, subquery

_LAST_ENDS = sql("count(CASE WHEN next_end IS NULL THEN 1 END)")
"""Counts sequences more cheaply than DISTINCT does, since each has one last end."""
_SEQUENCES = sql("count(DISTINCT sequence)")


class OrderedJoinCounter(SequenceCounter):
    """Keeps a table of where each pattern of the top level ends, and joins it to itself."""

    def __init__(self, engine: Engine, events: Events) -> None:
        self._engine, self._n_codes, self._max_gap = engine, events.n_codes, events.max_gap
        self._events = engine.materialise(engine.step("sequences/items", events=events.rows))
        self._occurrences: dict[int, Sql] = {}
        self._borrowed: list[Sql] = []
        self._ties = True

    def fork(self) -> Self:
        fork = copy(self)
        fork._occurrences, fork._borrowed = dict(self._occurrences), [*self._occurrences.values()]
        return fork

    def count_items(self) -> Extensions:
        query = "SELECT 0 AS parent, code, {n} AS n, count(*) AS ends FROM {events} AS events GROUP BY code"
        return self._fetch(sql(query, n=_LAST_ENDS, events=self._events))

    def count_extensions(self, level: Patterns, live: Ints, needed: Ints, most: int) -> Iterator[Extensions]:
        engine, patterns = self._engine, self._upload(level, live, needed)
        if level.size <= 2:  # without a frequent pair of one time, no longer pattern has one
            self._ties = level.size == 1 or bool((level.nodes.step >= self._n_codes).any())
        occurrences = self._occurrences[level.size] = self._occurrences_of(level, patterns)
        counts = [
            engine.step("sequences/count_extensions", ends=ends, sequences=sequences, patterns=patterns)
            for ends, sequences in self._joins(occurrences)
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
        return self._engine.upload({**columns, "live": np.isin(kept, live), "needed": needed[kept]})

    def _occurrences_of(self, level: Patterns, patterns: Sql) -> Sql:
        engine = self._engine
        if level.size == 1:
            query = """SELECT sequence, moment, pattern, parent, step, live, previous_end, next_end
                FROM {events} AS events JOIN {patterns} AS patterns ON patterns.step = events.code"""
            return engine.materialise(sql(query, events=self._events, patterns=patterns))
        ends = [
            sql("SELECT parent, step, sequence, moment FROM {ends} AS ends", ends=ends)
            for ends, _ in self._joins(self._occurrences[level.size - 1])
        ]
        union = subquery(balanced("UNION ALL", ends))
        return engine.materialise(engine.step("sequences/occurrences", ends=union, patterns=patterns))

    def _joins(self, occurrences: Sql) -> Iterator[tuple[Sql, Sql]]:
        """Where the extensions of each kind end, and the aggregate that counts their sequences."""
        step, gap = self._engine.step, self._max_gap
        if gap is None:
            yield (
                subquery(step("sequences/later", occurrences=occurrences, n_codes=self._n_codes)),
                _LAST_ENDS,
            )
        else:
            # Buckets twice as wide as the gap leave room for rounding.
            bucket = sql("moment // {w}" if isinstance(gap, int) else "floor(moment / {w})", w=2 * gap or 1)
            holes = {"occurrences": occurrences, "events": self._events, "bucket": bucket}
            yield subquery(step("sequences/within_gap", max_gap=gap, **holes)), _SEQUENCES
        if self._ties:
            yield (
                subquery(step("sequences/together", occurrences=occurrences, n_codes=self._n_codes)),
                _SEQUENCES,
            )

    def _fetch(self, query: Sql) -> Extensions:
        return Extensions(*(column.astype(np.int64) for column in self._engine.arrays(query).values()))
