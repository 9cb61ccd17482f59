"""Splits with a branch for each value of a feature, or for each group of its values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Histogram, Numbers
from dbmine.columns.counting.inputs import Input, cuts_between
from dbmine.columns.counting.segments import Segments


def first_best(scores: Numbers, slack: Numbers | float) -> Ints:
    """For each node, the first feature within `slack` of the greatest score, or -1 if none has one."""
    best = scores.max(axis=0)
    return np.where(best > -np.inf, (scores >= best - slack).argmax(axis=0), -1)


def chosen_cells(histogram: Histogram, feature: Ints) -> Ints:
    """The cells of each node's chosen feature, in the order of the nodes."""
    won = np.flatnonzero(feature[histogram.group] == histogram.column)
    return histogram.segments.entries(won[np.argsort(histogram.group[won])])


def heaviest(branches: Segments, weights: Numbers) -> Ints:
    """The first heaviest branch of each split, whatever the rounding."""
    return (
        branches.first(weights >= branches.spread(branches.greatest(weights)) * (1 - 1e-9)) - branches.starts
    )


def multiway_splits(
    inputs: Sequence[Input], cells: Histogram, branch: Ints | None = None, classifies: bool = True
) -> SplitTable:
    """For each segment, the split that sends each cell to its `branch`. By default each has its own.

    Branches are numbered in the order of the values, with one of only missing values last. What was not met
    takes the heaviest branch that predicts the node's own class.
    """
    segments, present, met = cells.segments, ~cells.missing, cells.missing[cells.segments.starts]
    if branch is None:
        branch = (segments.offsets - segments.spread(met)) % segments.spread(segments.lengths)
    branches = Segments.of_lengths(segments.greatest(branch) + 1)
    stats = cells.stats.added(segments.spread(branches.starts) + branch, int(branches.lengths.sum()))
    eligible = branches.offsets <= branches.spread(segments.greatest(branch * present))
    if classifies:
        classes = branches.total(stats.sums)
        majority = branches.spread(first_best(classes, 1e-9 * classes.max(axis=0)))
        agrees = eligible & (
            stats.sums[majority, np.arange(len(majority))] >= stats.sums.max(axis=0) * (1 - 1e-9)
        )
        eligible = np.where(branches.spread(branches.greatest(agrees)), agrees, eligible)
    unmet = heaviest(branches, stats.weight * eligible)

    categorical = np.array([input.categorical for input in inputs])[cells.column]
    is_cut = present & (branch != np.roll(branch, -1)) & ~segments.spread(categorical)
    is_cut[segments.lasts] = False
    listed, cut = is_cut | (present & segments.spread(categorical)), np.flatnonzero(is_cut)
    key, halfway_up = cells.value.copy(), np.zeros_like(listed)
    key[cut], halfway_up[cut] = cuts_between(
        inputs, cells.segment[cut] // cells.groups, key[cut], key[cut + 1]
    )
    return SplitTable.of(
        *(cells.group, cells.column, segments.total(listed), key[listed], branch[listed]),
        rest=np.where(categorical, unmet, branch[segments.lasts]),
        halfway_up=halfway_up[listed],
        n_branches=branches.lengths,
        missing=np.where(met, branch[segments.starts], unmet),
        default=heaviest(branches, stats.weight),
        met_missing=met,
    )
