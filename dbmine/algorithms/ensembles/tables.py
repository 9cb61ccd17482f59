"""An ensemble's tables for `details`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from dbmine.algorithms.ensembles.terms import Term, threshold
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.columns.types import Column
from dbmine.engines.tables import Rows
from dbmine.models.trees.conditions import branches
from dbmine.models.trees.tree import Split


def importance(ensemble: TreeSum, inputs: Sequence[Column]) -> Rows:
    """Each column's share of all the gain. The two columns of a pair share its gain equally."""
    features = np.concatenate([np.array(tree.splits.feature, np.int64) for tree in ensemble.trees])
    split_gains = [
        tree.gain[node] if tree.gain else 0 for tree in ensemble.trees for node in tree.splits.node
    ]
    by_term = (
        np.bincount(features, weights, len(ensemble.terms)).tolist() for weights in (split_gains, None)
    )
    gains, uses = [0.0] * len(inputs), [0] * len(inputs)
    for term, gain, n_splits in zip(ensemble.terms, *by_term, strict=True):
        for at in term.columns:
            gains[at] += gain / len(term.columns)
            uses[at] += n_splits
    total = sum(gains) or 1.0
    lines = [
        (column.name, gains[at] / total, gains[at], uses[at])
        for at, column in enumerate(inputs)
        if at != ensemble.offset
    ]
    schema = {"column_name": "VARCHAR", "importance": "DOUBLE", "gain": "DOUBLE", "splits": "INTEGER"}
    return Rows(schema, sorted(lines, key=lambda line: -line[1]))


def nodes(ensemble: TreeSum, inputs: Sequence[Column]) -> Rows:
    """Trees and nodes count from 1. `value` is what a leaf adds to the margin, or to each class's."""
    columns, lines = ensemble.columns(inputs), []
    many = len(ensemble.base) > 1
    for number, tree in enumerate(ensemble.trees, 1):
        conditions: dict[int, tuple[str, bool]] = {}
        split_columns: dict[int, str] = {}
        for node, split in zip(tree.splits.node, tree.splits.records(), strict=True):
            column, split = _as_shown(ensemble.terms[split.feature], columns[split.feature], inputs, split)
            split_columns[node] = column.name
            for child, condition in zip(tree.children[node], branches(split, 2), strict=True):
                listed = replace(condition, among=()) if condition.outside else condition
                conditions[child] = (listed.text(column), condition.missing)
        values = (np.reshape(tree.value, (len(tree), -1) if many else -1) * ensemble.unit).tolist()
        for at, parent in enumerate(tree.parent):
            inner = at in split_columns
            place = (
                number,
                at + 1,
                parent + 1 or None,
                tree.depths[at],
                *conditions.get(at, (None, None)),
                not inner,
            )
            gain = tree.gain[at] if inner and tree.gain else None
            lines.append((*place, tree.cover[at], values[at], split_columns.get(at), gain))
    schema = {
        **dict.fromkeys(["tree", "node", "parent", "depth"], "INTEGER"),
        "condition": "VARCHAR",
        **dict.fromkeys(["takes_missing", "is_leaf"], "BOOLEAN"),
        "cover": "DOUBLE",
        "value": "DOUBLE[]" if many else "DOUBLE",
        "split_column": "VARCHAR",
        "gain": "DOUBLE",
    }
    return Rows(schema, lines)


def history(training: Sequence[float], validation: Sequence[float], chosen: int | None) -> Rows:
    schema = {"round": "INTEGER", "training_loss": "DOUBLE", "validation_loss": "DOUBLE", "chosen": "BOOLEAN"}
    return Rows(
        schema,
        [(at, *losses, at == chosen) for at, losses in enumerate(zip_longest(training, validation), 1)],
    )


def _as_shown(term: Term, column: Column, inputs: Sequence[Column], split: Split) -> tuple[Column, Split]:
    """A threshold of a date is shown as a date."""
    if term.kind != "number":
        return column, split
    column = inputs[term.columns[0]]
    return column, split._replace(thresholds=tuple(threshold(column, cut) for cut in split.thresholds))
