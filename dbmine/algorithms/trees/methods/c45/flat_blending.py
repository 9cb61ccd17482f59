"""What `Blend` writes in SQL, as kernels for a large tree.

They add in the SQL's order, so that a row whose classes tie gets the same prediction from both.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dbmine.algorithms.trees.methods.c45.blending import UNREACHED, heaviest_leaves, lightness
from dbmine.arrays import Flags, Floats, Ints
from dbmine.engines.jit import kernel
from dbmine.models.plans.nodes import CHAIN, Node
from dbmine.models.plans.plan import Plan
from dbmine.models.trees.flat import FlatTree, branch_at
from dbmine.models.trees.tree import UNDECIDED, Tree


def probabilities(plan: Plan, flat: FlatTree, tree: Tree) -> list[Node]:
    """Stage each class's."""
    cover, classes, inner = np.array(tree.cover), np.reshape(tree.value, (len(tree), -1)), tree.splits.node
    own, share, arrays = classes / cover[:, None], cover / cover[np.array(tree.parent)], flat.arrays
    is_leaf = np.diff(arrays.first_child) == 0
    parts = (share[:, None] * own * is_leaf[:, None])[arrays.children].T.tolist()
    blended, ends = np.zeros_like(own), arrays.first_child.tolist()
    blended[[*inner]] = [[math.fsum(each[ends[at] : ends[at + 1]]) for each in parts] for at in inner]
    settled = is_leaf[:, None] | (classes == 0) | (classes == cover[:, None])
    return flat.staged(plan, _probabilities, tree.n_outputs, own, settled, share, blended)


def heaviest(plan: Plan, flat: FlatTree, tree: Tree) -> Node:
    """Stage the number of the heaviest leaf that a row reaches."""
    steps = [
        lightness(weight / tree.cover[up], len(tree))
        for weight, up in zip(tree.cover, tree.parent, strict=True)
    ]
    unreached = UNREACHED - UNREACHED % len(tree) + np.array(heaviest_leaves(tree.children, tree.cover))
    return flat.staged(plan, _heaviest, 1, np.array(steps), unreached)[0]


@kernel
def _probabilities(
    tree: Any, own: Floats, settled: Flags, share: Floats, blended: Floats, rows: Floats
) -> Floats:
    """`blended` is what a node's own leaves give a row that goes down every branch."""
    found = np.empty((len(rows), own.shape[1]))
    forks, terms = np.empty((len(own), 3), np.int64), np.empty(2 * len(own))
    for at, row in enumerate(rows):
        for k in range(own.shape[1]):
            found[at, k] = _probability(
                tree, own[:, k], settled[:, k], share, blended[:, k], row, forks, terms
            )
    return found


@kernel
def _probability(
    tree: Any,
    own: Floats,
    settled: Flags,
    share: Floats,
    blended: Floats,
    row: Floats,
    forks: Ints,
    terms: Floats,
) -> float:
    """Of one class. `forks` is a stack of the nodes that share the row out, and `terms` one of what they add.

    Each fork has its node, the place of the child in hand, and where its terms start.
    """
    node, depth, n_terms = 0, 0, 0
    while True:
        split = tree.first_split[node]
        branch = UNDECIDED if settled[node] else branch_at(tree, split, row)
        if branch != UNDECIDED:
            node = tree.children[tree.first_child[node] + branch]
            continue
        if not settled[node] and math.isnan(row[tree.cell[split]]):
            forks[depth, 0], forks[depth, 1], forks[depth, 2] = node, tree.first_child[node] - 1, n_terms
            depth, terms[n_terms] = depth + 1, blended[node]
            n_terms += blended[node] > 0 or tree.categorical[split]  # or the SQL has no such term
        elif depth:
            terms[n_terms], n_terms = share[tree.children[forks[depth - 1, 1]]] * own[node], n_terms + 1
        else:
            return float(own[node])
        while True:
            child = _next_subtree(tree, own, forks[depth - 1, 0], forks[depth - 1, 1])
            if child >= 0:
                break
            depth, start = depth - 1, forks[depth - 1, 2]
            total = _total(terms[start:n_terms])
            if not depth:
                return total
            terms[start], n_terms = share[tree.children[forks[depth - 1, 1]]] * total, start + 1
        forks[depth - 1, 1], node = child, tree.children[child]


@kernel
def _next_subtree(tree: Any, own: Floats, node: int, after: int) -> int:
    """The place among `children` of the node's next child that splits and has the class, or -1."""
    for at in range(after + 1, tree.first_child[node + 1]):
        child = tree.children[at]
        if tree.first_child[child] < tree.first_child[child + 1] and own[child]:
            return at
    return -1


@kernel
def _total(terms: Floats) -> float:
    """As `nodes.total` adds them: by halves, down to short chains. It overwrites them."""
    parts = [(0, len(terms))]
    for start, stop in parts:
        if stop - start > CHAIN:
            parts.extend([(start, (start + stop) // 2), ((start + stop) // 2, stop)])
    for start, stop in parts[::-1]:
        if stop - start > CHAIN:
            terms[start] += terms[(start + stop) // 2]
        else:
            for at in range(start + 1, stop):
                terms[start] += terms[at]
    return float(terms[0]) if len(terms) else 0.0


@kernel
def _heaviest(tree: Any, steps: Ints, unreached: Ints, rows: Floats) -> Floats:
    found, waiting = np.empty((len(rows), 1)), np.empty((len(steps), 2), np.int64)
    for at, row in enumerate(rows):
        waiting[0, 0], waiting[0, 1], n_waiting, least = 0, 0, 1, 2**62
        while n_waiting:
            n_waiting -= 1
            node, light = waiting[n_waiting]
            split, first, stop = tree.first_split[node], tree.first_child[node], tree.first_child[node + 1]
            if first == stop:
                least = min(least, light + node)
                continue
            shared = math.isnan(row[tree.cell[split]])
            if not shared:
                least, branch = min(least, light + unreached[node]), branch_at(tree, split, row)
                first, stop = first + branch, first + branch + (branch != UNDECIDED)
            for place in range(first, stop):
                child = tree.children[place]
                waiting[n_waiting, 0], waiting[n_waiting, 1] = child, light + shared * steps[child]
                n_waiting += 1
        found[at, 0] = least % len(steps) + 1
    return found
