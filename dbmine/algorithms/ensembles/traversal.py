"""A sum of trees as arrays, which one short DuckDB expression walks from each root to a leaf.

DuckDB takes a tenth of a millisecond to parse and bind each CASE, whenever a macro is stored or called, and
visits nearly all of them for each batch of rows. Arrays are bound at once, and a row visits only its paths.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.arrays import ranges
from dbmine.backends.gradients import Flags, FloatArray, IntArray
from dbmine.models.plans import nodes
from dbmine.models.plans.literals import packed
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

_SPLITS_PER_STEP = 8
"""Over 100,000 rows, a step along each path costs as much as binding and running this many CASEs."""
_MOST_BITS_PER_SPLIT = 1024
"""With more categories than this, the lists of a CASE are the shorter."""
_BEFORE_LISTED = 2
"""A category's place counts from -1: the missing one, any other, and then those that are listed."""

_LET = "list_transform([{value}], lambda {name}: {body})[1]"
_VALUE = "_dm_x[_dm_trees['slot'][_dm_at]]"
_CHILD = "_dm_trees['child'][2 * _dm_at - 1 + {}]"
_BY_CUT = _CHILD.format(f"CAST({_VALUE} > _dm_trees['cut'][_dm_at] AS INTEGER)")
_BY_BIT = _CHILD.format(f"get_bit(_dm_trees['bits'], CAST({_VALUE} + _dm_trees['cut'][_dm_at] AS INTEGER))")


def beats_cases(ensemble: TreeSum) -> bool:
    """Whether the trees are so deep that walking them is the quicker way to score a table."""
    return sum(len(tree.splits.node) - _SPLITS_PER_STEP * max(tree.depths) for tree in ensemble.trees) > 0


