"""From another library's trees over its features to a `TreeSum` over the raw columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.algorithms.ensembles.terms import Term
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.algorithms.imports.features import Feature, Floats, Lookup, Numeric, inexact
from dbmine.algorithms.imports.foreign import Flags, ForeignTree, Ints, Trees, ints, within_limit
from dbmine.models.trees.tree import Split, Splits, Tree

_NEAR_ZERO = float(np.float32(1e-35))
"""LightGBM takes a number up to this size for 0."""
_LARGEST = int(np.array(np.finfo(np.float64).max).view(np.int64))
"""The bits of the largest double. Those of positive doubles are in the doubles' own order."""


def checked(body: Trees, n_features: int) -> Trees:
    """With each tree's nodes in level order. Raises a ValueError unless they are trees over the features."""
    n_nodes = within_limit(sum(len(tree.left) for tree in body.trees), "nodes")
    within_limit(n_nodes * len(body.base), "nodes times classes")
    trees = [*map(_in_level_order, body.trees)]
    for tree in trees:
        inner = tree.left >= 0
        used, numbers = tree.feature[inner], [tree.value[~inner], tree.cover[~inner]]
        if ((used < 0) | (used >= n_features)).any():
            raise ValueError("a split names a feature that the model lacks")
        if not 0 <= tree.output <= len(body.base) - tree.value.shape[1]:
            raise ValueError("a tree is for a class that the model lacks")
        inner[[*tree.listed]] = False
        if np.isnan(tree.threshold[inner]).any() or not all((abs(x) < 1e150).all() for x in numbers):
            raise ValueError("a threshold or a leaf is not a finite number")
    return replace(body, trees=trees)


def code_tables(body: Trees) -> dict[int, Lookup]:
    """For each feature that is split as categories, the codes that some split lists."""
    codes: dict[int, set[int]] = {}
    for tree in body.trees:
        for node, listed in tree.listed.items():
            codes.setdefault(int(tree.feature[node]), set()).update(listed)
    return {
        feature: Lookup(0, {x: x for x in sorted(own)}, np.nan, -1, tuple(sorted(own)), form="codes")
        for feature, own in codes.items()
    }


def tree_sum(body: Trees, features: Sequence[Feature], outputs: Floats) -> TreeSum:
    """`body` is `checked`. `outputs`, of shape (n_theirs, n_ours), takes the library's outputs to ours."""
    splitter = _Splitter(body, features)
    trees = tuple(_tree(tree, splitter, outputs) for tree in body.trees)
    link = "logit" if body.link == "softmax" and outputs.shape[1] == 1 else body.link
    return TreeSum(tuple(splitter.terms), trees, tuple((body.base @ outputs).tolist()), body.unit, link)


def _in_level_order(tree: ForeignTree) -> ForeignTree:
    """The children of the k-th split become nodes 2k + 1 and 2k + 2. Pruned nodes are dropped."""
    levels, count = [ints([0])], 1
    while len(inner := levels[-1][tree.left[levels[-1]] >= 0]):
        levels.append(np.column_stack([tree.left[inner], tree.right[inner]]).ravel())
        count += len(levels[-1])
        if count > len(tree.left) or not 0 < levels[-1].min() <= levels[-1].max() < len(tree.left):
            raise ValueError("a tree has a cycle, or a child that does not exist")
        within_limit(len(levels), "levels in a tree")
    order = np.concatenate(levels)
    if np.bincount(order).max() > 1:
        raise ValueError("a node of a tree has two parents")
    splits = tree.left[order] >= 0
    left = np.where(splits, 2 * splits.cumsum() - 1, -1)
    arrays: tuple[Any, ...] = (
        tree.feature,
        tree.threshold,
        tree.missing_left,
        tree.value,
        tree.cover,
        tree.gain,
    )
    feature, threshold, missing_left, value, cover, gain = (array[order] for array in arrays)
    places = enumerate(order.tolist()) if tree.listed else ()
    listed = {at: tree.listed[node] for at, node in places if node in tree.listed and splits[at]}
    zero = None if tree.zero_missing is None else tree.zero_missing[order]
    return ForeignTree(
        left, left + 1, feature, threshold, missing_left, value, cover, gain, tree.output, listed, zero
    )


def _tree(tree: ForeignTree, splitter: "_Splitter", outputs: Floats) -> Tree:
    """An inner node's value is the mean of its leaves by their cover, as explanations need it."""
    inner = np.flatnonzero(tree.left >= 0)
    cover, value = tree.cover.tolist(), tree.value.T.tolist()
    for node, left in zip(inner[::-1].tolist(), tree.left[inner[::-1]].tolist(), strict=True):
        cover[node] = cover[left] + cover[left + 1]
        share = cover[left] / cover[node] if cover[node] > 0 else 0.5
        for own in value:
            own[node] = share * own[left] + (1 - share) * own[left + 1]
    values = np.transpose(value) @ outputs[tree.output : tree.output + len(value)] + 0.0
    gain = np.where(tree.left >= 0, np.nan_to_num(tree.gain, posinf=0, neginf=0).clip(0, 1e150), 0)
    splits = Splits.of((node, splitter.split(tree, node)) for node in inner.tolist())
    parents = (-1, *inner.repeat(2).tolist())
    return Tree(parents, tuple(cover), tuple(values.ravel().tolist()), splits, tuple(gain.tolist()))


