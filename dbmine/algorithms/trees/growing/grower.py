"""Grow trees a level at a time, so that the number of passes follows the depth and not the nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from dbmine.algorithms.trees.growing.forest import Forest, NodeStats
from dbmine.algorithms.trees.growing.level import Families, Frontier, Level
from dbmine.backends.memory.heap import return_freed_memory
from dbmine.backends.partition import EncodedRows, Folds, RowPartition
from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Flags, Numbers
from dbmine.columns.counting.segments import Segments

_SCORED_SHARE = 1 / 20_000
"""Of its tree's rows, for a node's `candidates` to be kept. Those of all nodes would outweigh the tree."""


class Choice(NamedTuple):
    """What a rule makes of a level."""

    splits: SplitTable
    candidates: Numbers
    """Shape (1 + n_statistics, n_features, n_nodes): the score of each feature's best split, and any more."""
    weak: Flags | None = None
    """For each node that splits, whether the rule thought little of it."""
    children: NodeStats | None = None
    """If they follow from the search, which saves a pass, and spares the last level's rows a move."""


class SplitRule(Protocol):
    """What makes one kind of tree differ from another while it grows."""

    def may_split(self, nodes: Frontier) -> Flags: ...

    def choose(self, level: Level) -> Choice: ...


def grow(
    data: EncodedRows,
    parts: Sequence[Folds],
    rule: SplitRule,
    on_level: Callable[[], object],
    narrow: bool = False,
) -> Forest:
    """A tree from each set of rows. If `narrow`, its arrays take 32 bits wherever that is exact."""
    grower = _Grower(rule, on_level, len(parts), _narrowed if narrow else lambda arrays: arrays)
    for ids in _together(data, len(parts)):
        with data.engine.scope():
            grower.start(data.roots([parts[at] for at in ids]), ids)
    return grower.forest()


def held_out(data: EncodedRows, parts: Sequence[Folds], roots: Ints, forest: Forest) -> NodeStats:
    """Send each set of rows down the tree from its root, and count those that reach each node."""
    found, inner = NodeStats(*map(np.zeros_like, vars(forest.stats).values())), forest.inner
    by_parent = np.argsort(forest.parent, kind="stable")
    siblings = Segments.of_lengths(np.bincount(forest.parent + 1, minlength=len(forest) + 1))

    def count(rows: RowPartition, ids: Ints) -> None:
        while True:
            stats = NodeStats.count(rows, forest.stats.mean[ids])
            for every, own in zip(vars(found).values(), vars(stats).values(), strict=True):
                every[ids] = own
            if not len(onward := np.flatnonzero(inner[ids] & (stats.rows > 0))):
                return
            rows, ids = descend(ids, *rows.select(onward, stats.rows[onward], partial(finish, ids)))

    def descend(ids: Ints, nodes: Ints, rows: RowPartition) -> tuple[RowPartition, Ints]:
        return rows.split(forest.splits.of_nodes(ids[nodes])), by_parent[siblings.entries(ids[nodes] + 1)]

    def finish(ids: Ints, nodes: Ints, rows: RowPartition) -> None:
        count(*descend(ids, nodes, rows))

    for some in _together(data, len(parts)):
        with data.engine.scope():
            count(data.roots([parts[at] for at in some]), roots[some])
    return found


def _together(data: EncodedRows, n_trees: int) -> list[Ints]:
    return np.split(np.arange(n_trees), range(data.together, n_trees, data.together))


def _narrowed(arrays: NodeStats | SplitTable) -> NodeStats | SplitTable:
    def narrow(array: Numbers) -> Numbers:
        with np.errstate(over="ignore"):
            half = array.astype(f"{array.dtype.kind}4") if array.itemsize == 8 else array
        return half if (half == array).all() else array

    return type(arrays)(*(narrow(getattr(arrays, each.name)) for each in fields(arrays)))


