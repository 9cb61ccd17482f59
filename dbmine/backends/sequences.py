"""What pattern growth asks of a backend: the support of the patterns one item longer than a level's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dbmine.arrays import Flags, Ints, locate, pair_keys, row_keys
from dbmine.engines.fragments import Sql


@dataclass(frozen=True)
class Events:
    """The events whose item can be frequent."""

    rows: Sql
    """Has `sequence`, `moment` and `code`, perhaps with repeats. Codes go by group, and then by item."""
    n_codes: int
    max_gap: int | float | None
    """An int if `moment` is a BIGINT, and a float if it is a DOUBLE."""


@dataclass(frozen=True)
class Extensions:
    """Patterns that add one step to a parent. Each array has shape (n_patterns,).

    A step is a code for an item at a later time, and `n_codes` more for one at the same time.
    """

    parent: Ints
    step: Ints
    count: Ints
    """The sequences that hold the pattern."""
    ends: Ints
    """The events at which it can end: the length of its id-list."""

    def __len__(self) -> int:
        return len(self.count)

    def take(self, kept: Ints | Flags) -> "Extensions":
        return Extensions(self.parent[kept], self.step[kept], self.count[kept], self.ends[kept])

    @staticmethod
    def gather(parts: Sequence["Extensions"]) -> "Extensions":
        """Put batches together, in the order of the prefix tree."""
        columns = [np.stack([part.parent, part.step, part.count, part.ends]) for part in parts]
        found = Extensions(*np.hstack([np.empty((4, 0), dtype=np.int64), *columns]))
        return found.take(np.argsort(pair_keys(found.parent, found.step), kind="stable"))


@dataclass(frozen=True, eq=False)
class Patterns:
    """A level of the prefix tree: the patterns of one size, in order. An item's parent is its group."""

    previous: "Patterns | None"
    nodes: Extensions
    steps: Ints
    """Shape (n_patterns, size)."""
    group: Ints
    n_codes: int

    @staticmethod
    def of_items(items: Extensions, n_codes: int) -> "Patterns":
        return Patterns(None, items, items.step.astype(np.int32)[:, None], items.parent, n_codes)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def size(self) -> int:
        return int(self.steps.shape[1])

    def extended(self, nodes: Extensions) -> "Patterns":
        steps = np.column_stack([self.steps.take(nodes.parent, axis=0), nodes.step.astype(np.int32)])
        return Patterns(self, nodes, steps, self.group[nodes.parent], self.n_codes)

    def find(self, steps: Ints) -> Ints:
        """Find each row of steps, or -1."""
        return locate(self._keys, row_keys(steps, 2 * self.n_codes))

    @cached_property
    def _keys(self) -> NDArray[Any]:
        return row_keys(self.steps, 2 * self.n_codes)


class SequenceCounter(ABC):
    """Counts sequences, one level of the prefix tree after another."""

    @abstractmethod
    def count_items(self) -> Extensions:
        """Every code that occurs, as a step from nothing."""

    @abstractmethod
    def count_extensions(self, level: Patterns, live: Ints, needed: Ints, most: int) -> Iterator[Extensions]:
        """Find, in batches, the extensions of the `live` patterns that reach their group's `needed` count.

        A batch of more than `most` has been cut short.
        """

    @abstractmethod
    def fork(self) -> Self:
        """A counter that can go on from here, and leaves this one as it is."""
