"""A decision tree as flat arrays, in the columns' own values. The arrays are also its stored form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, repeat
from operator import le, lt
from typing import Any, NamedTuple

import numpy as np

from dbmine.columns.types import Column, Value

UNDECIDED = -1
"""In place of a branch: the node's next surrogate decides, or else its default branch."""


class Split(NamedTuple):
    """One entry of `Splits`: how a feature sends rows to a node's branches. None is `UNDECIDED`."""

    feature: int
    branches: tuple[int, ...]
    """The branch of each interval, or of each of `categories`."""
    thresholds: tuple[Value, ...] = ()
    """The greatest value of each interval but the last."""
    categories: tuple[Value, ...] | None = None
    missing: int | None = None
    other: int | None = None
    """The branch of any category that is not listed."""
    met_missing: bool = False
    agreement: float = 1.0
    adjusted_agreement: float = 1.0


@dataclass(frozen=True)
class Splits:
    """A tree's splits in the order of their nodes: each node's own, and then its surrogates.

    Arrays have shape (n_splits,), but for `keys` and `branches`, which hold a run for each split.
    """

    node: tuple[int, ...] = ()
    feature: tuple[int, ...] = ()
    categorical: tuple[bool, ...] = ()
    n_keys: tuple[int, ...] = ()
    missing: tuple[int, ...] = ()
    """The branch of NULL and NaN."""
    keys: tuple[Value, ...] = ()
    """Runs of `n_keys` rising thresholds, or categories."""
    branches: tuple[int, ...] = ()
    """Runs of `n_keys + 1`: for values up to each threshold or equal to each category, then for the rest."""
    met_missing: tuple[bool, ...] = ()
    """Whether `missing` was learned from rows that lack the value. If empty, none was."""
    agreement: tuple[float, ...] = ()
    adjusted_agreement: tuple[float, ...] = ()
    """The share of rows sent the way of the node's own split, and the same beyond the majority's share.

    Both are empty in a tree without surrogates.
    """

    @classmethod
    def of(cls, splits: Iterable[tuple[int, Split]]) -> Splits:
        """From pairs of a node and a split. A node's own split must come before its surrogates."""
        pairs = sorted(splits, key=lambda pair: pair[0])
        nodes, each = tuple(node for node, _ in pairs), [split for _, split in pairs]
        keys = [split.thresholds if split.categories is None else split.categories for split in each]
        branches = [s.branches if s.categories is None else (*s.branches, _stored(s.other)) for s in each]
        rated = each if len(set(nodes)) < len(nodes) else []
        return cls(
            nodes,
            tuple(split.feature for split in each),
            tuple(split.categories is not None for split in each),
            tuple(map(len, keys)),
            tuple(_stored(split.missing) for split in each),
            tuple(chain.from_iterable(keys)),
            tuple(chain.from_iterable(branches)),
            tuple(split.met_missing for split in each) if any(split.met_missing for split in each) else (),
            tuple(split.agreement for split in rated),
            tuple(split.adjusted_agreement for split in rated),
        )

    def records(self) -> list[Split]:
        found = []
        ones, starts = repeat(1.0), accumulate(self.n_keys, initial=0)
        notes: tuple[Iterable[Any], ...] = (
            self.met_missing or repeat(False),
            self.agreement or ones,
            self.adjusted_agreement or ones,
        )
        for at, (start, size, *noted) in enumerate(zip(starts, self.n_keys, *notes, strict=False)):
            keys, branches = (
                self.keys[start : start + size],
                self.branches[start + at : start + at + size + 1],
            )
            feature, missing = self.feature[at], _read(self.missing[at])
            if self.categorical[at]:
                found.append(Split(feature, branches[:-1], (), keys, missing, _read(branches[-1]), *noted))
            else:
                found.append(Split(feature, branches, keys, None, missing, None, *noted))
        return found


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and a node comes after its parent. Its children, in order, are its branches.

    Arrays have shape (n_nodes,), but for `value`. Those with a default may be left empty.
    """

    parent: tuple[int, ...]
    """-1 for the root."""
    cover: tuple[float, ...]
    """The weight of the training rows that reach the node."""
    value: tuple[float, ...]
    """Shape (n_nodes, n_outputs), flattened. The model says what it is: a mean, scores or class weights."""
    splits: Splits
    gain: tuple[float, ...] = ()
    rows: tuple[int, ...] = ()
    default: tuple[int, ...] = ()
    """The branch of the rows that no split decides. If empty, the first."""

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def n_outputs(self) -> int:
        return len(self.value) // len(self)

    def value_at(self, node: int) -> tuple[float, ...]:
        return self.value[node * self.n_outputs : (node + 1) * self.n_outputs]

    def default_at(self, node: int) -> int:
        return self.default[node] if self.default else 0

    @cached_property
    def children(self) -> list[tuple[int, ...]]:
        found: list[list[int]] = [[] for _ in self.parent]
        for node, parent in enumerate(self.parent[1:], 1):
            found[parent].append(node)
        return [*map(tuple, found)]

    @cached_property
    def splits_at(self) -> list[tuple[Split, ...]]:
        """For each node, its split and then its surrogates."""
        found: list[tuple[Split, ...]] = [()] * len(self)
        for node, split in zip(self.splits.node, self.splits.records(), strict=True):
            found[node] += (split,)
        return found

    @cached_property
    def leaves(self) -> list[int]:
        inner = set(self.parent)
        return [node for node in range(len(self)) if node not in inner]

    @cached_property
    def n_leaves(self) -> int:
        return len(self) - int(np.count_nonzero(np.bincount(np.array(self.parent) + 1)[1:]))

    @cached_property
    def depths(self) -> list[int]:
        depths = [0]
        for parent in self.parent[1:]:
            depths.append(depths[parent] + 1)
        return depths

    def check(self, columns: Sequence[Column]) -> None:
        """Raise a ValueError unless the arrays, which may come from a file, are a tree over the columns."""
        kinds = {(at, column.categorical) for at, column in enumerate(columns)}
        if not kinds.issuperset(self._checked_features):
            raise ValueError("the splits do not match the columns")

    @cached_property
    def _checked_features(self) -> set[tuple[int, bool]]:
        """Those that split, and whether by category. A model is copied often, and its tree checked once."""
        size, splits = len(self), self.splits
        parents, n_splits = self.parent[1:], len(splits.node)
        if (
            self.parent[:1] != (-1,)
            or min(parents, default=0) < 0
            or not all(map(lt, parents, range(1, size)))
        ):
            raise ValueError("the nodes do not make a tree")
        lengths: list[tuple[int, list[Sized], list[Sized]]] = [
            (size, [self.cover], [self.gain, self.rows, self.default]),
            (size * max(self.n_outputs, 1), [self.value], []),
            (n_splits, [splits.feature, splits.categorical, splits.n_keys, splits.missing], []),
            (n_splits, [], [splits.met_missing, splits.agreement, splits.adjusted_agreement]),
            (sum(splits.n_keys), [splits.keys], []),
            (len(splits.keys) + n_splits, [splits.branches], []),
        ]
        for length, needed, optional in lengths:
            if any(len(array) != length for array in [*needed, *filter(None, optional)]):
                raise ValueError("the tree's arrays differ in length")
        if set(splits.node) != set(parents) or not all(map(le, splits.node, splits.node[1:])):
            raise ValueError("the splits are not those of the nodes that have children")
        if min(splits.n_keys, default=0) < 0 or not self._branches_exist():
            raise ValueError("a split leads to a branch that its node lacks")
        return set(zip(splits.feature, splits.categorical, strict=True))

    def _branches_exist(self) -> bool:
        splits = self.splits
        n_branches = np.bincount(np.array(self.parent) + 1, minlength=len(self) + 1)[1:]
        limit, runs = n_branches[np.array(splits.node, np.int64)], np.array(splits.n_keys, np.int64) + 1
        least = np.zeros(len(splits.branches), np.int64)
        least[np.cumsum(runs)[np.array(splits.categorical, np.bool_)] - 1] = UNDECIDED
        ranges = [
            (least, np.array(splits.branches), limit.repeat(runs)),
            (UNDECIDED, np.array(splits.missing), limit),
            (0, np.array(self.default or [0]), n_branches.clip(1)),
        ]
        return all(((low <= branch) & (branch < stop)).all() for low, branch, stop in ranges)


def _stored(branch: int | None) -> int:
    return UNDECIDED if branch is None else branch


def _read(branch: int) -> int | None:
    return None if branch == UNDECIDED else branch
