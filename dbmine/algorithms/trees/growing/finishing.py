"""From a tree as it was grown to the one that is stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.algorithms.trees.growing.forest import Forest
from dbmine.algorithms.trees.models.nodes import Diagnostics
from dbmine.backends.splits import SplitTable
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.inputs import Input
from dbmine.models.trees.tree import Splits, Tree

SCORED_SPLITS = 1_000
"""The splits, from the top down, for which every feature's score is kept."""


def finished(
    grown: Forest, inputs: Sequence[Input], complexity: Numbers | None = None
) -> tuple[Tree, Diagnostics]:
    """A single tree in preorder, and in the columns' own values."""
    grown = grown.take(order := grown.preorder())
    stats, splits, own = grown.stats, grown.splits, grown.splits.own
    inner, gain, default = splits.node[own], np.zeros(len(grown)), np.zeros(len(grown), np.int64)
    gain[inner], default[inner] = splits.gain[own], splits.default[own]
    value, rows = _flat(stats.classes if stats.classes.size else stats.mean), _flat(stats.rows)
    parent, cover = _flat(grown.parent), _flat(stats.weight)
    tree = Tree(parent, cover, value, _in_values(splits, inputs), _flat(gain), rows, _flat(default))

    scored = np.sort(inner[np.argsort(grown.depth[inner], kind="stable")[:SCORED_SPLITS]])
    found = grown.candidates[grown.scored[scored]]
    candidates = np.where(np.isfinite(found), found, None).tolist()  # type: ignore[call-overload]
    return tree, Diagnostics(
        () if stats.classes.size else _flat(stats.squares / stats.weight),
        () if complexity is None or not len(inner) else _flat(complexity[order] * grown.inner),
        _flat(scored),
        tuple(tuple(map(tuple, lines)) for lines in candidates),
    )


def empty_branches(grown: Forest, widths: Sequence[int]) -> int:
    """`widths` has the branches that a split on each feature has on paper."""
    return int((np.array(widths, np.int64)[grown.splits.feature] - grown.splits.n_branches).sum())


def _in_values(splits: SplitTable, inputs: Sequence[Input]) -> Splits:
    feature, keys = splits.routes.spread(splits.feature), np.empty(len(splits.key), object)
    feature[splits.routes.lasts] = -1
    for at in np.unique(splits.feature).tolist():
        routes = np.flatnonzero(feature == at)
        keys[routes] = inputs[at].values(splits.key[routes], splits.halfway_up[routes])
    categorical = np.array([input.categorical for input in inputs], np.bool_)[splits.feature]
    needed = (
        splits.node,
        splits.feature,
        categorical,
        splits.n_keys,
        splits.missing,
        keys[feature >= 0],
        splits.branch,
    )
    met = _flat(splits.met_missing) if splits.met_missing.any() else ()
    rated = (splits.agreement, splits.adjusted_agreement) if len(splits.own) < len(splits) else ()
    return Splits(*[*map(_flat, needed), met, *map(_flat, rated)])


def _flat(array: Numbers) -> tuple[Any, ...]:
    return tuple(array.ravel().tolist())
