"""A tree whose splits, on paper, have a branch even for the values that do not reach them."""

from dataclasses import dataclass
from typing import Any

from dbmine.algorithms.trees.models.tree import TreeModel


@dataclass(frozen=True)
class Bushy(TreeModel):
    empty_leaves: int = 0
    """Those branches. They are no nodes, but count in `leaves` and `size`, as they do in Weka."""

    def facts(self) -> dict[str, Any]:
        tree, empty = self.tree, self.empty_leaves
        sizes = {"leaves": tree.n_leaves + empty, "size": len(tree) + empty, "empty_leaves": empty}
        return super().facts() | sizes
