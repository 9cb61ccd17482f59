"""What the trainers of all trees share."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.algorithms.trees.growing.forest import Forest
from dbmine.algorithms.trees.growing.grower import SplitRule, grow
from dbmine.algorithms.trees.screening import without_chance_columns
from dbmine.backends import choose_backend
from dbmine.backends.interface import Backend
from dbmine.backends.memory import MemoryBackend
from dbmine.backends.partition import UNCOMPILED_ROWS, EncodedRows, Encoding, is_small, sorted_rows
from dbmine.call import Call
from dbmine.columns.counting.counts import Measure, Numbers, totals
from dbmine.columns.counting.inputs import Input, exact_inputs
from dbmine.columns.dataset import Dataset
from dbmine.columns.preparation import prepare
from dbmine.columns.targets import Target
from dbmine.engines.fragments import Hole, Sql, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error


def tree_inputs(
    call: Call, training: Dataset, max_bins: int | None = None, reads_every_value: bool = False
) -> list[Input]:
    """Inputs that can be cut anywhere, with bins wherever the backend will search by them."""
    small = is_small(training.count, len(training.features))
    in_memory = isinstance(_backend(call, training, reads_every_value, len(training.features)), MemoryBackend)
    sorted_whole = in_memory and (small or reads_every_value)
    given = training.identity, sorted_whole, max_bins
    return call.once("inputs", given, lambda: exact_inputs(training, not sorted_whole, max_bins))


def encoded(
    call: Call,
    training: Dataset,
    inputs: Sequence[Input],
    folded: Sql | None = None,
    foreign: bool = False,
    reads_every_value: bool = False,
) -> EncodedRows:
    """Encode the rows, or the same with their folds. `foreign` rows did not shape the inputs."""
    n_classes, may_fetch = len(training.target.classes) if training.target else 0, call.execution != "sql"
    kind = n_classes, training.weighted, bool(folded), foreign
    encoding = Encoding(inputs, *kind, reads_every_value, may_fetch, training.count > UNCOMPILED_ROWS)
    backend = _backend(call, training, reads_every_value, len(inputs))
    rows = folded or training.rows
    # The result holds its inputs, so no others can take their id.
    given = rows, id(inputs), kind, reads_every_value
    return call.once("codes", given, lambda: (backend.encoded_rows(rows, training.count, encoding), inputs))[
        0
    ]


def _backend(call: Call, training: Dataset, reads_every_value: bool, n_features: int) -> Backend:
    """Memory suits the rows that the first level would fetch anyway."""
    fetched = reads_every_value and training.count <= sorted_rows(call.engine, n_features, True)
    return choose_backend(call, fetched or is_small(training.count, n_features))


def grown(call: Call, data: EncodedRows, rule: SplitRule, narrow: bool = False) -> Forest:
    """One tree from all the rows."""
    with call.progress("levels") as on_level:
        return grow(data, [None], rule, on_level, narrow)


def prepare_classes(call: Call, source: Table, options: Mapping[str, Any]) -> Dataset:
    """For the trees that cannot predict an amount."""
    training = prepare(call, source, options)
    assert training.target
    if not training.target.classifies:
        raise Error(
            f"it predicts classes, but {training.target.name} is taken as a number. "
            'Set task to "classify", or use cart or chaid.'
        )
    named = [*(options.get("features") or ()), *(options.get("categorical") or ())]
    return without_chance_columns(call, training, {column.lower() for column in named})


def class_totals(training: Dataset) -> Numbers:
    """The weight of each class, or of all rows if there are no classes."""
    classes = len(training.target.classes) if training.target else 0
    measure = Measure(max(classes, 1), name("y") if classes else None, weight=name("w"))
    rows = sql("(SELECT y, w, 0 AS node FROM {rows} AS source)", rows=training.rows)
    return totals(training.engine, rows, measure, name("node"), 1).sums[:, 0]


def reweighted(training: Dataset, factor: Hole, rows: Sql | None = None) -> Dataset:
    """With each weight times a factor, which may read other columns of `rows`."""
    query = sql(
        "(SELECT {columns}, w * {factor} AS w FROM {rows} AS weighed)",
        columns=[column for column in training.columns if column != name("w")],
        factor=factor,
        rows=rows or training.rows,
    )
    return replace(training, rows=query, weighted=True)


def weights_as_rows(call: Call, training: Dataset) -> Dataset:
    """For rules that read a weight as a number of rows, and find nothing in weights that add up to 1."""
    if not training.weighted or (mean := float(class_totals(training).sum()) / training.count) > 1 - 1e-9:
        return training
    call.note(f"The weights average {mean:.3g}. They count as rows here, so they are scaled to average 1.")
    return reweighted(training, 1 / mean)


def note_single_leaf(call: Call, tree: Forest, max_depth: int | None, otherwise: str) -> None:
    if len(tree) > 1:
        return
    reason = "max_depth is 0" if max_depth == 0 else otherwise
    call.note(
        f"The tree is a single leaf: {reason if tree.stats.varied[0] else 'the target has only one value'}."
    )


def losses(target: Target) -> Numbers | None:
    """What each mistake costs, class weights included, or None if all cost the same."""
    return (
        None
        if target.decision.plain or len(target.classes) < 2
        else target.decision.losses(len(target.classes))
    )


def class_factors(target: Target) -> Numbers | None:
    """Each class's weight by the cost of mistaking it (Ting 2002), or None if all cost the same.

    The greatest is 1: a row that counted as several would pass for more evidence than it is.
    """
    costs = losses(target)
    return None if costs is None else costs.sum(axis=1) / costs.sum(axis=1).max()


def with_costs(training: Dataset, costs: Mapping[Any, Mapping[Any, float]] | None) -> Dataset:
    """With the option `costs`, by true class and then predicted class, as part of the target's decision."""
    if costs is None or not (target := training.target):
        return training
    if not target.classifies:
        raise Error(f'costs needs classes, but {target.name} is taken as a number. Set task to "classify".')
    matrix = 1 - np.eye(len(target.classes))
    for true, line in costs.items():
        for predicted, cost in line.items():
            place = target.index(true, "costs"), target.index(predicted, "costs")
            if not (math.isfinite(cost) and 0 <= cost < 1e100) or (place[0] == place[1] and cost):
                raise Error(
                    f'costs gives {cost} for taking "{true}" as "{predicted}". '
                    "A mistake must cost a finite amount that is not negative, and a right answer 0."
                )
            matrix[place] = cost
    if len(matrix) > 1 and not matrix.any(axis=1).all():
        free = target.labels[int(matrix.any(axis=1).argmin())]
        raise Error(f'costs makes every mistake on "{free}" free. Give one a cost, or filter that class out.')
    decision = replace(target.decision, costs=tuple(map(tuple, matrix.tolist())) if len(matrix) > 1 else ())
    return replace(training, target=replace(target, decision=decision))
