"""Grow and prune one C4.5 tree."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from dbmine.algorithms.trees.growing.forest import Forest
from dbmine.algorithms.trees.methods.c45 import pruning
from dbmine.algorithms.trees.methods.c45.nodes import LinkedNode, SplitCondition, linked
from dbmine.algorithms.trees.methods.c45.raising import Raising
from dbmine.backends.partition import EncodedRows


def pruned(
    data: EncodedRows, grown: Forest, pessimist: pruning.Pessimist | None, raising: bool
) -> LinkedNode:
    pruning.collapse(root := linked(grown))
    if pessimist and not raising:
        pruning.replace_subtrees(root, pessimist)
    _lower_thresholds(data, root)
    if pessimist and raising and root.children:
        Raising(pessimist).prune(data.roots([None]), {0: root})
    return root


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
