"""The best two-way grouping of every categorical feature in every node at once.

For a continuous target or two classes, the best grouping is a cut in the order of the categories' means
(Breiman et al. 1984, theorem 4.5). For more classes all groupings are tried while they are few. Beyond that
the orders tried are by each large class and by the first principal component (Coppersmith, Hong and Hosking
1999).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.trees.growing.level import Level
from dbmine.algorithms.trees.splits.search import SplitSearch
from dbmine.backends.splits import UNDECIDED, SplitTable
from dbmine.columns.counting.codes import Ints, sort_keys
from dbmine.columns.counting.counts import Flags, Histogram, Numbers
from dbmine.columns.counting.inputs import Input
from dbmine.columns.counting.segments import runs
from dbmine.engines.resources import Resources

_EXHAUSTIVE_WORK = 10_240
"""The most groupings times classes for which all are tried: 12 categories for up to 5 classes."""
_ORDERED_CLASSES = 4


@dataclass(frozen=True)
class Subsets:
    """The best grouping of each segment of a histogram."""

    cells: Histogram
    gain: Numbers
    goes_right: Flags
    """For each cell."""

    @property
    def feature(self) -> Ints:
        return self.cells.column

    @property
    def node(self) -> Ints:
        return self.cells.group

    @property
    def left_classes(self) -> Numbers:
        """Shape (n_classes, n_segments)."""
        return self.cells.segments.total(self.cells.stats.sums * ~self.goes_right)

    def splits(self, at: Ints, inputs: Sequence[Input], with_missing: bool) -> SplitTable:
        """Of some segments. With `with_missing`, what a node did not meet takes the heavier branch."""
        taken = self.cells.segments.entries(at)
        cells, right = self.cells.take(taken), self.goes_right[taken]
        segments, weight = cells.segments, cells.stats.weight
        default = segments.total(weight * ~right) < segments.total(weight) * (0.5 - 1e-12)
        met, unmet = cells.missing[segments.starts], default if with_missing else UNDECIDED
        by_presence = met & ~segments.greatest(right & ~cells.missing)
        listed = ~cells.missing & ~segments.spread(by_presence)
        return SplitTable.of(
            *(cells.group, cells.column, segments.total(listed), cells.value[listed], right[listed]),
            rest=np.where(by_presence, 0, unmet),
            missing=np.where(met, right[segments.starts], unmet),
            default=default,
            met_missing=met,
        )


def find_subsets(level: Level, search: SplitSearch) -> list[Subsets]:
    """The side that has the first category is the left."""
    if not (cells := level.histogram(categorical=True)):
        return []
    resources, n_classes = level.rows.engine.resources, level.rows.encoding.n_classes
    cells = cells if search.with_missing else cells.where(~cells.missing)
    blocks = map(cells.run, runs(cells.segments.lengths, resources.batch_rows(48 * (n_classes + 4))))
    return [*resources.map(lambda block: _best_subsets(block, search, n_classes, resources), blocks)]


def _best_subsets(cells: Histogram, search: SplitSearch, n_classes: int, resources: Resources) -> Subsets:
    segments, lengths = cells.segments, cells.segments.lengths
    gain, right = np.full(len(segments), -np.inf), np.zeros(len(cells.value), np.bool_)
    most = (_EXHAUSTIVE_WORK // n_classes).bit_length() if n_classes > 2 else 1
    for length in np.unique(lengths[(lengths > 1) & (lengths <= most)]).tolist():
        alike, size = np.flatnonzero(lengths == length), resources.batch_rows(16 * n_classes << length)
        for some in np.split(alike, range(size, len(alike), size)):
            members = segments.starts[some, None] + np.arange(length)
            gain[some], right[members] = _by_trying_all(cells, members, cells.group[some], search)
    if (long := lengths > most).any():
        gain[long], right[segments.spread(long)] = _by_ordering(cells.of_segments(long), search, n_classes)
    first = segments.starts + (cells.missing[segments.starts] & (lengths > 1))
    return Subsets(cells, gain, right ^ segments.spread(right[first]))


def _by_trying_all(cells: Histogram, members: Ints, node: Ints, search: SplitSearch) -> tuple[Numbers, Flags]:
    """`members` has shape (n_segments, n_categories). The first category stays on the left."""
    length = members.shape[1]
    right = (np.arange(2, 2**length, 2)[:, None] >> np.arange(length) & 1).astype(np.bool_)
    stats = cells.stats.take(members)
    left = stats.each(lambda array: array.astype(np.float64) @ (~right).T.astype(np.float64))
    gain = search.gain(left, stats.each(lambda array: array.sum(axis=-1, keepdims=True)))
    best = gain.max(axis=1)
    return best, right[(gain >= (best - search.slack(best, node))[:, None]).argmax(axis=1)]


def _by_ordering(cells: Histogram, search: SplitSearch, n_classes: int) -> tuple[Numbers, Flags]:
    segments, total = cells.segments, cells.totals().each(cells.segments.spread)
    best, right = np.full(len(segments), -np.inf), np.zeros(len(cells.value), np.bool_)
    segment, position = segments.index, np.arange(len(right))
    for merit in _merits(cells, n_classes):
        # In single precision, means that differ only by rounding tie, and keep the categories' order.
        order = np.argsort((segment << 35) + (sort_keys(merit.astype(np.float32)) >> 29), kind="stable")
        gains = search.gain(cells.stats.take(order).each(segments.running), total)
        gain = segments.greatest(gains)
        last = segments.first(gains >= segments.spread(gain - search.slack(gain, cells.group)))
        better = gain > best + search.slack(best, cells.group)
        best[better], moved = gain[better], better[segment]
        right[order[moved]] = (position > last[segment])[moved]
    return best, right


def _merits(cells: Histogram, n_classes: int) -> Iterator[Numbers]:
    """Statistics by which to put each segment's categories in order."""
    segments, shares = cells.segments, cells.stats.sums / cells.stats.weight
    if n_classes == 2:
        yield shares[0]
        return
    total, every = cells.totals(), np.arange(len(cells.value))
    away = shares - segments.spread(total.sums / total.weight)
    if not n_classes:
        yield np.round(away[0] / segments.spread(np.maximum(segments.greatest(np.abs(away[0])), 1e-300)), 12)
        return
    largest = segments.spread(np.argsort(-total.sums, axis=0, kind="stable")[:_ORDERED_CLASSES])
    yield from (shares[label, every] for label in largest)
    merit = away[largest[0], every]
    for _ in range(8):  # the first principal component, by power iteration
        direction = segments.total(away * (merit * cells.stats.weight))
        direction /= np.maximum(np.abs(direction).max(axis=0), 1e-300)
        merit = (away * segments.spread(direction)).sum(axis=0)
    yield merit
