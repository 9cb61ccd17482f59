"""Splits with a branch for each value of a column, or for each group of its values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.algorithms.trees.growing.grower import Level
from dbmine.algorithms.trees.growing.growth import Branching, Bud, Gap, Question
from dbmine.algorithms.trees.growing.inputs import Input
from dbmine.algorithms.trees.models.tree import TreeModel
from dbmine.columns.counting.bins import x_log_x
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Counts, Numbers, Tally

_LN2 = float(np.log(2))


@dataclass(frozen=True)
class Bushy(TreeModel):
    """A tree whose splits, on paper, have a branch even for the values that do not reach them."""

    empty_leaves: int = 0
    """Those branches. They are no nodes, but count in `leaves` and `size`, as they do in Weka."""

    def facts(self) -> dict[str, Any]:
        empty = self.empty_leaves
        sizes = {
            "leaves": len(self.tree.leaves) + empty,
            "size": len(self.tree) + empty,
            "empty_leaves": empty,
        }
        return super().facts() | sizes


def empty_branches(root: Bud, widths: Sequence[int]) -> int:
    """`widths` has the branches that a split on each column has on paper."""
    divisions = (bud.division for bud in root.walk() if bud.division)
    return sum(widths[division.questions[0].column] - division.width for division in divisions)


def bits(weights: Numbers) -> Numbers:
    return x_log_x(weights) / _LN2


def information(tally: Tally) -> Numbers:
    """Each cell's entropy in bits, times its weight."""
    return (x_log_x(tally.weight) - x_log_x(tally.sums).sum(axis=0)) / _LN2  # type: ignore[no-any-return]


def coded_counts(level: Level, buds: Mapping[int, Bud]) -> list[Counts]:
    """The counts of inputs whose codes are all that there is to know, some whole columns at a time."""
    return level.search(np.array(list(buds)), lambda counts: np.full(len(counts.value), -1.0), lambda c: c)


def chosen_cells(blocks: Sequence[Counts], column: Ints) -> Iterator[tuple[int, int, slice]]:
    """For each slot that has a `column` other than -1: the slot, the block of that column, and its cells."""
    for number, counts in enumerate(blocks):
        won = column[counts.group] == counts.column
        spans = (figure[won].tolist() for figure in (counts.group, counts.starts, counts.lengths))
        for slot, start, length in zip(*spans, strict=True):
            yield slot, number, slice(start, start + length)


def first_best(scores: Numbers, slack: Numbers | float) -> Ints:
    """For each slot, the first column within `slack` of the greatest score, or -1 if none has one."""
    best = scores.max(axis=0)
    return np.where(best > -np.inf, (scores >= best - slack).argmax(axis=0), -1)


def heaviest(weights: Sequence[float]) -> int:
    """The first of them, whatever the rounding."""
    enough = max(weights) * (1 - 1e-9)
    return next(at for at, weight in enumerate(weights) if weight >= enough)


def branching(
    input: Input, counts: Counts, cells: slice, branch: Ints | None = None, classes: int = 1
) -> tuple[Question, int, int]:
    """The question that sends each cell to its `branch`, the number of branches, and the heaviest.

    Branches are numbered in the order of the values, with one of only missing values last. By default each
    cell has its own. What was not met takes the heaviest branch that predicts the node's own class.
    """
    values, met = counts.value[cells], bool(counts.missing[cells.start])
    if branch is None:
        branch = (np.arange(len(values)) - met) % len(values)
    weights = np.bincount(branch, counts.tally.weight[cells]).tolist()
    listed = branch[met:].tolist()
    sums = (
        [np.bincount(branch, line).tolist() for line in counts.tally.sums[:, cells]] if classes else [weights]
    )
    majority, of_values = sums[heaviest([*map(sum, sums)])], range(max(listed) + 1)
    agreeing = [at for at in of_values if majority[at] >= max(line[at] for line in sums) * (1 - 1e-9)]
    eligible = agreeing or of_values
    unmet = eligible[heaviest([weights[at] for at in eligible])]
    missing = branch.item(0) if met else unmet
    question: Question = Branching(input.position, tuple(of_values), missing=missing, met_missing=met)
    if input.categorical:
        question.categories, question.branches, question.other = values[met:], tuple(listed), unmet
    else:
        keys = values[met:].tolist()
        ends = (at for at in range(1, len(keys)) if listed[at] != listed[at - 1])
        question.thresholds = tuple(Gap(keys[at - 1], keys[at]) for at in ends)
    return question, len(weights), heaviest(weights)
