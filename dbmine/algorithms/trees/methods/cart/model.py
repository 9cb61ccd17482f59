"""A trained CART."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from dbmine.algorithms.trees.methods.cart.pruning import Subtree
from dbmine.algorithms.trees.models.tree import TreeModel
from dbmine.engines.tables import Rows
from dbmine.errors import plural
from dbmine.models.trees.conditions import branch


@dataclass(frozen=True)
class Cart(TreeModel):
    """A tree with the sequence of subtrees from which it was chosen."""

    subtrees: tuple[Subtree, ...] = ()
    cp: float = 0.0
    """The least price for a split at which this subtree is the best."""
    pruned_by: str = "none"

    def describe(self) -> str:
        if self.pruned_by == "none" or len(self.subtrees) < 2:
            return super().describe()
        grown = plural(self.subtrees[-1].splits + 1, "leaf", "leaves")
        return f"{super().describe()}\nKept {len(self.tree.leaves):,} of {grown}, judged by {self.pruned_by}."

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "cp": self.cp, "pruned_by": self.pruned_by}

    def tables(self) -> dict[str, Callable[[], Rows]]:
        own = {"pruning": partial(_pruning, self), "surrogates": partial(_surrogates, self)}
        return {**super().tables(), **own}


def _surrogates(tree: TreeModel) -> Rows:
    lines = [
        (position + 1, rank, tree.about.inputs[split.feature].name)
        + tuple(tree.wording(split.feature, branch(split, child)) for child in (0, 1))
        + (split.agreement, split.adjusted_agreement)
        for position, node in enumerate(tree.nodes)
        for rank, split in enumerate(node.splits[1:], 1)
    ]
    place = {"node": "INTEGER", "rank": "INTEGER", "column_name": "VARCHAR"}
    sides = {"left_if": "VARCHAR", "right_if": "VARCHAR"}
    return Rows({**place, **sides, "agreement": "DOUBLE", "adjusted_agreement": "DOUBLE"}, lines)


def _pruning(tree: Cart) -> Rows:
    kept = len(tree.tree.leaves) - 1
    lines = [
        (t.cp, t.splits, t.splits + 1, t.risk, t.validation_risk, t.validation_se, t.splits == kept)
        for t in tree.subtrees
    ]
    size = {"cp": "DOUBLE", "splits": "INTEGER", "leaves": "INTEGER"}
    risks = {"relative_risk": "DOUBLE", "validation_risk": "DOUBLE", "validation_se": "DOUBLE"}
    return Rows({**size, **risks, "chosen": "BOOLEAN"}, lines)
