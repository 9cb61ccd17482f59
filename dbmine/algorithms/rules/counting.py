"""Choose the backend that counts each level, by estimated cost. The choice never changes a result."""

from collections.abc import Iterator

import numpy as np

from dbmine.algorithms.rules.baskets import Groups
from dbmine.algorithms.rules.coding import expected_pairs
from dbmine.backends import choose_backend
from dbmine.backends.arrays import Ints, later_in_run, run_lengths
from dbmine.backends.itemsets import WORD, Candidates, Joins, SupportCounter, Transactions
from dbmine.backends.memory.itemsets import passes
from dbmine.call import Call

SMALL_JOB = 50_000
"""Rows of a source. A job this small starts in SQL, since loading the kernels would take longer than it."""
KERNEL_START = 30_000_000
"""What loading the kernels costs. Costs are in rows of a self-join, and fetching a row costs about one."""


class CheapestCounter(SupportCounter):
    """Counts by self-joins until they have cost more than bitmaps would."""

    def __init__(self, call: Call, transactions: Transactions, groups: Groups) -> None:
        self._call, self._transactions, self._baskets = call, transactions, groups.baskets
        self._allowance: float = KERNEL_START if groups.rows <= SMALL_JOB else 0
        self._counters: dict[type, SupportCounter] = {}

    def count_items(self) -> Ints:
        return self._counter(memory_suits=not self._allowance).count_items()

    def count_joins(self, candidates: Candidates) -> Iterator[Joins]:
        unions = int(later_in_run(run_lengths(candidates.levels[-1].parent[candidates.live])).sum())
        fetched = passes(self._call.engine, self._transactions, unions) * self._transactions.count
        joined = self._joined_rows(candidates)
        self._allowance = max(self._allowance - joined, 0)
        cheaper = not self._allowance and fetched <= 4 * (joined + self._transactions.count)
        return self._counter(memory_suits=cheaper).count_joins(candidates)

    def _counter(self, *, memory_suits: bool) -> SupportCounter:
        backend = choose_backend(self._call, memory_suits and self._call.engine.in_process)
        if type(backend) not in self._counters:
            self._counters[type(backend)] = backend.support_counter(self._transactions)
        return self._counters[type(backend)]

    def _joined_rows(self, candidates: Candidates) -> float:
        """The rows that a level's self-join gives, if siblings are independent given their parent."""
        *earlier, top = candidates.levels
        parent, trials = top.parent[candidates.live], earlier[-1].count if earlier else self._baskets
        chance = top.count[candidates.live] / trials[parent]
        if self._transactions.dense:
            words = np.minimum(trials, self._baskets[earlier[-1].group if earlier else ...] // WORD + 1)
            chance, trials = 1 - (1 - chance) ** (trials / words)[parent], words
        return expected_pairs(parent, chance, trials)
