"""1R (Holte 1993): give each value of a column its commonest class, and keep the column that errs least."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.algorithms.trees import fitting
from dbmine.algorithms.trees.completing import with_class_rows
from dbmine.algorithms.trees.growing.finishing import finished
from dbmine.algorithms.trees.growing.forest import Forest, NodeStats
from dbmine.algorithms.trees.models.tree import TreeModel
from dbmine.algorithms.trees.splits import multiway
from dbmine.backends.splits import SplitTable
from dbmine.call import Call
from dbmine.columns.counting.bins import ValueCounts, note_rough_cuts
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Histogram, Numbers, changes
from dbmine.columns.counting.inputs import Input, interval_inputs
from dbmine.columns.dataset import Dataset
from dbmine.engines.tables import Table
from dbmine.models.calibration import calibrated
from dbmine.models.fitted import About


@dataclass(frozen=True)
class OneR(TreeModel):
    figure_names = ("errors", "error_rate")

    def describe(self) -> str:
        root, facts = self.nodes[0], self.facts()
        wrong = f"{facts['errors']:,.9g} of {root.weight:,.9g} ({facts['error_rate']:.1%})"
        return f"{super().describe()}\nWrong on {wrong}."

    def facts(self) -> dict[str, Any]:
        root, leaves = self.nodes[0], [self.nodes[at] for at in self.tree.leaves]
        errors = sum(
            leaf.weight - leaf.classes[self.target.classes.index(leaf.prediction)] for leaf in leaves
        )
        column = self.about.inputs[root.splits[0].feature].name if root.splits else None
        return {**super().facts(), "column": column, "errors": errors, "error_rate": errors / root.weight}


def train(
    call: Call, source: Table, options: Mapping[str, Any], min_bucket: int, calibrate: bool | None
) -> OneR:
    training = fitting.weights_as_rows(call, fitting.prepare_classes(call, source, options))
    assert training.target
    totals, factors = fitting.class_totals(training), fitting.class_factors(training.target)
    root, right = NodeStats.of_classes(np.array([training.count]), totals[None].astype(np.float64)), {}
    worth = (np.ones(len(totals)) if factors is None else factors)[:, None]
    totals = totals * worth[:, 0]

    def edges(histogram: ValueCounts) -> Ints:
        found = interval_edges(weights := histogram.weights * worth, min_bucket)
        missing = totals - weights.sum(axis=1)
        intervals = np.add.reduceat(weights, [0, *found], axis=1) if len(histogram.low) else totals * 0
        right[histogram.feature] = intervals.max(axis=0).sum() + missing.max()
        return found

    inputs = interval_inputs(training, len(totals), edges)
    if right:
        note_rough_cuts(call, training, len(totals))
    if categorical := [input for input in inputs if input.categorical]:
        cells = _counted(call, training, categorical)
        sums = cells.segments.total((cells.stats.sums * worth).max(axis=0))
        right.update(zip((input.feature for input in categorical), sums, strict=True))
    errors = np.array([totals.sum() - right[input.feature] for input in inputs])
    splits, stats = SplitTable.concatenate([]), root
    if inputs and root.varied[0]:
        best = multiway.first_best(-errors, 1e-10 * totals.sum())
        gain = (totals.sum() - totals.max() - errors[best]) / totals.sum()
        splits, stats = _split(call, training, root, inputs[best], gain)
    depth = np.arange(len(stats.rows)).clip(max=1)
    candidates = np.array([[errors / totals.sum(), errors, errors / totals.sum()]])
    tree = Forest(depth - 1, depth * 0, depth, stats, splits, depth * 0, candidates)
    fitting.note_single_leaf(call, tree, None, "no column does better than the commonest class")
    model = with_class_rows(OneR(About.of(call, training), *finished(tree, inputs)), training)
    return calibrated(call, model, training, calibrate, decides=False)


def interval_edges(weights: Numbers, min_bucket: int) -> Ints:
    """Where intervals start among a column's values, which have a line of weights for each class.

    An interval takes values until a class has `min_bucket` rows in it, and then for as long as they favour
    its class. Neighbours that favour the same class are then joined.
    """
    if not (size := weights.shape[1]):
        return np.zeros(0, np.int64)
    running = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))
    full = np.min([np.searchsorted(line, line[:-1] + min_bucket - 1e-6) for line in running], axis=0).clip(
        max=size
    )
    favoured, of_bucket = _favoured(weights), _favoured(running[:, full] - running[:, :-1])
    firsts = changes(favoured)
    run_ends = np.append(np.flatnonzero(firsts), size)[np.cumsum(firsts)]
    after = full.clip(max=size - 1)
    stops = np.where(favoured[after] == of_bucket, run_ends[after], full).tolist()
    starts = [0]
    while stops[starts[-1]] < size:
        starts.append(stops[starts[-1]])
    return np.array(starts)[changes(of_bucket[starts])][1:]


def _favoured(weights: Numbers) -> Ints:
    return multiway.first_best(weights, 1e-6)


def _counted(call: Call, training: Dataset, inputs: Sequence[Input]) -> Histogram:
    """Of only some inputs, which are numbered afresh."""
    some = [replace(input, position=at) for at, input in enumerate(inputs)]
    with training.engine.scope():
        rows = fitting.encoded(call, training, some).roots([None])
        return rows.histogram(some, np.zeros(1, np.int64), np.zeros(1))


def _split(
    call: Call, training: Dataset, root: NodeStats, input: Input, gain: float
) -> tuple[SplitTable, NodeStats]:
    """A child for each value of the feature, if it has several, and the statistics of all the nodes."""
    if len((cells := _counted(call, training, [input])).value) < 2:
        return SplitTable.concatenate([]), root
    splits = multiway.multiway_splits([input], cells)
    leaves = cells.stats.take(np.roll(np.arange(len(cells.value)), -int(cells.missing[0])))
    stats = NodeStats.concatenate([root, NodeStats.of_classes(leaves.rows, leaves.sums.T)])
    return replace(splits, feature=np.array([input.position]), gain=np.array([gain])), stats
