"""Find each feature's best two-way split in every node of a level, and compare them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dbmine.algorithms.trees.growing.forest import NodeStats
from dbmine.algorithms.trees.growing.level import Level
from dbmine.algorithms.trees.splits.categorical import Subsets
from dbmine.algorithms.trees.splits.numeric import Thresholds, best_thresholds
from dbmine.algorithms.trees.splits.refinement import Bar, Refinement
from dbmine.algorithms.trees.splits.screen import may_pay
from dbmine.algorithms.trees.splits.search import SplitSearch
from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Numbers

_FRACTIONS = 8
"""Records for each unit of weight, past which rough bins rule most features out."""


def find_thresholds(level: Level, search: SplitSearch, bar: Bar) -> tuple[list[Thresholds], Numbers]:
    """The best cuts, at least of the ordered features that reach the bar.

    Also each exact input's best gain between its bins, if it has any, with shape (n_features, n_nodes).
    """
    rows, best = level.rows, partial(best_thresholds, search=search)
    if rows.binned and (bins := level.histogram(categorical=False)):
        refinement = Refinement(level, bins, search, bar)
        return [*map(best, refinement.values())], refinement.between_bins
    stats, best = level.nodes.stats, partial(best, compiled=rows.encoding.compiled)
    fractional = search.counts_cuts and stats.rows.sum() > _FRACTIONS * stats.weight.sum()
    screen = partial(may_pay, search=search) if fractional else None
    found = [] if rows.binned else rows.scan(best, level.centres, screen)
    between_bins = gains_of(level, [])
    for some in found:
        if some.between_bins is not None:
            between_bins[some.feature, some.node] = some.between_bins
    return found, between_bins


def gains_of(level: Level, found: Sequence[Thresholds | Subsets]) -> Numbers:
    """Shape (n_features, n_nodes), with minus infinity where a feature has no split."""
    gains = np.full((len(level.inputs), len(level.nodes)), -np.inf)
    for some in found:
        gains[some.feature, some.node] = some.gain
    return gains


def best_features(gains: Numbers, search: SplitSearch, least: Numbers | float) -> Ints:
    """For each node, the first feature to tie with the best, or -1 if that gains no more than `least`."""
    best = gains.max(axis=0)
    enough = best - search.slack(best, np.arange(len(best)))
    return np.where(best > least, (gains >= enough).argmax(axis=0), -1)


def splits_of(
    level: Level, found: Sequence[Thresholds | Subsets], feature: Ints, with_missing: bool
) -> SplitTable:
    """Each node's split on one feature, with its gain, but for the nodes where `feature` is -1."""
    parts = []
    for some in found:
        if len(at := np.flatnonzero(feature[some.node] == some.feature)):
            gain = some.gain[at] / level.nodes.stats.weight[some.node[at]]
            parts.append(replace(some.splits(at, level.inputs, with_missing), gain=gain))
    return SplitTable.concatenate(parts)


def children_of(level: Level, found: Sequence[Thresholds | Subsets], feature: Ints) -> NodeStats:
    """What `splits_of` will leave in each child, where every row has one class and a weight of 1."""
    whole = level.nodes.stats.classes
    left = np.zeros_like(whole)
    for some in found:
        if len(at := np.flatnonzero(feature[some.node] == some.feature)):
            classes = some.left_classes
            assert classes is not None
            left[some.node[at]] = classes.T[at]
    sides = np.stack([left, whole - left], axis=1)[feature >= 0].reshape(-1, whole.shape[1])
    return NodeStats.of_classes(sides.sum(axis=1).astype(np.int64), sides)
