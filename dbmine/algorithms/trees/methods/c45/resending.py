"""Send rows down subtrees that grew from only some of them. The nodes that they reach become copies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from dbmine.algorithms.trees.methods.c45.nodes import LinkedNode, splits_of
from dbmine.backends.partition import RowPartition
from dbmine.backends.splits import UNDECIDED
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import Histogram

Nodes: TypeAlias = dict[int, LinkedNode]
"""By their rising numbers in a partition."""


class _Visit(NamedTuple):
    """Further rows at a node, on their way down the subtree of the node where they started."""

    node: LinkedNode
    rows: int
    start: int


Held = TypeVar("Held", LinkedNode, _Visit)


def refill(rows: RowPartition, nodes: Nodes) -> None:
    """Count each subtree afresh from all the rows of its node."""
    while True:
        for at, leaves, lacking in _branches(rows.outcomes(splits_of(nodes))):
            _rebranch(nodes[at], leaves, lacking)
        if not (parents := {at: node for at, node in nodes.items() if has_subtree(node)}):
            return
        rows, nodes = selected(*descend(rows, parents), refill)


def top_up(rows: RowPartition, nodes: Nodes, largest: Mapping[int, int], raised: Nodes) -> set[int]:
    """Add to each raised branch only the rows of its siblings, and give the nodes for which that was enough.

    It is not where they meet missing values, since they change the shares in which other rows were sent on.
    """
    if not (whole := {at: nodes[at] for at in raised if not _shares_rows(nodes[at])}):
        return set()
    splits, sound = splits_of(whole), set(whole)
    is_largest = splits.branch == splits.routes.spread(np.array([largest[at] for at in whole]))
    in_two = replace(
        splits,
        branch=is_largest.astype(np.int64),
        n_branches=np.full(len(splits), 2),
        default=splits.default * 0,
    )
    visits = {
        2 * place: _Visit(raised[at], node.rows - node.children[largest[at]].rows, at)
        for place, (at, node) in enumerate(whole.items())
    }
    with rows.fork() as own:
        _add(own.split(in_two), visits, sound)
    return sound


def descend(rows: RowPartition, parents: Nodes) -> tuple[RowPartition, Nodes]:
    """The rows a level further down, and the children that split."""
    splits, children = splits_of(parents), [child for node in parents.values() for child in node.children]
    # A leaf has no more use for its share of the rows.
    splits.share[splits.branch != UNDECIDED] *= [bool(child.children) for child in children]
    return rows.split(splits), {at: child for at, child in enumerate(children) if child.children}


def selected(
    rows: RowPartition, nodes: dict[int, Held], finish: Callable[[RowPartition, dict[int, Held]], object]
) -> tuple[RowPartition, dict[int, Held]]:
    """`RowPartition.select`, for nodes that are in a mapping."""

    def renumbered(some: Ints, part: RowPartition) -> tuple[RowPartition, dict[int, Held]]:
        return part, dict(enumerate(nodes[at] for at in some.tolist()))

    sizes = np.array([node.rows for node in nodes.values()])
    return renumbered(*rows.select(np.array([*nodes]), sizes, lambda *batch: finish(*renumbered(*batch))))


def has_subtree(node: LinkedNode) -> bool:
    return any(child.children for child in node.children)


def _shares_rows(node: LinkedNode) -> bool:
    return bool(node.condition and node.condition.lacking)


def _add(rows: RowPartition, visits: dict[int, _Visit], sound: set[int]) -> None:
    """Starts whose rows meet missing values are taken from `sound`."""
    while True:
        sound.difference_update(visit.start for visit in visits.values() if _shares_rows(visit.node))
        if not (visits := {at: visit for at, visit in visits.items() if visit.start in sound}):
            return
        batch = selected(rows, visits, lambda part, some: _add(*_add_to_children(part, some, sound), sound))
        rows, visits = _add_to_children(*batch, sound)


def _add_to_children(
    rows: RowPartition, visits: Mapping[int, _Visit], sound: set[int]
) -> tuple[RowPartition, dict[int, _Visit]]:
    outcomes = rows.outcomes(splits_of({at: visit.node for at, visit in visits.items()}))
    lacking = outcomes.missing[outcomes.segments.starts]
    sound -= {visits[at].start for at in outcomes.group[lacking].tolist()}
    onward, parents = {}, {}
    for at, further, _ in _branches(outcomes.of_segments(~lacking)):
        node, _, start = visits[at]
        had = _children(node)
        leaves = had | {key: had[key] + more if key in had else more for key, more in further.items()}
        _rebranch(node, dict(sorted(leaves.items())), False)
        for outcome, child in _children(node).items():
            if child.children and outcome in further:
                onward[child], parents[at] = _Visit(child, further[outcome].rows, start), node
    rows, children = descend(rows, parents) if parents else (rows, {})
    return rows, {at: onward[child] for at, child in children.items() if child in onward}


def _branches(outcomes: Histogram) -> Iterator[tuple[int, Nodes, bool]]:
    """Each node's rows by outcome, as leaves with their share of the missing, and whether any was missing."""
    cells, lacking = outcomes.where(~outcomes.missing), outcomes.missing[outcomes.segments.starts]
    segments, stats = cells.segments, cells.stats
    if lacking.any():
        missing = outcomes.stats.take(outcomes.segments.starts).each(
            lambda array: segments.spread(array * lacking)
        )
        share = stats.weight / segments.spread(segments.total(stats.weight))
        stats += replace(missing, weight=missing.weight * share, sums=missing.sums * share)
    leaves = map(LinkedNode, stats.rows.tolist(), stats.weight.tolist(), stats.sums.T.tolist())
    pairs = list(zip(cells.value.tolist(), leaves, strict=True))
    spans = (cells.group, segments.starts, segments.lasts + 1, lacking)
    for at, start, stop, lacks in zip(*(span.tolist() for span in spans), strict=True):
        yield at, dict(pairs[start:stop]), lacks


def _rebranch(node: LinkedNode, leaves: Nodes, lacking: bool) -> None:
    """Give a node new children with these counts. A category that had no rows here before gets a leaf."""
    old, before = node.condition, _children(node)
    assert old
    node.condition = old._replace(keys=tuple(leaves) if old.categorical else old.keys, lacking=lacking)
    node.children = [
        LinkedNode(leaf.rows, leaf.weight, leaf.classes, like.condition, like.children)
        for outcome, leaf in leaves.items()
        for like in [before.get(outcome, leaf)]
    ]


def _children(node: LinkedNode) -> Nodes:
    """By outcome."""
    assert node.condition
    return dict(
        zip(node.condition.keys if node.condition.categorical else (1, 2), node.children, strict=True)
    )
