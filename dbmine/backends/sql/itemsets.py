"""Count support inside the engine, by self-joins (AprioriTid of Agrawal and Srikant 1994)."""

from collections.abc import Iterator

import numpy as np

from dbmine.backends.arrays import Ints
from dbmine.backends.itemsets import Candidates, Joins, Level, SupportCounter, Transactions
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql


class SelfJoinCounter(SupportCounter):
    """Keeps a table of where each itemset of the top level occurs, and joins it to itself."""

    def __init__(self, engine: Engine, transactions: Transactions) -> None:
        self._engine, self._transactions = engine, transactions
        query = sql(
            "SELECT {distinct} word, code, bits FROM {rows} AS words",
            distinct=sql("" if transactions.dense else "DISTINCT"),
            rows=transactions.rows,
        )
        self._words = engine.materialise(query)
        self._level: Level | None = None
        self._occurrences = self._itemsets = self._words

    def count_items(self) -> Ints:
        query = "SELECT code, CAST({baskets} AS BIGINT) AS baskets FROM {words} AS words GROUP BY code"
        found = self._engine.arrays(sql(query, baskets=self._baskets(sql("bits")), words=self._words))
        counts = np.zeros(len(self._transactions.group), dtype=np.int64)
        counts[found["code"].astype(np.int64)] = found["baskets"]
        return counts

    def count_joins(self, candidates: Candidates) -> Iterator[Joins]:
        *earlier, top = candidates.levels
        done = next((level.size for level in earlier if level is self._level), 0)
        for level in earlier[done:]:
            self._advance(level, level.joinable(candidates.needed), candidates.needed)
        self._advance(top, candidates.live, candidates.needed)
        query = self._engine.step(
            "rules/count_joins",
            occurrences=self._occurrences,
            itemsets=self._itemsets,
            baskets=self._baskets(sql("a.bits & b.bits")),
            most=candidates.most + 1,
        )
        yield Joins(*(column.astype(np.int64) for column in self._engine.arrays(query).values()))

    def _advance(self, level: Level, live: Ints, needed: Ints) -> None:
        """Store where a level's live itemsets occur, in place of the level before."""
        engine, stale = self._engine, [self._occurrences, self._itemsets] if self._level is not None else []
        columns = {"itemset": live, "parent": level.parent[live], "partner": level.partner[live]}
        self._itemsets = engine.upload(
            {key: column.astype(np.int32) for key, column in columns.items()}
            | {"needed": needed[level.group[live]]}
        )
        if level.size == 1:
            query = engine.step("rules/occurrences", words=self._words, itemsets=self._itemsets)
        else:
            query = engine.step("rules/extend", occurrences=self._occurrences, itemsets=self._itemsets)
        self._level, self._occurrences = level, engine.materialise(query)
        engine.drop(*stale)

    def _baskets(self, bits: Sql) -> Sql:
        return sql("sum(bit_count({bits}))" if self._transactions.dense else "count(*)", bits=bits)
