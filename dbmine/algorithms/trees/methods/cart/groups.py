"""A CART for each of many groups, from one reading of the rows. Their trees are the roots of one forest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dbmine.algorithms.trees.fitting import with_costs
from dbmine.algorithms.trees.growing.grower import grow, held_out
from dbmine.algorithms.trees.methods.cart.fit import Pruner
from dbmine.algorithms.trees.methods.cart.rule import FREE_CATEGORIES, CartRule
from dbmine.algorithms.trees.methods.cart.training import Settings
from dbmine.arrays import stable_order
from dbmine.backends.memory.held_rows import HeldRows
from dbmine.backends.memory.partition import MemoryPartition
from dbmine.backends.partition import UNCOMPILED_ROWS, EncodedRows, Encoding, Folds, RowPartition, is_small
from dbmine.call import Call
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.inputs import exact_inputs
from dbmine.columns.counting.segments import Segments, runs
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import each_in_turn
from dbmine.columns.group_folds import group_folds
from dbmine.columns.held import in_batches
from dbmine.columns.parts import Parts
from dbmine.columns.targets import costs_within
from dbmine.engines.fragments import sql
from dbmine.errors import Error
from dbmine.models.fitted import Fitted

_FOREST_ROWS = 60_000
"""Enough to spread a level's overhead, and few enough to be sorted by value."""


@dataclass(frozen=True)
class _Group:
    g: int
    training: Dataset
    rule: CartRule
    rows: Ints
    """Its places among the held rows."""
    n_categories: list[int]
    """By feature."""


class _Cells(EncodedRows):
    """Rows in order of their `fold`, which here is a cell: one fold of one group."""

    def __init__(self, data: HeldRows, encoding: Encoding, n_cells: int) -> None:
        assert data.fold is not None
        self.engine, self.together, self._data, self._encoding = data.engine, 2 * n_cells, data, encoding
        self._cells = Segments.of_lengths(np.bincount(data.fold, minlength=n_cells))

    def roots(self, parts: Sequence[Folds]) -> RowPartition:
        cells = np.array([cell for part in parts for cell in part or ()])
        root = np.arange(len(parts)).repeat([len(part or ()) for part in parts])
        row, node = self._cells.entries(cells), root.repeat(self._cells.lengths[cells])
        return MemoryPartition(self.engine, self._encoding, len(parts), False, self._data, row, node)

    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        raise NotImplementedError("CART cuts between values")


def fit_groups(call: Call, parts: Parts, options: Mapping[str, Any]) -> dict[int, Fitted]:
    """Groups that are large, or that are validated in any way but by plain folds, are left out."""
    whole, settings = parts.whole, Settings.of(options)
    sizes = {g: own.count for g, own in parts.datasets.items() if _suits(parts, g, settings)}
    if not (sizes and call.streams) or settings.calibrate:
        return {}
    rows, n_folds, fold, how = parts.rows, 1, sql("0"), "none"
    if settings.pruning.prune != "none":
        assert isinstance(settings.pruning.folds, int)
        (rows, folds), n_folds, fold = (
            group_folds(parts, settings.pruning.folds),
            settings.pruning.folds,
            sql("fold"),
        )
        sizes, how = {g: size for g, size in sizes.items() if g in folds}, f"{n_folds}-fold cross-validation"
    inputs, n_classes = exact_inputs(whole, False), len(whole.target.classes) if whole.target else 0
    encoding = Encoding(
        inputs, n_classes, whole.weighted, True, compiled=sum(sizes.values()) > UNCOMPILED_ROWS
    )
    query = "(SELECT {columns}, CAST(g * {n} + {fold} AS INTEGER) AS fold FROM {rows} AS dealt)"
    models: dict[int, Fitted] = {}
    with call.progress("groups", len(sizes)) as advance:
        for batch, some in in_batches(parts, rows, sizes, 12 * (len(inputs) + 4)):
            with call.engine.scope():
                cells = sql(query, columns=whole.columns, n=n_folds, fold=fold, rows=some)
                data = HeldRows.fetch(call.engine, cells, sum(batch.values()), encoding, binned=False)
            groups = [*_groups(parts, settings, data, batch)]
            fit = partial(_fitted, call, settings, data, encoding, n_folds, how)
            for found in call.engine.resources.map(fit, _alike(groups, n_folds, call)):
                models |= found
                for _ in found:
                    advance()
    return models


