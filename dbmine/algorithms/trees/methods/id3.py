"""ID3 (Quinlan 1986): a branch for each value of the column that gains most, until the leaves are pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dbmine.algorithms.trees import fitting
from dbmine.algorithms.trees.completing import completed, leaf_scores
from dbmine.algorithms.trees.growing.finishing import empty_branches, finished
from dbmine.algorithms.trees.growing.grower import Choice, grow, held_out
from dbmine.algorithms.trees.growing.level import Frontier, Level
from dbmine.algorithms.trees.models.bushy import Bushy
from dbmine.algorithms.trees.splits import multiway
from dbmine.algorithms.trees.splits.criteria import Entropy, Gini
from dbmine.backends.memory.heap import return_freed_memory
from dbmine.call import Call
from dbmine.columns.counting.bins import ValueCounts, mdl_edges, quantile_edges
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Flags
from dbmine.columns.counting.inputs import Input, interval_inputs
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import Folds
from dbmine.engines.tables import Table
from dbmine.errors import quoted
from dbmine.models.calibration import Scores
from dbmine.models.fitted import About

_MOST_INTERVALS = 10
_PLAIN_INTERVALS = 4


@dataclass(frozen=True)
class Id3(Bushy):
    figure_names = ("gain", "impurity")

    def facts(self) -> dict[str, Any]:
        entropy = Entropy(self.tree.n_outputs).impurity(np.array(self.tree.value_at(0))) / self.tree.cover[0]
        return {**super().facts(), "entropy": float(entropy)}


@dataclass(frozen=True)
class Id3Rule:
    criterion: str
    max_depth: int | None
    min_samples_split: int
    by_weight: bool = False
    """Whether a weight counts as so many rows."""

    def may_split(self, nodes: Frontier) -> Flags:
        enough = nodes.stats.size(self.by_weight) >= self.min_samples_split
        return enough & nodes.stats.varied & (nodes.depth != self.max_depth)

    def choose(self, level: Level) -> Choice:
        cells, stats = level.histogram(), level.nodes.stats
        assert cells
        impurity = (Entropy if self.criterion == "entropy" else Gini)(len(cells.stats.sums)).impurity
        before, after = impurity(stats.classes.T), np.zeros((len(level.inputs), len(level.nodes)))
        after[cells.column, cells.group] = cells.segments.total(impurity(cells.stats.sums))
        gain = np.maximum(before - after, 0) / stats.weight
        best = multiway.first_best(np.where(gain > 1e-10, gain, -np.inf), 1e-12)
        splits = multiway.multiway_splits(level.inputs, cells.take(multiway.chosen_cells(cells, best)))
        candidates = np.stack([gain, gain, np.broadcast_to(before / stats.weight, gain.shape)])
        return Choice(replace(splits, gain=gain[splits.feature, splits.node]), candidates)


def train(
    call: Call, source: Table, options: Mapping[str, Any], rule: Id3Rule, calibrate: bool | None
) -> Id3:
    training = fitting.prepare_classes(call, source, options)
    assert training.target
    rule = replace(rule, by_weight=training.frequencies)
    n_classes = len(training.target.classes)
    inputs = call.once("inputs", training.identity, lambda: interval_inputs(training, n_classes, _edges))
    if ordered := [input.feature.name for input in inputs if not input.categorical]:
        call.note(f"ID3 needs categories, so these are discretised: {quoted(ordered)}. c45 cuts more finely.")
    with call.engine.scope():
        tree = fitting.grown(call, fitting.encoded(call, training, inputs), rule, narrow=True)
    tree = tree.take(tree.preorder())  # it may have millions of nodes, so only one order of them is held
    fitting.note_single_leaf(call, tree, rule.max_depth, "no column gains anything, or the rows are too few")
    widths = [
        input.size - 1 - input.categorical + (input.feature.present < training.count) for input in inputs
    ]
    stored, n_empty = finished(tree, inputs), empty_branches(tree, widths)
    del tree
    return_freed_memory(len(stored[0]))
    model = Id3(About.of(call, training), *stored, empty_leaves=n_empty)
    return completed(call, model, training, calibrate, partial(_fold_scores, call, inputs, rule))


def _fold_scores(
    call: Call, inputs: Sequence[Input], rule: Id3Rule, sample: Dataset, folds: Folds
) -> Iterator[Scores]:
    """The folds' trees grow together, on the intervals of the whole table."""
    data, roots = fitting.encoded(call, sample, inputs, folds.rows), np.arange(len(folds.pairs))
    forest = grow(data, [pair.train for pair in folds.pairs], rule, lambda: None)
    held = held_out(data, [pair.test for pair in folds.pairs], roots, forest)
    if len(leaves := np.flatnonzero(~forest.inner & (forest.stats.rows > 0) & (held.rows > 0))):
        yield leaf_scores(forest.stats.take(leaves), held.take(leaves))


def _edges(histogram: ValueCounts) -> Ints:
    """By entropy. A column that says nothing alone may yet do so with others, so it keeps its quartiles."""
    edges = mdl_edges(histogram, _MOST_INTERVALS)
    return edges if len(edges) else quantile_edges(histogram, _PLAIN_INTERVALS)
