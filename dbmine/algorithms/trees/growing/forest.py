"""Trees as they were grown: arrays over their nodes, in keys and not yet in the columns' own values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.backends.partition import RowPartition
from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import BinStats, Flags, Numbers, changes
from dbmine.columns.counting.segments import Segments


@dataclass(frozen=True)
class NodeStats:
    """The rows that reach some nodes. Arrays have shape (n_nodes,), but for `classes`."""

    rows: Ints
    weight: Numbers
    classes: Numbers
    """The weight of each class, shape (n_nodes, n_classes). A continuous target has none, but the rest."""
    mean: Numbers
    squares: Numbers
    """The weighted sum of squared distances from the mean."""
    fourths: Numbers
    """The same sum for fourth powers of distances from the centres that were asked for."""

    @classmethod
    def of_classes(cls, rows: Ints, classes: Numbers) -> NodeStats:
        return cls(rows, classes.sum(axis=1), classes, *np.zeros((3, len(rows)), np.int8))

    @classmethod
    def of_totals(cls, classes: BinStats) -> NodeStats:
        return cls.of_classes(classes.rows, classes.sums.T.astype(np.float64, order="C"))

    @classmethod
    def count(cls, rows: RowPartition, centres: Numbers | None = None) -> NodeStats:
        if rows.encoding.n_classes:
            return cls.of_totals(rows.totals(np.zeros(0)))
        if centres is None:
            centres = _means(rows.totals(np.zeros(rows.n_nodes)))
        shift = _means(found := rows.totals(centres))
        squares = found.sums[1] - shift * found.sums[0]
        squares[squares <= 1e-12 * found.sums[1]] = 0  # all that is left of a constant is rounding
        weight = found.weight.astype(np.float64)
        return cls(found.rows, weight, np.zeros((rows.n_nodes, 0)), centres + shift, squares, found.sums[2])

    @classmethod
    def concatenate(cls, parts: Sequence[NodeStats]) -> NodeStats:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, nodes: Ints) -> NodeStats:
        return NodeStats(*(array[nodes] for array in vars(self).values()))

    def size(self, by_weight: bool) -> Numbers:
        """What limits on the size of a node compare."""
        return self.weight if by_weight else self.rows

    @property
    def errors(self) -> Numbers:
        """The weight outside the heaviest class."""
        return np.subtract(self.weight, self.classes.max(axis=1), dtype=np.float64)  # type: ignore[no-any-return]

    @property
    def varied(self) -> Flags:
        """Whether the target takes more than one value."""
        return self.errors > 1e-9 * self.weight if self.classes.size else self.squares > 0

    def __add__(self, other: NodeStats) -> NodeStats:
        weight, shift = self.weight + other.weight, other.mean - self.mean
        mean = self.mean + shift * other.weight / weight
        squares = self.squares + other.squares + shift * shift * self.weight * other.weight / weight
        return NodeStats(
            self.rows + other.rows, weight, self.classes + other.classes, mean, squares, self.fourths
        )


@dataclass(frozen=True)
class Forest:
    """One tree or several. The roots come first, and any other node after its parent and elder siblings."""

    parent: Numbers
    """-1 for a root. Shape (n_nodes,) and perhaps 32 bits, as are `root`, `depth` and `scored`."""
    root: Numbers
    depth: Numbers
    stats: NodeStats
    splits: SplitTable
    scored: Numbers
    """Where a node that splits has its `candidates`, or -1 if it is too small to have them kept."""
    candidates: Numbers
    """Each feature's best split: shape (n_scored, 1 + n_statistics, n_features), with the score first."""

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def inner(self) -> Flags:
        return np.bincount(self.splits.node, minlength=len(self)) > 0

    def take(self, nodes: Ints) -> Forest:
        """Some nodes in a new order. With any node come its parent and its siblings."""
        number = np.full(len(self) + 1, -1, np.int32)
        number[nodes] = np.arange(len(nodes))
        parent, splits = number[self.parent[nodes]], self.splits.of_nodes(nodes)
        if len(nodes) < len(self):
            splits = splits.take(np.flatnonzero(np.isin(splits.node, parent, kind="table")))
        own = (
            number[self.root[nodes]],
            self.depth[nodes],
            self.stats.take(nodes),
            splits,
            self.scored[nodes],
        )
        return Forest(parent, *own, self.candidates)

    def levels(self) -> list[Ints]:
        """The nodes of each depth, in the order of their parents."""
        order = np.argsort(self.depth * np.int64(len(self)) + self.parent, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.depth))[:-1])

    def preorder(self) -> Ints:
        """The nodes, tree by tree, each followed by all those below it."""
        roots, *levels = self.levels()
        size, position = np.ones(len(self), np.int64), np.zeros(len(self), np.int64)
        for nodes in reversed(levels):
            np.add.at(size, self.parent[nodes], size[nodes])
        position[roots] = size[roots].cumsum() - size[roots]
        for nodes in levels:
            elders = Segments.starting(changes(self.parent[nodes])).running(size[nodes]) - size[nodes]
            position[nodes] = position[self.parent[nodes]] + 1 + elders
        order = np.empty_like(position)
        order[position] = np.arange(len(self))
        return order


def _means(stats: BinStats) -> Numbers:
    return stats.sums[0] / np.where(stats.rows > 0, stats.weight, 1)  # type: ignore[no-any-return]
