"""The nodes that are to be split together, with their rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.trees.growing.forest import NodeStats
from dbmine.backends.partition import RowPartition
from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Histogram, Numbers
from dbmine.columns.counting.inputs import Input


@dataclass(frozen=True)
class Frontier:
    """Nodes of one depth that have no children yet. Arrays have shape (n_nodes,)."""

    depth: int
    ids: Ints
    """Their positions in the forest, as is `root`."""
    root: Ints
    stats: NodeStats
    weak_splits: Ints
    """How many splits in a row, just above each, the rule thought little of."""
    roots: NodeStats
    """Of every tree."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, nodes: Ints) -> Frontier:
        own = (self.ids[nodes], self.root[nodes], self.stats.take(nodes), self.weak_splits[nodes])
        return Frontier(self.depth, *own, self.roots)


class Families(NamedTuple):
    """A level that was counted by bin, and all the children that it had."""

    histogram: Histogram
    parents: NodeStats
    splits: SplitTable
    rows: RowPartition
    children: NodeStats


@dataclass
class Level:
    rows: RowPartition
    nodes: Frontier
    above: tuple[Families, Ints] | None = None
    """With the positions of these nodes among the children."""
    binned: Histogram | None = None
    """Of every feature, once the rows have been counted by bin."""

    @property
    def inputs(self) -> Sequence[Input]:
        return self.rows.encoding.inputs

    @property
    def centres(self) -> Numbers:
        """For sums of a continuous target. Histograms can be subtracted only if theirs is the same."""
        return self.nodes.roots.mean[self.nodes.root] if self.rows.binned else self.nodes.stats.mean

    def histogram(self, categorical: bool | None = None) -> Histogram | None:
        """Of the features of one kind, or of all. None if there are none."""
        wanted = [input for input in self.inputs if categorical in (None, input.categorical)]
        if not wanted:
            return None
        every = np.arange(len(self.nodes))
        if not self.rows.binned:
            return self.rows.histogram(wanted, every, self.centres)
        self.binned = (
            self.binned or self._subtracted() or self.rows.histogram(self.inputs, every, self.centres)
        )
        return self.binned.of_segments(np.isin(self.binned.column, [input.position for input in wanted]))

    def _subtracted(self) -> Histogram | None:
        """Count all but the heaviest child of each parent, which is the parent less its siblings."""
        if not self.above:
            return None
        (histogram, parents, splits, rows, children), nodes = self.above
        split, by_parent = splits.node[splits.own], splits.children
        heaviest = by_parent.starts + splits.default[splits.own]
        lighter = np.delete(np.arange(rows.n_nodes), heaviest)
        drowned = children.squares[heaviest] < 1e-4 * parents.squares[split]  # by the parent's rounding
        if (
            children.rows[lighter].sum() >= children.rows[nodes].sum()
            or drowned[np.isin(heaviest, nodes)].any()
        ):
            return None
        counted = rows.histogram(self.inputs, lighter, np.full(rows.n_nodes, self.centres[0]))
        heir, number = np.full(histogram.groups, -1), np.full(rows.n_nodes, -1)
        heir[split], number[nodes] = heaviest, np.arange(len(nodes))
        whole = histogram.of_segments(heir[histogram.group] >= 0).regrouped(heir, rows.n_nodes)
        taken, width = counted.regrouped(by_parent.spread(heaviest), rows.n_nodes), whole.value.max() + 1
        cell = np.searchsorted(whole.segment * width + whole.value, taken.segment * width + taken.value)
        rest = replace(whole, stats=whole.stats - taken.stats.added(cell, len(whole.value)))
        every = counted.interleaved(rest.where(rest.stats.rows > 0))
        return every.of_segments(number[every.group] >= 0).regrouped(number, len(nodes))
