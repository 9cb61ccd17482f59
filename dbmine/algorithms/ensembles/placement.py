"""Decide where an ensemble's rows are kept while it grows."""

from dbmine.algorithms.ensembles.encoding import Coded
from dbmine.algorithms.ensembles.objectives import Task
from dbmine.backends import choose_backend
from dbmine.backends.gradients import GradientRows
from dbmine.backends.memory.gradients import bytes_per_row
from dbmine.call import Call
from dbmine.engines.fragments import Sql

_REMOTE_CELLS = 5_000_000
"""A remote engine hands over no more values than this at a time."""
_FEWEST_ROWS = 2_000


class Placement:
    """Kernels grow the trees unless `execution` is "sql", on as many rows at a time as the budget allows."""

    def __init__(self, call: Call, task: Task, n_fits: int) -> None:
        self._call, self._task, self._budget = call, task, call.engine.resources.memory // n_fits
        self.memory = self._budget // 4
        """The bytes that each fit may take for its histograms."""

    def rows(self, rows: Sql, count: int, coded: list[Coded]) -> GradientRows:
        call, capacity = self._call, count
        if call.execution == "auto":
            capacity = (self._budget - self.memory) // bytes_per_row(len(coded), self._task.loss.n_outputs)
            capacity = max(
                capacity if call.engine.in_process else min(capacity, _REMOTE_CELLS // len(coded)),
                _FEWEST_ROWS,
            )
        return choose_backend(call, memory_suits=True).gradient_rows(
            self._task.examples(rows, count, coded), capacity
        )
