"""The passes that grow a single tree: part the rows among its nodes, and count their classes in each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.codes import LISTED_CATEGORIES, BinMapper, Ints, encode
from dbmine.columns.counting.counts import BinStats, Flags, Histogram, Numbers, Observed
from dbmine.columns.counting.inputs import Input
from dbmine.columns.counting.segments import Segments, runs
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, name

T = TypeVar("T")
Batch: TypeAlias = "tuple[Ints, RowPartition]"
"""Some nodes, and a partition of only their rows in which they are numbered from 0."""
Folds: TypeAlias = tuple[int, ...] | None
"""The rows of some folds, or all rows."""

SMALL_ROWS, SMALL_CELLS = 65_536, 8_000_000
"""Within both bounds, rows are quicker to sort by value than to count by bin."""
UNCOMPILED_ROWS = 20_000
"""A table of up to so many rows is done before numba would have been imported."""
_SMALL_NODE = 3_000
"""Rows below which a node's bins over a few levels would outnumber its values."""
_SMALL_SEGMENTS = 1_280
"""Small nodes times features, from which it pays to gather those nodes' rows."""
_FEW_CATEGORIES, _ROWS_PER_JOIN, _MOST_JOINS = 10, 20_000, 50
"""For each row, a join beats trying more categories than these. But it takes long to set up and to plan."""


def is_small(n_rows: int, n_features: int) -> bool:
    return n_rows <= SMALL_ROWS and n_rows * n_features <= SMALL_CELLS


