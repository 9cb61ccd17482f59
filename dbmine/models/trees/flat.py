"""A large tree as arrays of numbers, which a kernel walks in `predict`. It goes where the CASE would.

DuckDB takes seconds to bind and run a CASE of thousands of nodes, however few the rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from dbmine.arrays import Flags, Floats, Ints, Lists
from dbmine.columns.features import decimal_places, per_number
from dbmine.columns.types import NUMBERS, Column, Value, family
from dbmine.engines.jit import kernel
from dbmine.models.plans import literals, nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan
from dbmine.models.trees.scoring import MISSING_PLACE, category_place
from dbmine.models.trees.tree import UNDECIDED, Tree

KERNEL_CASES = 5_000
"""With fewer branches than this in its SQL, a tree is scored in the time that a kernel takes to load."""
_MOST_TICKS = 10**15
"""Below it, doubles keep decimals apart and in order. So they do microseconds, up to four times as many."""


class Branches(NamedTuple):
    """`Splits` with numbers for keys: a cut, or a category's place. Within a split, they rise."""

    first_split: Ints
    """Shape (n_nodes + 1,), as is `first_child`. A node's entries end where the next one's start."""
    first_child: Ints
    children: Ints
    cell: Ints
    """Shape (n_splits,), as are the next two: which of a row's cells it reads."""
    categorical: Flags
    missing: Ints
    first_key: Ints
    """Shape (n_splits + 1,)."""
    keys: Floats
    branches: Ints


@dataclass(frozen=True)
class FlatTree:
    spell: ExpressionBuilder
    arrays: Branches
    cells: list[Node]
    """A number for each column that splits, or NULL where it is missing."""

    @classmethod
    def of(
        cls, spell: ExpressionBuilder, columns: Sequence[Column], tree: Tree, cases: int
    ) -> FlatTree | None:
        """None if no kernel can run, if SQL has few `cases`, or if doubles could not tell a cut's sides."""
        if cases < KERNEL_CASES or not (tree.splits.node and spell.has_kernels):
            return None
        splits = tree.splits
        used, cell = np.unique(splits.feature, return_inverse=True)
        n_keys, categorical = np.array(splits.n_keys), np.array(splits.categorical)
        owner, stored = np.arange(len(cell)).repeat(n_keys), np.array(splits.keys, object)
        keys, cell_of_key, cells = np.zeros(len(owner)), cell[owner], []
        for at, column in enumerate(columns[each] for each in used):
            own = np.flatnonzero(cell_of_key == at)
            if not (read := _as_numbers(spell, column, [*dict.fromkeys(stored[own])])):
                return None
            cells.append(read[0])
            keys[own] = [read[1][key] for key in stored[own]]
        order, branches = np.lexsort([keys, owner]), np.array(splits.branches)
        listed = np.arange(len(owner)) + owner  # each split has one more branch than keys
        branches[listed] = branches[listed[order]]
        children = Lists.of_pairs(np.array(tree.parent[1:]), np.arange(1, len(tree)), len(tree))
        arrays = Branches(
            np.searchsorted(splits.node, np.arange(len(tree) + 1)),
            children.offsets,
            children.values,
            cell,
            categorical,
            np.array(splits.missing),
            np.append(0, n_keys.cumsum()),
            keys[order],
            branches,
        )
        return cls(spell, arrays, cells)

    def at_leaf(self, plan: Plan, tree: Tree, figures: Floats) -> list[Node]:
        """Stage the figures of each row's leaf, from those of shape (n_nodes, n_figures)."""
        defaults = np.array(tree.default or [0] * len(tree))
        return self.staged(plan, _at_leaves, figures.shape[1], defaults, figures)

    def staged(self, plan: Plan, loop: Callable[..., Floats], width: int, *more: Any) -> list[Node]:
        """The `width` numbers that `loop(arrays, *more, rows)` gives each row."""
        key = sha256(b"".join(array.tobytes() for array in (*self.arrays, *more))).hexdigest()
        found = self.spell.by_kernel(key, partial(loop, self.arrays, *more), self.cells)
        return plan.stage_list("kernel", found, width)


def whole(number: Node) -> Node:
    """An INTEGER that a kernel gave as a DOUBLE."""
    return nodes.spelled("CAST({0} AS INTEGER)", number)


def _as_numbers(
    spell: ExpressionBuilder, column: Column, keys: list[Value]
) -> tuple[Node, dict[Value, float]] | None:
    """A row's number, and that of each key, if those compare just as the values do.

    To place a value among the cuts in SQL, as SHAP does, would take a CASE for each different cut.
    """
    if column.categorical:
        place = nodes.spelled(f"nullif({{0}}, {MISSING_PLACE})", category_place(spell, column, keys))
        return place, {key: float(at) for at, key in enumerate(keys, 1)}
    found = Column(column.name, spell.type_of(column), False)
    if column.family == "float" and found.family in NUMBERS and all(isinstance(x, float) for x in keys):
        return spell.number(column), {key: float(key) for key in keys}
    if column.family in NUMBERS and (found.family in ("integer", "decimal") or found.type == "DOUBLE"):
        unit = 10 ** (1 + max(decimal_places(column), decimal_places(found)))  # a cut may lie halfway
        near = all(abs(float(key)) * unit < _MOST_TICKS for key in keys)
        return (spell.number(column), {key: float(key) for key in keys}) if near else None
    if column.family in ("date", "timestamp") and family(found.type) == column.family:
        return _as_moments(spell, column, keys) if "_NS" not in column.type + found.type else None
    return None


def _as_moments(
    spell: ExpressionBuilder, column: Column, keys: list[Value]
) -> tuple[Node, dict[Value, float]] | None:
    ticks = {key: literals.ticks(key, column.type) for key in keys}
    micros = 86_400 * 10**6 if column.family == "date" else 1
    if any(abs(tick) * micros >= 4 * _MOST_TICKS for tick in ticks.values()):
        return None
    return spell.number(column), {key: tick / per_number(column) for key, tick in ticks.items()}


@kernel
def branch_at(tree: Any, split: int, row: Any) -> int:
    """The branch to which a split sends a row, or `UNDECIDED`."""
    x, start, stop = row[tree.cell[split]], tree.first_key[split], tree.first_key[split + 1]
    if math.isnan(x):
        return tree.missing[split]  # type: ignore[no-any-return]
    at = start + np.searchsorted(tree.keys[start:stop], x)
    if tree.categorical[split] and at < stop and tree.keys[at] != x:
        at = stop
    return tree.branches[at + split]  # type: ignore[no-any-return]


@kernel
def _at_leaves(tree: Any, defaults: Ints, figures: Floats, rows: Floats) -> Floats:
    found = np.empty((len(rows), figures.shape[1]))
    for at, row in enumerate(rows):
        node = 0
        while tree.first_split[node] < tree.first_split[node + 1]:
            branch = UNDECIDED
            for split in range(tree.first_split[node], tree.first_split[node + 1]):
                if branch == UNDECIDED:
                    branch = branch_at(tree, split, row)
            node = tree.children[tree.first_child[node] + (defaults[node] if branch == UNDECIDED else branch)]
        for figure in range(figures.shape[1]):
            found[at, figure] = figures[node, figure]
    return found
