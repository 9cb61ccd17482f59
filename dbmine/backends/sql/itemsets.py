"""Count support inside the engine, by self-joins (AprioriTid of Agrawal and Srikant 1994)."""

from collections.abc import Iterator

import numpy as np

from dbmine.arrays import Ints
from dbmine.backends.itemsets import WORD, Candidates, Joins, SupportCounter, Transactions
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql


class SelfJoinCounter(SupportCounter):
    """Keeps a table of where each itemset of the top level occurs, and joins it to itself."""

    def __init__(self, engine: Engine, transactions: Transactions) -> None:
        self._engine, self._transactions = engine, transactions
        # Words mean fewer rows, but they pair items of different baskets for nothing.
        self._dense = transactions.joined_rows(WORD) < transactions.joined_rows(1)
        query = sql("SELECT word, code, bits FROM {words} AS words", words=transactions.words)
        if not self._dense:
            query = sql("SELECT DISTINCT basket AS word, code, 1 AS bits FROM {x} AS x", x=transactions.lines)
        self._words = engine.materialise(query)
        self._occurrences: dict[int, Sql] = {}

    def count_items(self) -> Ints:
        query = "SELECT code, CAST({baskets} AS BIGINT) AS baskets FROM {words} AS words GROUP BY code"
        found = self._engine.arrays(sql(query, baskets=self._baskets(sql("bits")), words=self._words))
        counts = np.zeros(len(self._transactions.group), dtype=np.int64)
        counts[found["code"].astype(np.int64)] = found["baskets"]
        return counts

    def count_joins(self, candidates: Candidates) -> Iterator[Joins]:
        engine, top, live = self._engine, candidates.levels[-1], candidates.live
        columns = {"itemset": live, "parent": top.parent[live], "partner": top.partner[live]}
        columns = {key: column.astype(np.int32) for key, column in columns.items()}
        itemsets = engine.upload({**columns, "needed": candidates.needed[top.group[live]]})
        if top.size == 1:
            query = engine.step("rules/occurrences", words=self._words, itemsets=itemsets)
        else:
            query = engine.step(
                "rules/extend", occurrences=self._occurrences[top.size - 1], itemsets=itemsets
            )
        self._occurrences[top.size] = occurrences = engine.materialise(query)
        query = engine.step(
            "rules/count_joins",
            occurrences=occurrences,
            itemsets=itemsets,
            baskets=self._baskets(sql("a.bits & b.bits")),
            most=candidates.most + 1,
        )
        found = engine.arrays(query)
        # The level before stays, in case this one was cut short and is asked for again.
        stale = [size for size in self._occurrences if not top.size - 1 <= size <= top.size]
        engine.drop(itemsets, *map(self._occurrences.pop, stale))
        yield Joins(*(column.astype(np.int64) for column in found.values()))

    def _baskets(self, bits: Sql) -> Sql:
        return sql("sum(bit_count({bits}))" if self._dense else "count(*)", bits=bits)
