"""Choose the backend that counts each level, by estimated cost. The choice never changes a result."""

from collections.abc import Iterator
from copy import copy
from typing import Self

from dbmine.algorithms.rules.coding import KERNEL_START, SMALL_JOB
from dbmine.arrays import Ints
from dbmine.backends import choose_backend
from dbmine.backends.memory.sequences import EVENT_BYTES
from dbmine.backends.sequences import Events, Extensions, Patterns, SequenceCounter
from dbmine.call import Call

_STATEMENTS = 1_000_000
"""What a level's statements cost, in rows."""


class CheapestCounter(SequenceCounter):
    """Scans events that fit the memory budget. A small job joins instead, until that has cost too much."""

    def __init__(self, call: Call, events: Events, n_events: int, n_sequences: int) -> None:
        engine = call.engine
        self._call, self._events, self._length = call, events, n_events / n_sequences
        fits = engine.in_process and n_events <= min(engine.resources.rows_within(EVENT_BYTES), 1 << 29)
        self._counter = choose_backend(call, fits and n_events > SMALL_JOB).sequence_counter(events)
        self._allowance = KERNEL_START if call.execution == "auto" and fits and n_events <= SMALL_JOB else 0

    def fork(self) -> Self:
        fork = copy(self)
        fork._counter = self._counter.fork()
        return fork

    def count_items(self) -> Extensions:
        return self._counter.count_items()

    def count_extensions(self, level: Patterns, live: Ints, needed: Ints, most: int) -> Iterator[Extensions]:
        if self._allowance:
            joined = int(level.nodes.ends[live].sum() * self._length)
            self._allowance = max(self._allowance - 4 * joined - _STATEMENTS, 0)
            if not self._allowance:
                self._counter = choose_backend(self._call, True).sequence_counter(self._events)
        return self._counter.count_extensions(level, live, needed, most)