@dataclass
class _Grower:
    rule: SplitRule
    on_level: Callable[[], object]
    n_nodes: int
    kept: Callable[[Any], Any]
    roots: list[NodeStats] = field(default_factory=list)
    places: list[Ints] = field(default_factory=list)
    """The parent, root and depth of each batch of children, shape (3, n_children)."""
    stats: list[NodeStats] = field(default_factory=list)
    splits: list[SplitTable] = field(default_factory=list)
    scored: list[Ints] = field(default_factory=list)
    candidates: list[Numbers] = field(default_factory=list)

    def start(self, rows: RowPartition, ids: Ints) -> None:
        encoding, counted = rows.encoding, None
        if rows.binned and encoding.inputs and encoding.n_classes and not encoding.reads_every_value:
            # The search will need it, and any one feature's cells add up to the root.
            counted = rows.histogram(encoding.inputs, np.arange(len(ids)), np.zeros(len(ids)))
            cells = counted.where(counted.segment < len(ids))
            stats = NodeStats.of_totals(cells.stats.added(cells.segment, len(ids)))
        else:
            stats = NodeStats.count(rows)
        self.roots.append(stats)
        nodes = Frontier(0, ids, ids, stats, np.zeros_like(ids), NodeStats.concatenate(self.roots))
        if encoding.inputs and (level := self._selected(rows, nodes, None)):
            level.binned = counted if level.rows.binned and len(ids) == 1 else None
            self._extend(level)

    def forest(self) -> Forest:
        """It takes over the lists one at a time, so that a large tree is never held twice."""
        roots = np.arange(sum(len(stats.rows) for stats in self.roots), dtype=np.int32)
        stats, self.stats = NodeStats.concatenate([*map(self.kept, self.roots), *self.stats]), []
        (parent, root, depth), self.places = np.hstack([[roots * 0 - 1, roots, roots * 0], *self.places]), []
        splits, self.splits = SplitTable.concatenate(self.splits), []
        return_freed_memory(self.n_nodes)
        scored, order = np.full(self.n_nodes, -1, np.int32), np.concatenate([roots[:0], *self.scored])
        scored[order] = np.arange(len(order))
        candidates = np.concatenate(self.candidates or [np.zeros((0, 0, 0))])
        return Forest(parent, root, depth, stats, splits, scored, candidates)

    def _selected(self, rows: RowPartition, nodes: Frontier, above: Families | None) -> Level | None:
        """The nodes that may split. Where they need several batches, all but the last are grown at once."""

        def level(some: Ints, part: RowPartition) -> Level:
            return Level(part, nodes.take(some), above and (above, some))

        if not len(onward := np.flatnonzero(self.rule.may_split(nodes))):
            return None
        return level(
            *rows.select(onward, nodes.stats.rows[onward], lambda *batch: self._extend(level(*batch)))
        )

    def _extend(self, level: Level | None) -> None:
        while level and len((choice := self.rule.choose(level)).splits):
            splits, parents = choice.splits, level.nodes
            split, rows = splits.node[splits.own], level.rows.split(splits)
            weak = (parents.weak_splits[split] + 1) * (False if choice.weak is None else choice.weak)
            parent, root, weak = map(splits.children.spread, (parents.ids[split], parents.root[split], weak))
            ids, stats = self.n_nodes + np.arange(rows.n_nodes), choice.children or NodeStats.count(rows)
            children = Frontier(parents.depth + 1, ids, root, stats, weak, parents.roots)

            self.n_nodes += len(children)
            self.places.append(np.array([parent, root, np.full(len(ids), children.depth)], np.int32))
            self.stats.append(self.kept(stats))
            self.splits.append(self.kept(replace(splits, node=parents.ids[splits.node])))
            scored = split[
                parents.stats.rows[split] >= _SCORED_SHARE * parents.roots.rows[parents.root[split]]
            ]
            self.scored.append(parents.ids[scored])
            self.candidates.append(choice.candidates.transpose(2, 0, 1)[scored])
            self.on_level()
            subtracts = None if splits.share.any() else level.binned
            above = Families(subtracts, parents.stats, splits, rows, stats) if subtracts else None
            level = self._selected(rows, children, above)