@dataclass(frozen=True)
class Traversal:
    """Splits are numbered from 1, the categorical ones first, and leaves from -1 downwards."""

    paths: list[list[int]]
    """For each tree, its root and then a 0 for each step of its longest path."""
    slot: IntArray
    """Shape (n_splits,). Each term has two, from 1: with the least value for NULL, and with the greatest."""
    cut: FloatArray
    """Shape (n_splits,). A threshold, or what to add to a category's place to find its bit."""
    child: IntArray
    """Shape (n_splits, 2). The second is for a value above the cut, or a bit that is set."""
    bits: Flags
    n_categorical: int
    value: FloatArray
    """Shape (n_leaves, n_outputs)."""

    @classmethod
    def of(cls, ensemble: TreeSum) -> Traversal | None:
        """None if the splits are of very many categories, as imported ones may be."""
        splits = _Splits(ensemble)
        categorical, last = splits.categorical, splits.branches[splits.first + splits.n_keys]
        widths = np.array([len(keys) + _BEFORE_LISTED for keys in ensemble.keys], np.int64)
        widths = widths[splits.feature] * categorical
        if widths.sum() > _MOST_BITS_PER_SPLIT * len(widths):
            return None
        starts, owner = np.cumsum(widths) - widths, np.arange(len(widths)).repeat(splits.n_keys)
        listed, sides = categorical[owner], splits.branches[ranges(splits.first, splits.n_keys)]
        bits = last.repeat(widths).astype(np.bool_)
        bits[starts[categorical]] = splits.missing[categorical]
        bits[(starts[owner] + _BEFORE_LISTED - 1)[listed] + splits.keys[listed].astype(int)] = sides[listed]

        # DuckDB's NaN is above every number, and nothing is above it.
        below = np.where(categorical, 0, splits.branches[splits.first])
        cut = np.where(splits.missing == below, np.nan, np.inf)
        parting = ~listed & (last != below)[owner]
        cut[owner[parting]] = splits.keys[parting]
        cut[categorical] = starts[categorical] + 1
        slot = 2 * splits.feature + 1 + (splits.missing != below)

        order = np.argsort(~categorical, kind="stable")
        number = np.zeros(splits.roots[-1], np.int64)
        number[splits.node[order]] = np.arange(1, len(order) + 1)
        leaves = np.flatnonzero(number == 0)
        number[leaves] = -np.arange(1, len(leaves) + 1)
        child = number[np.where(below[:, None], splits.children[:, ::-1], splits.children)]
        roots = zip(number[splits.roots[:-1]].tolist(), ensemble.trees, strict=True)
        value = np.concatenate([tree.value for tree in ensemble.trees]).reshape(len(number), -1)
        paths = [[root, *[0] * max(tree.depths)] for root, tree in roots]
        return cls(paths, slot[order], cut[order], child[order], bits, int(categorical.sum()), value[leaves])

    def sums(self, plan: Plan, terms: Sequence[Node]) -> list[Node]:
        """Stage each output's sum of leaves."""
        n_outputs = self.value.shape[1]
        step = f"CASE WHEN _dm_at < 0 THEN _dm_at WHEN _dm_at > {self.n_categorical} THEN {_BY_CUT}"
        walk = f"list_reduce(_dm_path, lambda _dm_at, _dm_step: {step} ELSE {_BY_BIT} END)"
        leaves = f"list_transform(_dm_trees['paths'], lambda _dm_path: -{n_outputs} * {walk})"
        own = "list_transform(_dm_leaves, lambda _dm_leaf: _dm_trees['value'][_dm_leaf + _dm_output])"
        body = f"list_transform(range({1 - n_outputs}, 1), lambda _dm_output: list_sum({own}))"
        slots = ", ".join(
            f"coalesce(CAST({{{at}}} AS DOUBLE), '{end}')"
            for at in range(1, len(terms) + 1)
            for end in ("-inf", "nan")
        )
        for name, value in (("_dm_leaves", leaves), ("_dm_trees", "{0}"), ("_dm_x", f"[{slots}]")):
            body = _LET.format(name=name, value=value, body=body)
        sums = nodes.spelled(body, nodes.verbatim(self._constants()), *terms)
        return plan.stage_list("sums", sums, n_outputs)

    def _constants(self) -> str:
        whole = np.abs(self.value).max() < 2**31 and not (self.value % 1).any()
        value = self.value.astype(np.int64) if whole else self.value
        bits = np.packbits(np.append(self.bits, False)).tobytes().hex()
        fields = {
            "paths": packed(self.paths, "INTEGER[]"),
            "slot": packed(self.slot.tolist(), "INTEGER"),
            "cut": packed(self.cut.tolist(), "DOUBLE"),
            "child": packed(self.child.ravel().tolist(), "INTEGER"),
            "bits": f"CAST(from_hex('{bits}') AS BIT)",
            "value": packed(value.ravel().tolist(), "DOUBLE"),
        }
        return f"struct_pack({', '.join(f'{name} := {text}' for name, text in fields.items())})"


class _Splits:
    """The `Splits` of all the trees, end to end."""

    def __init__(self, ensemble: TreeSum) -> None:
        each = [tree.splits for tree in ensemble.trees]
        self.node, self.feature, self.n_keys, self.missing, self.branches, categorical = (
            np.fromiter(chain.from_iterable(getattr(own, field) for own in each), np.int64)
            for field in ("node", "feature", "n_keys", "missing", "branches", "categorical")
        )
        self.categorical = categorical.astype(np.bool_)
        self.roots = np.cumsum([0, *map(len, ensemble.trees)])
        """And then the number of nodes."""
        shift = self.roots[:-1].repeat([len(own.node) for own in each])
        self.node += shift
        below = [np.argsort(tree.parent, kind="stable")[1:] for tree in ensemble.trees]
        self.children = np.concatenate(below).reshape(-1, 2) + shift[:, None]
        self.first = np.cumsum(self.n_keys + 1) - self.n_keys - 1
        """Where each split's `branches` start."""
        places = [
            {key: place for place, key in enumerate(keys, 1)} if term.kind == "category" else None
            for term, keys in zip(ensemble.terms, ensemble.keys, strict=True)
        ]
        owners = (places[feature] for feature in self.feature.repeat(self.n_keys).tolist())
        keys = zip(owners, chain.from_iterable(own.keys for own in each), strict=True)
        self.keys = np.array([own[key] if own else key for own, key in keys], np.float64)
        """Thresholds, and the places of categories."""
