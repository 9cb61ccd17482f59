"""From a tree as it was grown to the one that is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, starmap
from typing import Any

import numpy as np

from dbmine.algorithms.trees.growing.forest import Forest
from dbmine.algorithms.trees.models.nodes import Diagnostics
from dbmine.backends.memory.heap import return_freed_memory
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.inputs import Input
from dbmine.models.trees.tree import Splits, Tree

SCORED_SPLITS = 1_000
"""The splits, from the top down, for which every feature's score is kept."""
_HUGE = 250_000


def finished(
    grown: Forest, inputs: Sequence[Input], complexity: Numbers | None = None
) -> tuple[Tree, Diagnostics]:
    """A single tree in preorder, and in the columns' own values."""
    return next(each_finished(grown, inputs, complexity))


def each_finished(
    grown: Forest, inputs: Sequence[Input], complexity: Numbers | None = None
) -> Iterator[tuple[Tree, Diagnostics]]:
    """The arrays are made for all the trees at once, and cut apart last."""
    if (np.diff(order := grown.preorder()) != 1).any():
        grown = grown.take(order)
    prices = np.zeros(0) if complexity is None else complexity[order] * grown.inner
    del order
    bounds = np.append(np.flatnonzero(grown.parent < 0), len(grown))
    in_values = [*_in_values(grown, inputs, bounds)]
    stats, splits, own = grown.stats, grown.splits, grown.splits.own
    inner, gain, default = splits.node[own], np.zeros(len(grown)), np.zeros(len(grown), np.int32)
    gain[inner], default[inner] = splits.gain[own], splits.default[own]
    value = stats.classes if stats.classes.size else stats.mean
    parent = np.where(grown.parent < 0, -1, grown.parent - grown.root)
    variance = np.zeros(0) if stats.classes.size else stats.squares / stats.weight
    by_node = parent, stats.weight, value, gain, stats.rows, default
    each = zip(_spans(bounds), _spans(np.searchsorted(inner, bounds)), in_values, strict=True)
    for nodes, some, own_splits in each:
        parents, cover, values, *rest = (as_tuple(array[nodes]) for array in by_node)
        tree = Tree(parents, cover, values, own_splits, *rest)
        if len(scored := inner[some][grown.scored[inner[some]] >= 0]) > SCORED_SPLITS:
            scored = np.sort(scored[np.argsort(grown.depth[scored], kind="stable")[:SCORED_SPLITS]])
        found = grown.candidates[grown.scored[scored]]
        candidates = np.where(np.isfinite(found), found, None).tolist()  # type: ignore[call-overload]
        diagnostics = Diagnostics(
            as_tuple(variance[nodes]),
            as_tuple(prices[nodes]) if len(inner[some]) else (),
            as_tuple(scored - nodes.start),
            tuple(tuple(map(tuple, lines)) for lines in candidates),
        )
        yield tree, diagnostics


def empty_branches(grown: Forest, widths: Sequence[int]) -> int:
    """`widths` has the branches that a split on each feature has on paper."""
    return int((np.array(widths, np.int64)[grown.splits.feature] - grown.splits.n_branches).sum())


def _in_values(grown: Forest, inputs: Sequence[Input], bounds: Ints) -> Iterator[Splits]:
    """Each tree's, whose nodes run from one of the `bounds` to the next."""
    splits = grown.splits
    feature, keys = splits.routes.spread(splits.feature.astype(np.int32)), np.empty(len(splits.key), object)
    feature[splits.routes.lasts] = -1
    for at in np.unique(splits.feature).tolist():
        own = np.flatnonzero(feature == at)
        keys[own] = inputs[at].values(splits.key[own], splits.halfway_up[own])
    categorical = np.array([input.categorical for input in inputs], np.bool_)[splits.feature]
    by_split = (
        splits.node - grown.root[splits.node],
        splits.feature,
        categorical,
        splits.n_keys,
        splits.missing,
    )
    firsts = np.searchsorted(splits.node, bounds)
    first_routes = np.append(splits.routes.starts, len(keys))[firsts]
    keys = keys[feature >= 0]
    del feature
    for some, routes in zip(_spans(firsts), _spans(first_routes), strict=True):
        node, *needed = (as_tuple(array[some]) for array in by_split)
        needed += [
            as_tuple(keys[routes.start - some.start : routes.stop - some.stop]),
            as_tuple(splits.branch[routes]),
        ]
        met = as_tuple(splits.met_missing[some])
        rated = (splits.agreement[some], splits.adjusted_agreement[some]) if len({*node}) < len(node) else ()
        yield Splits(*[node, *needed, met if any(met) else (), *map(as_tuple, rated)])


def _spans(bounds: Ints) -> Iterator[slice]:
    return starmap(slice, pairwise(bounds.tolist()))


def as_tuple(array: Numbers) -> tuple[Any, ...]:
    """The copies of a number in a huge array share one object, which would cost four times their places."""
    if array.size <= _HUGE or array.dtype.kind not in "if":
        return tuple(array.ravel().tolist())
    return_freed_memory(array.size)
    different = np.unique(array)
    objects, pieces = different.astype(object), np.array_split(array.ravel(), array.size // _HUGE)
    return tuple(chain.from_iterable(objects.take(np.searchsorted(different, x)).tolist() for x in pieces))
