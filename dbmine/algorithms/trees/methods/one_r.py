"""1R (Holte 1993): give each value of a column its commonest class, and keep the column that errs least."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.algorithms.trees import fitting
from dbmine.algorithms.trees.growing.growth import Bud, Division, Summary
from dbmine.algorithms.trees.growing.inputs import Input, binned_inputs
from dbmine.algorithms.trees.models.nodes import finished
from dbmine.algorithms.trees.models.tree import TreeModel
from dbmine.algorithms.trees.splits import multiway
from dbmine.call import Call
from dbmine.columns.counting.bins import Histogram, note_rough_cuts
from dbmine.columns.counting.codes import Ints, encode
from dbmine.columns.counting.counts import Counts, Measure, Numbers, changes, count
from dbmine.columns.training import Training
from dbmine.engines.fragments import name
from dbmine.engines.tables import Table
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
        errors = sum(leaf.weight - max(leaf.classes) for leaf in leaves)
        column = self.about.inputs[root.splits[0].feature].name if root.splits else None
        return {**super().facts(), "column": column, "errors": errors, "error_rate": errors / root.weight}


def train(call: Call, source: Table, options: Mapping[str, Any], min_bucket: int) -> OneR:
    training = fitting.weights_as_rows(call, fitting.prepare_classes(call, source, options))
    totals = fitting.class_totals(training)
    summary = Summary(training.count, float(totals.sum()), totals.tolist())
    root, right = Bud(summary, summary), {}

    def edges(histogram: Histogram) -> Ints:
        found = interval_edges(histogram.weights, min_bucket)
        missing = totals - histogram.weights.sum(axis=1)
        intervals = (
            np.add.reduceat(histogram.weights, [0, *found], axis=1) if len(histogram.low) else totals * 0
        )
        right[histogram.feature] = intervals.max(axis=0).sum() + missing.max()
        return found

    inputs = binned_inputs(training, len(totals), edges)
    if right:
        note_rough_cuts(call, training, len(totals))
    if categorical := [input for input in inputs if input.categorical]:
        counts = _counted(training, categorical, len(totals))
        sums = np.add.reduceat(counts.tally.sums.max(axis=0), counts.starts)
        right.update(zip((input.feature for input in categorical), sums, strict=True))
    if inputs and summary.varied:
        errors = np.array([summary.weight - right[input.feature] for input in inputs])
        _split(root, training, inputs[multiway.first_best(-errors, 1e-10 * summary.weight)], errors)
    fitting.note_single_leaf(call, root, None, "no column does better than the commonest class")
    return OneR(About.of(call, training), *finished(root, inputs))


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


def _counted(training: Training, inputs: Sequence[Input], classes: int) -> Counts:
    engine, weight = training.engine, name("w") if training.weighted else None
    coded = {input.position: input.coding for input in inputs if input.coding}
    with engine.scope():
        rows = engine.materialise(encode(engine, training.rows, coded, [name("y"), *filter(None, [weight])]))
        sizes = {input.position: input.size for input in inputs}
        return count(engine, rows, sizes, Measure(classes, name("y"), weight=weight))


def _split(root: Bud, training: Training, input: Input, errors: Numbers) -> None:
    """Give the root a child for each value of the column, if it has several."""
    whole = root.summary
    counts = _counted(training, [input], len(whole.classes))
    if (size := len(counts.value)) < 2:
        return
    question, width, default = multiway.branching(input, counts, slice(0, size))
    gain = whole.weight - max(whole.classes) - errors.item(input.position)
    figures = np.array([errors, errors / whole.weight])
    root.division = Division([question], gain, whole.weight, default, errors, width, figures=figures)
    tally = counts.tally.take(np.roll(np.arange(size), -question.met_missing))
    summaries = map(Summary, tally.rows.tolist(), tally.weight.tolist(), tally.sums.T.tolist())
    root.children = [Bud(summary, whole, root, 1) for summary in summaries]
