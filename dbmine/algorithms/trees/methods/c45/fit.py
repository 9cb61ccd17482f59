"""Grow and prune one C4.5 tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from dbmine.algorithms.trees.growing.grower import grow
from dbmine.algorithms.trees.methods.c45.nodes import LinkedNode, SplitCondition, linked
from dbmine.algorithms.trees.methods.c45.pruning import Pessimist, without_weak_subtrees
from dbmine.algorithms.trees.methods.c45.raising import Raising
from dbmine.algorithms.trees.methods.c45.rule import C45Rule
from dbmine.backends.memory.heap import return_freed_memory
from dbmine.backends.partition import EncodedRows
from dbmine.columns.counting.counts import Numbers


def fit(
    data: EncodedRows,
    rule: C45Rule,
    pessimist: Pessimist | None,
    raising: bool,
    on_level: Callable[[], object],
) -> tuple[LinkedNode, Numbers]:
    """The root, and the candidates of the tree as it was grown."""
    tree = without_weak_subtrees(grow(data, [None], rule, on_level, narrow=True), pessimist, raising)
    root, candidates, n_nodes = linked(tree), tree.candidates, len(tree)
    del tree
    return_freed_memory(n_nodes)
    if pessimist and raising and root.children:
        Raising(pessimist).prune(data.roots([None]), {0: root})
    _lower_thresholds(data, root)
    return root, candidates


def _lower_thresholds(data: EncodedRows, root: LinkedNode) -> None:
    """Move each cut down from its midpoint to a value that the table holds, which rules can then quote."""
    cuts: dict[int, dict[LinkedNode, SplitCondition]] = defaultdict(dict)
    for node in root.walk():
        if node.condition and not node.condition.categorical:
            cuts[node.condition.feature][node] = node.condition
    floors = data.floors({at: np.array([cut.keys[0] for cut in some.values()]) for at, some in cuts.items()})
    for feature, some in cuts.items():
        for (node, cut), key in zip(some.items(), floors[feature].tolist(), strict=True):
            node.condition = cut._replace(keys=(key,))