def sorted_rows(engine: Engine, n_features: int, reads_every_value: bool) -> int:
    """The most rows that are fetched at once, to be sorted by value."""
    most = min(SMALL_ROWS * (4 if reads_every_value else 1), SMALL_CELLS // max(n_features, 1))
    return min(most, engine.resources.rows_within(128 * n_features))


@dataclass(frozen=True)
class Encoding:
    """What encoded rows hold: each input's code and exact value, `y`, and perhaps `w` and `fold`."""

    inputs: Sequence[Input]
    n_classes: int
    """0 for a continuous target."""
    weighted: bool
    folded: bool = False
    foreign: bool = False
    """Whether the rows are others than shaped the inputs, so that values may be out of their range."""
    reads_every_value: bool = False
    """Whether the split rule needs so much of each feature that bins save little."""
    may_fetch: bool = True
    """Whether the rows of small nodes may leave the engine."""
    compiled: bool = False
    """Whether rows in memory are worth the kernels."""

    def mappers(self, binned: bool) -> dict[int, BinMapper]:
        """By feature, those whose codes are needed. An exact input's serve only to search by bin."""
        searched = binned and not self.foreign
        return {i.position: i.mapper for i in self.inputs if i.mapper and (searched or not i.exact)}

    def query(self, engine: Engine, rows: Sql, n_rows: int, binned: bool) -> Sql:
        """The codes of the `mappers`, and the rest."""
        y, local = alias(cast(name("y"), "INTEGER" if self.n_classes else "DOUBLE"), "y"), engine.in_process
        values = [
            alias(i.feature.exact if self.foreign else i.stored, i.key_column) for i in self.inputs if i.exact
        ]
        joins = local and n_rows > _ROWS_PER_JOIN * len(self.inputs) and len(self.inputs) <= _MOST_JOINS
        return encode(
            engine,
            rows,
            self.mappers(binned),
            [y, *[name("w")] * self.weighted, *[name("fold")] * self.folded, *values],
            self.foreign,
            _FEW_CATEGORIES if joins else LISTED_CATEGORIES,
            bytes=binned,
        )


class SortedValues(NamedTuple):
    """Entries by rising key in each segment, which is one feature in one node. Missing values come first.

    An entry is a row, or several of the same class. Arrays have shape (n_lanes, n_entries), and all lanes
    have the same segments.
    """

    segments: Segments
    feature: Ints
    """It broadcasts to shape (n_lanes, n_segments), as does `node`."""
    node: Ints
    key: Ints
    target: Numbers
    """The class, or the weighted sum of a continuous target less any centre."""
    weight: Numbers | None = None
    rows: Numbers | None = None
    """Where this or `weight` is None, it is 1."""
    code: Numbers | None = None
    """The bin, if the inputs have any."""


class RoughBins(NamedTuple):
    """One ordered feature's values in a few bins, by which a scan can pass over some nodes."""

    weights: Numbers
    """Shape (n_nodes, n_classes, n_bins), as is `rows`. Missing values are in bin 0."""
    rows: Ints
    copies: Ints
    """For each bin, the most rows that share a value."""
    single: Flags
    """For each bin, whether it has only one value."""


Screen: TypeAlias = Callable[[RoughBins], Flags]
"""The nodes in which a feature is worth scanning."""


class OpenBins(NamedTuple):
    """Bins in order, to look into. Arrays have shape (n_bins,).

    Each is cut into `n_parts` intervals. A value's place is that times its bin's position, plus its part.
    """

    feature: Ints
    node: Ints
    code: Ints
    n_parts: int
    n_rows: int
    """In all of them."""


BinReader: TypeAlias = Callable[[Ints | None], tuple[Ints, Ints, Observed]]
"""Gives places, keys and sums: of each value in some places, or for None, of each place and one key in it."""


class RowPartition(ABC):
    """Encoded rows, each in one of `n_nodes`. A continuous target is summed less its node's `centres`."""

    engine: Engine
    encoding: Encoding
    n_nodes: int
    binned: bool
    """Whether numbers are searched by `histogram` and `open_bins`. Otherwise by `scan`."""

    @abstractmethod
    def totals(self, centres: Numbers) -> BinStats:
        """For each node, its classes, or powers 1, 2 and 4 of a continuous target."""

    @abstractmethod
    def histogram(self, features: Sequence[Input], nodes: Ints, centres: Numbers) -> Histogram:
        """Some nodes' classes by feature and code, or a continuous target's sum and, if `binned`, squares."""

    @abstractmethod
    def open_bins(self, bins: OpenBins, centres: Numbers) -> BinReader:
        """Find the rows in some bins. The reader lasts for the engine's present scope."""

    @abstractmethod
    def outcomes(self, splits: SplitTable) -> Histogram:
        """Each split's classes by category, or by side of its one cut (1 or 2). 0 is a missing value."""

    @abstractmethod
    def split(self, splits: SplitTable) -> RowPartition:
        """The rows of the children, of which take `totals` or `select` some. This partition is then spent."""

    @abstractmethod
    def by_side(self, splits: SplitTable) -> AbstractContextManager[RowPartition]:
        """The nodes that split, numbered from 0. A row's class is its branch, or 2 if undecided."""

    @abstractmethod
    def _batches(self, nodes: Ints, sizes: Ints) -> Iterator[Batch]:
        """Each node once. A batch may lapse when the next is taken."""

    def scan(
        self, work: Callable[[SortedValues], T], centres: Numbers, screen: Screen | None = None
    ) -> list[T]:
        """If not `binned`: work on every ordered feature's values, or at least on those that pass."""
        raise NotImplementedError

    def repeats(self) -> Ints | None:
        """If `binned`: how many values are copies of another, shape (n_features, n_nodes)."""
        return None

    def fork(self) -> AbstractContextManager[RowPartition]:
        """The same partition, to `split` while this one stays in use."""
        return nullcontext(self)

    def select(self, nodes: Ints, sizes: Ints, finish: Callable[[Ints, RowPartition], object]) -> Batch:
        """Go on with some nodes, of these sizes, in batches: `finish` all but the last, and give that."""
        left = len(nodes)
        for batch in self._batches(nodes, sizes):
            if left := left - len(batch[0]):
                finish(*batch)
        return batch

    def _small(self, sizes: Ints) -> tuple[Numbers, int]:
        """Which nodes are better sorted in memory than counted by bin, and how many rows to hold at once."""
        n_features, every = len(self.encoding.inputs), self.encoding.reads_every_value
        most = sorted_rows(self.engine, n_features, every)
        small = sizes <= (most if every or sizes.sum() <= most else min(most, _SMALL_NODE))
        worthwhile = sizes.sum() <= most or (
            self.engine.in_process and (every or small.sum() * n_features >= _SMALL_SEGMENTS)
        )
        return small & (worthwhile and self.encoding.may_fetch), most

    def _fitting(self, sizes: Ints, most_nodes: float = np.inf) -> list[slice]:
        """Runs of nodes whose histograms fit in the memory budget, with the copies that a search makes."""
        cells = np.minimum(
            sum(input.size for input in self.encoding.inputs), sizes * len(self.encoding.inputs)
        )
        most = self.engine.resources.rows_within(64 * (self.encoding.n_classes + 4))
        return runs(np.maximum(cells, most / most_nodes), most)


class EncodedRows(ABC):
    """Rows that were encoded once, from which any number of trees grow."""

    engine: Engine
    together = 1
    """How many trees may share each pass."""

    @abstractmethod
    def roots(self, parts: Sequence[Folds]) -> RowPartition:
        """A node for each of at most `together` sets of rows, which may overlap."""

    @abstractmethod
    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        """By feature: for each of some keys, the greatest key of any row that does not exceed it."""