class _Splitter:
    """Turns a split of a feature into the split of its column that sends every value the same way."""

    def __init__(self, body: Trees, features: Sequence[Feature]) -> None:
        self.reads, self.features = body.reads, features
        self.terms: dict[Term, int] = {}
        self._cuts: dict[int, Mapping[float, float]] = {}
        self._blanks: dict[int, float] = {}
        self._nonzero: dict[int, Term] = {}
        used = np.concatenate([tree.feature[tree.left >= 0] for tree in body.trees])
        thresholds = np.concatenate([tree.threshold[tree.left >= 0] for tree in body.trees])
        order = np.argsort(used)
        found, starts = np.unique(used[order], return_index=True)
        cells = 0
        for at, own in zip(found.tolist(), np.split(thresholds[order], starts[1:]), strict=False):
            if isinstance(feature := features[at], Lookup):
                cells += len(own) * len(feature.numbers)
            else:
                own = np.unique(own)
                self._cuts[at] = dict(zip(own.tolist(), self._cuts_of(feature, own).tolist(), strict=True))
                self._blanks[at] = float(self._rounded(feature(np.array([np.nan])))[0])
        within_limit(cells, "splits times categories")

    def split(self, tree: ForeignTree, node: int) -> Split:
        at, threshold = int(tree.feature[node]), float(tree.threshold[node])
        feature, zero = self.features[at], tree.zero_missing is not None and bool(tree.zero_missing[node])
        if isinstance(feature, Lookup):
            missing, *sides, other = (~self._goes_left(tree, node, feature.values, zero)).tolist()
            listed = tuple(key for key, side in zip(feature.numbers, sides, strict=True) if side != other)
            term = self._term(Term("category", (feature.column,)))
            return Split(term, (1 - other,) * len(listed), (), listed, int(missing), int(other))
        cut, blank = self._cuts[at][threshold], self._blanks[at]
        default = int(not tree.missing_left[node])
        missing = default if blank != blank or (zero and blank == 0) else int(blank > threshold)
        if zero and not feature.slope:  # a missing indicator, which is 0 wherever there is a value
            present = default if feature.at(0) == 0 else int(cut < 0)
            return Split(self._term(Term("number", (feature.column,))), (present,), missing=missing)
        if zero and at not in self._nonzero:
            self._nonzero[at] = _nonzero_term(feature)
        term = self._term(self._nonzero[at] if zero else Term("number", (feature.column,)))
        missing = default if zero else missing
        if abs(cut) == np.inf:
            return Split(term, (int(cut < 0),), missing=missing)
        return Split(term, (0, 1), (cut,), missing=missing)

    def _term(self, term: Term) -> int:
        return self.terms.setdefault(term, len(self.terms))

    def _rounded(self, x: Floats) -> Floats:
        if self.reads == "float32":
            return x.astype(np.float32).astype(np.float64)
        return np.where(abs(x) <= _NEAR_ZERO, 0.0, x) if self.reads == "lightgbm" else x

    def _goes_left(self, tree: ForeignTree, node: int, values: Floats, zero: bool) -> Flags:
        x = self._rounded(values)
        left = np.isin(np.trunc(x), tree.listed[node]) if node in tree.listed else x <= tree.threshold[node]
        return np.where(np.isnan(x) | (zero & (x == 0)), tree.missing_left[node], left)

    def _cuts_of(self, feature: Numeric, thresholds: Floats) -> Floats:
        return _last_within(lambda x: self._rounded(feature(x)), thresholds)


def _nonzero_term(feature: Numeric) -> Term:
    """The column, missing wherever the feature is 0."""
    fills = [operand for operation, operand in feature.steps if operation == "fill"]
    if fills and feature.steps[0][0] != "fill":
        raise inexact(
            "a model that takes 0 for missing, with an imputer after a scaler,",
            "LightGBM does so with zero_as_missing, and XGBoost with a sparse matrix. Impute first.",
        )
    low, high = _last_within(feature, np.array([np.nextafter(-_NEAR_ZERO, -1), _NEAR_ZERO])).tolist()
    return Term("nonzero", (feature.column,), zero=(low, high), fill=float(fills[0]) if fills else None)


def _last_within(rising: Callable[[Floats], Floats], limits: Floats) -> Floats:
    """For each limit, the greatest double at which a function is no higher: infinite if all are, or none.

    The function never falls, so bisection over the doubles finds it, however it rounds.
    """

    def double(rank: Ints) -> Floats:
        return np.copysign(abs(rank).view(np.float64), rank)

    low, high = (np.full(len(limits), end) for end in (-_LARGEST - 1, _LARGEST + 1))
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        within = rising(double(middle)) <= limits
        low, high = np.where(within, middle, low), np.where(within, high, middle)
    return np.where(low == _LARGEST, np.inf, double(low))
