"""ID3 (Quinlan 1986): a branch for each value of the column that gains most, until the leaves are pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.algorithms.trees import fitting
from dbmine.algorithms.trees.growing.datasets import Part, encoded
from dbmine.algorithms.trees.growing.grower import Level
from dbmine.algorithms.trees.growing.growth import Bud, Division
from dbmine.algorithms.trees.growing.inputs import binned_inputs
from dbmine.algorithms.trees.models.nodes import finished
from dbmine.algorithms.trees.splits import multiway
from dbmine.algorithms.trees.splits.scores import Entropy
from dbmine.call import Call
from dbmine.columns.counting.bins import Histogram, mdl_edges, quantile_edges
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Numbers, Tally
from dbmine.engines.tables import Table
from dbmine.errors import quoted
from dbmine.models.fitted import About

_MOST_INTERVALS = 10
_PLAIN_INTERVALS = 4


@dataclass(frozen=True)
class Id3(multiway.Bushy):
    figure_names = ("gain", "impurity")

    def facts(self) -> dict[str, Any]:
        root = self.nodes[0]
        return {**super().facts(), "entropy": Entropy().impurity(root.classes) / root.weight}


@dataclass(frozen=True)
class Id3Rule:
    criterion: str
    max_depth: int | None
    min_samples_split: int

    def may_split(self, bud: Bud) -> bool:
        return (
            bud.depth != self.max_depth and bud.summary.rows >= self.min_samples_split and bud.summary.varied
        )

    def divide(self, level: Level, buds: Mapping[int, Bud]) -> dict[int, Division]:
        blocks = multiway.coded_counts(level, buds)
        figures = np.full((2, len(level.inputs), level.slots), -np.inf)
        gain, impurity = figures
        for counts in blocks:
            total, place = counts.totals(), (counts.column, counts.group)
            before, after = (
                self._impurity(total),
                np.add.reduceat(self._impurity(counts.tally), counts.starts),
            )
            gain[place], impurity[place] = np.maximum(before - after, 0) / total.weight, before / total.weight
        best = multiway.first_best(np.where(gain > 1e-10, gain, -np.inf), 1e-12)
        divisions = {}
        for slot, block, cells in multiway.chosen_cells(blocks, best):
            question, width, default = multiway.branching(level.inputs[best[slot]], blocks[block], cells)
            scores = gain[:, slot] * (weight := buds[slot].summary.weight)
            divisions[slot] = Division(
                [question],
                scores.item(best[slot]),
                weight,
                default,
                scores,
                width,
                figures=figures[:, :, slot],
            )
        return dict(sorted(divisions.items()))

    def _impurity(self, tally: Tally) -> Numbers:
        if self.criterion == "entropy":
            return multiway.information(tally)
        return (tally.sums * (1 - tally.sums / tally.weight)).sum(axis=0)  # type: ignore[no-any-return]


@fitting.memory_eased()
def train(call: Call, source: Table, options: Mapping[str, Any], rule: Id3Rule) -> Id3:
    training = fitting.prepare_classes(call, source, options)
    assert training.target
    inputs = binned_inputs(training, len(training.target.classes), _edges)
    if ordered := [input.feature.name for input in inputs if not input.categorical]:
        call.note(f"ID3 needs categories, so these are discretised: {quoted(ordered)}. c45 cuts more finely.")
    with call.progress("levels") as on_level:
        (root,) = encoded(training, inputs).grow([Part()], rule, on_level)
    fitting.note_single_leaf(call, root, rule.max_depth, "no column gains anything, or the rows are too few")
    widths = [
        input.size - 1 - input.categorical + (input.feature.present < training.count) for input in inputs
    ]
    return Id3(
        About.of(call, training), *finished(root, inputs), empty_leaves=multiway.empty_branches(root, widths)
    )


def _edges(histogram: Histogram) -> Ints:
    """By entropy. A column that says nothing alone may yet do so with others, so it keeps its quartiles."""
    edges = mdl_edges(histogram, _MOST_INTERVALS)
    return edges if len(edges) else quantile_edges(histogram, _PLAIN_INTERVALS)
