"""Put the records of a level in order of node and value, from each feature's ranking of the rows."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from dbmine.backends.memory.held_rows import Ranking
from dbmine.backends.memory.tree_kernels import sort_by_node
from dbmine.backends.partition import SortedValues
from dbmine.backends.splits import Fractions
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Numbers, Observed, sorted_records
from dbmine.columns.counting.segments import Segments


class Sorter(Protocol):
    n_records: int

    def __call__(self, ranking: Ranking, lanes: slice, nodes: Ints) -> SortedValues: ...


class ArraySorter:
    """In numpy, for all of the nodes."""

    def __init__(self, row: Ints, node: Ints, observed: Observed, n_rows: int) -> None:
        self.n_records, self._row, self._n_rows, self._weight = len(row), row, n_rows, observed.weight
        self._target = observed.sums[0] if observed.label is None else observed.label.astype(np.int16)
        self._segments, self._node_bits = Segments.of_lengths(np.bincount(node)), node << n_rows.bit_length()

    def __call__(self, ranking: Ranking, lanes: slice, nodes: Ints) -> SortedValues:
        places, bits = ranking.rank[lanes].take(self._row, axis=1), self._n_rows.bit_length()
        places |= self._node_bits
        rank, record = sorted_records(places, len(nodes) << bits, axis=-1)
        rank &= (1 << bits) - 1
        rank += np.arange(lanes.start, lanes.stop)[:, None] * self._n_rows
        weight = None if self._weight is None else self._weight.take(record)
        code = None if ranking.code is None else ranking.code.take(rank)
        where = self._segments, ranking.feature[lanes, None], nodes
        return SortedValues(*where, ranking.key.take(rank), self._target.take(record), weight, None, code)


class CountingSorter:
    """By a kernel, for any of the nodes, from records in the order of their rows. It shares out the pools."""

    def __init__(
        self, row: Ints, node: Ints, observed: Observed, n_rows: int, n_nodes: int, pooled: Fractions | None
    ) -> None:
        self._first = np.bincount(row + 1, minlength=n_rows + 1).cumsum().astype(np.uint32)
        target = observed.sums[0] if observed.label is None else observed.label.astype(np.float64)
        weight = np.empty(0) if observed.weight is None else observed.weight
        self._records = node.astype(np.uint32), target, weight
        every = np.arange(n_nodes)
        self._lines: tuple[Numbers, ...] = every, every, np.ones(n_nodes)
        if pooled:
            shared = n_nodes + pooled.parent, pooled.child, pooled.share
            self._lines = tuple(map(np.append, self._lines, shared))
        source, child, _ = self._lines
        self._held = np.bincount(node, minlength=source[-1] + 1)
        self._sizes = np.bincount(child, self._held[source]).astype(np.int64)
        self.n_records = int(self._sizes.sum())

    def __call__(self, ranking: Ranking, lanes: slice, nodes: Ints) -> SortedValues:
        segments, segment = Segments.of_lengths(self._sizes[nodes]), np.full(len(self._sizes), -1)
        segment[nodes] = np.arange(len(nodes))
        source, child, share = (array[segment[self._lines[1]] >= 0] for array in self._lines)
        first_line = np.searchsorted(source, np.arange(len(self._held) + 1))
        lines = first_line.astype(np.uint32), segment[child].astype(np.uint32), share
        codes = np.empty((len(ranking.row), 0), np.uint16) if ranking.code is None else ranking.code
        key, code, sums, weight = out = [
            np.empty((lanes.stop - lanes.start, segments.lasts[-1] + 1 if like.size else 0), like.dtype)
            for like in (ranking.key, codes, *self._records[1:])
        ]
        ranked = zip(ranking.row[lanes], ranking.key[lanes], codes[lanes], strict=True)
        for lane, own in zip(ranked, zip(*out, strict=True), strict=True):
            sort_by_node(lane, self._first, self._records, lines, segments.starts, own)
        where = segments, ranking.feature[lanes, None], nodes
        return SortedValues(
            *where, key, sums, weight if weight.size else None, None, code if code.size else None
        )
