"""CHAID's split rule: merge each column's categories, and take the column whose groups differ most surely."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.trees.growing.grower import Choice
from dbmine.algorithms.trees.growing.level import Frontier, Level
from dbmine.algorithms.trees.methods.chaid import significance
from dbmine.algorithms.trees.methods.chaid.merging import Tables
from dbmine.algorithms.trees.splits import multiway
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Flags, Histogram, Numbers
from dbmine.columns.counting.segments import Segments
from dbmine.engines.resources import Resources

FIGURES = ("p", "log_p", "statistic", "degrees_of_freedom", "groups")
MOST_CATEGORIES = 128
"""Merging takes time in the cube of the categories, so any more are first put in so many runs."""


class _Merged(NamedTuple):
    group: Ints
    """For each cell, a number that it shares with the cells of its segment that it merged with."""
    figures: Numbers
    """A line for each of `FIGURES`, with an entry for each segment."""


@dataclass(frozen=True)
class ChaidRule:
    alpha_merge: float
    alpha_split: float
    bonferroni: bool
    orders: Mapping[int, Ints]
    """For each ordinal column, the rank of each code."""
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    by_weight: bool
    """Whether a weight counts as so many rows."""

    def may_split(self, nodes: Frontier) -> Flags:
        enough = nodes.stats.size(self.by_weight) >= max(self.min_samples_split, 2 * self.min_samples_leaf)
        return enough & nodes.stats.varied & (nodes.depth != self.max_depth)

    def choose(self, level: Level) -> Choice:
        counts, stats, classifies = level.histogram(), level.nodes.stats, bool(level.rows.encoding.n_classes)
        assert counts
        merged = self._merged(counts, None if classifies else stats.squares, level.rows.engine.resources)
        figures = np.full((len(FIGURES), len(level.inputs), len(level.nodes)), np.inf)
        figures[:, counts.column, counts.group] = merged.figures
        p, log_p, statistic = figures[:3]
        surety = np.where((p <= self.alpha_split) & (statistic > 1e-9), -log_p, -np.inf)
        best = multiway.first_best(surety, 1e-9 * (1 + np.abs(surety.max(axis=0).clip(0))))

        cells = counts.take(chosen := multiway.chosen_cells(counts, best))
        child = np.unique(cells.segments.index * MOST_CATEGORIES + merged.group[chosen], return_inverse=True)[
            1
        ]
        branch = child - cells.segments.spread(np.minimum.reduceat(child, cells.segments.starts))
        splits = multiway.multiway_splits(level.inputs, cells, branch, classifies)
        gain = (
            statistic[splits.feature, splits.node]
            if classifies
            else _explained(cells, child, splits.children)
        )
        return Choice(
            replace(splits, gain=gain / stats.weight[splits.node]), np.concatenate([p[None], figures])
        )

    def _merged(self, counts: Histogram, squares: Numbers | None, resources: Resources) -> _Merged:
        """`squares` are each node's, for a continuous target."""
        stats, ordinal = counts.stats, np.isin(counts.column, list(self.orders))
        sums = stats.sums if squares is None else np.stack([stats.weight, stats.sums[0]])
        place = self._places(counts, sums, ordinal, squares is None)
        segment = counts.segments.index
        sizes = stats.weight.round().astype(np.int64) if self.by_weight else stats.rows
        floating = np.where(counts.missing[counts.segments.starts], place[counts.segments.starts], -1)
        found = _Merged(np.zeros_like(place), np.zeros((len(FIGURES), len(ordinal))))

        def merge(alike: tuple[Flags, int]) -> None:
            batch, size = alike
            cells = np.flatnonzero(batch[segment])
            at = (np.cumsum(batch) - 1)[segment[cells]], place[cells]
            shape = (int(batch.sum()), size)
            tables = Tables(
                np.zeros((len(sums), *shape)), np.zeros(shape, np.int64), ordinal[batch], floating[batch]
            )
            for figure, line in zip([tables.rows, *tables.sums], [sizes, *sums], strict=True):
                np.add.at(figure, at, line[cells])
            group, test = self._tested(tables, None if squares is None else squares[counts.group[batch]])
            found.group[cells], found.figures[:, batch] = (
                group[at],
                self._figures(tables, test, counts.segments.lengths[batch]),
            )

        list(
            resources.map(
                merge, _batches(counts.segments.lengths.clip(max=MOST_CATEGORIES), len(sums), resources)
            )
        )
        return found

    def _tested(self, tables: Tables, squares: Numbers | None) -> tuple[Ints, significance.Test]:
        limits = math.log(self.alpha_merge), self.min_samples_leaf
        if squares is None:
            group = tables.merge(lambda _, *pair: significance.chi_square_of_pair(*pair), *limits)
            return group, significance.chi_square(tables.groups)
        mean_square, freedom = significance.spread_within(tables.groups, squares)

        def differ(table: Ints, *pair: Numbers) -> Numbers:
            within = significance.Spread(mean_square[table], freedom[table])
            return significance.f_test(np.stack(pair), within).log_p

        group = tables.merge(differ, *limits)
        return group, significance.f_test(tables.groups, significance.spread_within(tables.groups, squares))

    def _figures(self, tables: Tables, test: significance.Test, categories: Ints) -> Numbers:
        groups, log_p = (tables.rows > 0).sum(axis=1), test.log_p
        if self.bonferroni:
            kinds = (categories, groups, tables.ordinal, tables.floating >= 0)
            log_p = log_p + np.array([*map(significance.log_ways, *(kind.tolist() for kind in kinds))])
        figures = np.array([np.exp(log_p.clip(max=0)), log_p, test.statistic, test.freedom, groups])
        return np.where(groups > 1, figures, np.inf)

    def _places(self, counts: Histogram, sums: Numbers, ordinal: Flags, classes: bool) -> Ints:
        """Each cell's place in its table: in the column's order, and with the missing values last."""
        key, lengths = (
            counts.value.astype(np.float64),
            counts.segments.lengths.repeat(counts.segments.lengths),
        )
        column = counts.column.repeat(counts.segments.lengths)
        for position in set(counts.column.tolist()) & set(self.orders):
            key[column == position] = self.orders[position][counts.value[column == position]]
        if (crowded := (lengths > MOST_CATEGORIES) & ~ordinal.repeat(counts.segments.lengths)).any():
            line = (
                counts.totals().sums.argmax(axis=0).repeat(counts.segments.lengths)[crowded] if classes else 1
            )
            key[crowded] = (sums[line, np.flatnonzero(crowded)] / counts.stats.weight[crowded]).astype(
                np.float32
            )
        key[counts.missing] = np.inf
        rank, starts = np.empty_like(counts.value), counts.segments.starts.repeat(counts.segments.lengths)
        rank[np.lexsort((key, starts))] = np.arange(len(key)) - starts
        return np.where(
            lengths > MOST_CATEGORIES, rank * (MOST_CATEGORIES - 1) // np.maximum(lengths - 1, 1), rank
        )


def _batches(lengths: Ints, depth: int, resources: Resources) -> Iterator[tuple[Flags, int]]:
    """Segments of like length, few enough at a time to compare all their pairs."""
    kind = np.ceil(np.log(lengths.clip(12)) * 2)
    for like in np.unique(kind):
        members = np.flatnonzero(kind == like)
        size = int(lengths[members].max())
        step = resources.batch_rows(4 * size**2 * depth)
        for some in np.split(members, range(step, len(members), step)):
            yield np.isin(np.arange(len(lengths)), some), size


def _explained(cells: Histogram, child: Ints, children: Segments) -> Numbers:
    """The sum of squares between the children of each split."""
    weight, sums = (np.bincount(child, array) for array in (cells.stats.weight, cells.stats.sums[0]))
    mean = children.spread(children.total(sums) / children.total(weight))
    return children.total((sums - weight * mean) ** 2 / weight)