def _suits(parts: Parts, g: int, settings: Settings) -> bool:
    """Whether the group's own fit would need nothing but its rows and their folds."""
    own, limits, pruning = parts.datasets[g], settings.limits, settings.pruning
    whole = g not in parts.rounded and 0 < len(own.features) == len(parts.whole.features)
    placed = settings.surrogates is None or any(feature.present == own.count for feature in own.features)
    plain = whole and placed and limits.max_bins is None and not settings.repeats(own)
    validated = pruning.prune == "none" or (isinstance(pruning.folds, int) and pruning.cross_validates(own))
    return plain and validated and pruning.validation is None and is_small(own.count, len(own.features))


def _groups(parts: Parts, settings: Settings, data: HeldRows, sizes: Mapping[int, int]) -> Iterator[_Group]:
    """Numbers each group's classes among its own, in place."""
    assert data.fold is not None
    every = np.split(stable_order(data.fold), np.cumsum([*sizes.values()])[:-1])
    for g, rows in zip(sizes, every, strict=True):
        training = parts.datasets[g]
        totals: Numbers = np.zeros(0)
        if training.classifies:
            y = data.y.take(rows)
            totals = np.bincount(y, None if data.weight is None else data.weight.take(rows))
            if not totals.all():
                data.y[rows], totals = (totals > 0).cumsum()[y] - 1, totals[totals > 0]
        n_categories = [
            len(np.union1d(data.codes[each.position].take(rows), 0)) - 1 if each.categorical else 0
            for each in data.inputs
        ]
        # The discount of many categories takes statements to allow for weights, or for copies of rows.
        discounted = settings.limits.cautious and max(n_categories) > FREE_CATEGORIES
        if not (discounted and (training.weighted or settings.pruning.prune == "none")):
            with suppress(Error):
                training = with_costs(training, costs_within(settings.costs, training.target))
                yield _Group(g, training, settings.rule(training, totals.copy), rows, n_categories)


def _alike(groups: Sequence[_Group], n_folds: int, call: Call) -> Iterator[Sequence[_Group]]:
    """Groups whose trees grow by the same rule, a forest's worth at a time."""
    by_rule: dict[Hashable, list[_Group]] = defaultdict(list)
    for group in groups:
        rule, target = group.rule, group.training.target
        own = None if rule.risk.class_factors is None else group.g
        limits = rule.cp, rule.min_samples_leaf, rule.by_weight, type(rule.risk.criterion)
        by_rule[own, target and len(target.classes), *limits].append(group)
    for alike in by_rule.values():
        most = min(
            _FOREST_ROWS, call.engine.resources.batch_rows(8 * max(n_folds / 2, len(alike[0].n_categories)))
        )
        yield from (alike[run] for run in runs(np.array([len(group.rows) for group in alike]), most))


def _fitted(
    call: Call,
    settings: Settings,
    data: HeldRows,
    encoding: Encoding,
    n_folds: int,
    how: str,
    groups: Sequence[_Group],
) -> dict[int, Fitted]:
    """Each group's roots are the tree to keep, and then those of its folds."""
    target, pairs = groups[0].training.target, each_in_turn(n_folds) if n_folds > 1 else ()
    data, firsts = (
        data.take(np.concatenate([group.rows for group in groups])),
        np.arange(len(groups)) * n_folds,
    )
    assert target and data.fold is not None
    data = replace(data, fold=data.fold % n_folds + firsts.repeat([len(group.rows) for group in groups]))
    encoding, n_trees = replace(encoding, n_classes=len(target.classes)), 1 + len(pairs)
    rule = replace(
        groups[0].rule,
        max_depth=max(group.rule.max_depth for group in groups),
        n_categories=np.repeat([group.n_categories for group in groups], n_trees, axis=0),
    )

    def of_each(parts: Sequence[Sequence[int]]) -> list[Folds]:
        return [tuple(first + fold for fold in part) for first in firsts.tolist() for part in parts]

    cells = _Cells(data, encoding, len(groups) * n_folds)
    grown = grow(cells, of_each([range(n_folds), *(pair.train for pair in pairs)]), rule, lambda: None)
    judged = np.flatnonzero(np.arange(len(groups) * n_trees) % n_trees)
    judge = partial(held_out, cells, of_each([pair.test for pair in pairs]), judged) if pairs else None
    pruner = Pruner(rule, encoding.inputs, settings.pruning.one_se, n_trees, encoding.compiled)
    models: dict[int, Fitted] = {}
    for group, found in zip(groups, pruner.fits(grown, judge), strict=True):
        model = found.model(own := replace(call, notes=[]), group.training, how)
        models[group.g] = (
            replace(model, about=replace(model.about, notes=tuple(own.notes))) if own.notes else model
        )
    return models
