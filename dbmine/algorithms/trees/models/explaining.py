"""The contributions of a single tree, or of C4.5's trees that vote."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial

import numpy as np
from sqlglot import exp

from dbmine.algorithms.trees.methods.c45.blending import Below, Blend
from dbmine.algorithms.trees.models.stored import StoredTree
from dbmine.columns.decisions import Floats
from dbmine.columns.types import TEMPORAL, Column, Value
from dbmine.models.explanations.contributions import (
    Contributions,
    ExplainedOutput,
    Method,
    as_probability,
    of_margins,
)
from dbmine.models.explanations.explainer import Explainer, require_kernels
from dbmine.models.explanations.paths import TreeCredits, path_sums
from dbmine.models.explanations.trees import ValuedTrees
from dbmine.models.fitted import About
from dbmine.models.plans import literals, nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan
from dbmine.models.trees.scoring import category_place, column_tests
from dbmine.models.trees.tree import Splits, Tree


def contributions(plan: Plan, spell: ExpressionBuilder, model: StoredTree, method: Method) -> Contributions:
    """Of a tree that sends each row to one leaf. A leaf's probability is calibrated already."""
    target, inputs = model.target, model.about.inputs
    values = np.array([node.probabilities or (float(node.prediction),) for node in model.nodes])
    valued = ValuedTrees([model.tree], of_margins(target, values), range(len(inputs)))
    output = ExplainedOutput.of(plan, spell, target)
    if method == "shap":
        found = _shap(plan, spell, valued, inputs, output)
    else:
        found = path_sums(plan, spell, valued, valued.means, column_tests(spell, inputs), output)
    by_column = _by_column(valued, inputs, found)
    return Contributions(plan, output.constant(valued.baselines), by_column, model.target.classifies)


def blended_contributions(
    plan: Plan,
    spell: ExpressionBuilder,
    about: About,
    votes: Sequence[tuple[StoredTree, float]],
    method: Method,
) -> Contributions:
    """Of C4.5's trees, each with its share of the vote. A missing value moves no mean, and so gets 0."""
    target, inputs = about.target, about.inputs
    assert target
    trees, values = [], []
    for model, vote in votes:
        tree, stops = _with_stops(model.tree)
        shares = np.array([node.classes for node in model.nodes]) / np.array(model.tree.cover)[:, None]
        trees.append(tree)
        values += [vote * shares, vote * shares[stops]]
    valued = ValuedTrees(trees, of_margins(target, np.concatenate(values)), range(len(inputs)), blends=True)
    output = ExplainedOutput.of(plan, spell, target)
    if method == "shap":
        found = _shap(plan, spell, valued, inputs, output)
    else:
        terms: list[list[Node]] = [[] for _ in inputs]
        for (model, _), start in zip(votes, valued.starts.tolist(), strict=False):
            span = slice(start, start + len(model.tree))
            blend = _BlendedPaths(spell, inputs, model.nodes)
            own = [*TreeCredits(model.tree, valued.player[span].tolist(), valued.means[span])]
            combines = [partial(blend.credit, output, within, credit) for _, within, credit in own]
            for (player, *_), term in zip(own, blend.at_root(plan, combines), strict=True):
                terms[player].append(nodes.case([(spell.missing(inputs[player]), nodes.double(0))], term))
        found = [*map(nodes.total, terms)]
    return as_probability(plan, target, output, valued.baselines, _by_column(valued, inputs, found))


class _BlendedPaths(Blend):
    def credit(
        self,
        output: ExplainedOutput,
        within: set[int],
        credit: Floats,
        position: int,
        below: Below,
    ) -> Node:
        """A player's credit where the row ends, or its mean over the places that the row is shared among."""

        def constant(values: Floats) -> Node:
            return output.constant(values) if values.any() else nodes.double(0)

        if position not in within:
            return nodes.double(0)
        fork, none = self._forks[position], np.zeros_like(credit[position])
        ends = [branch for branch in fork.branches if branch.position not in within]
        blended = sum((branch.share * credit[branch.position] for branch in ends), none)
        arms = [*((branch.test, credit[branch.position]) for branch in ends), (fork.missing, blended)]
        arms += [] if fork.unmet is None else [(fork.unmet, credit[position])]
        whens = [(test, constant(values)) for test, values in arms if values.any()]
        further = [
            nodes.case([(reached, nodes.times(share, below(branch.position)))], nodes.double(0))
            for branch, reached, share in fork.subtrees
            if branch.position in within
        ]
        return nodes.total([*[nodes.case(whens, nodes.double(0))] * bool(whens), *further])


def _with_stops(tree: Tree) -> tuple[Tree, list[int]]:
    """With a leaf of no weight for the categories that a node never met. Gives those nodes too."""
    splits = [(node, own[0]) for node, own in enumerate(tree.splits_at) if own]
    stops = [node for node, split in splits if split.categories]
    stopping = [
        (node, s._replace(other=len(tree.children[node])) if s.categories else s) for node, s in splits
    ]
    cover = (*tree.cover, *[0.0] * len(stops))
    return Tree((*tree.parent, *stops), cover, (), Splits.of(stopping)), stops


def _by_column(valued: ValuedTrees, inputs: Sequence[Column], found: Sequence[Node]) -> dict[str, Node]:
    return {inputs[at].name: found[at] for at in np.unique(valued.player).tolist() if at >= 0}


def _shap(
    plan: Plan,
    spell: ExpressionBuilder,
    valued: ValuedTrees,
    inputs: Sequence[Column],
    output: ExplainedOutput,
) -> list[Node]:
    """The engine places each value among the keys of its column: only it compares every type exactly."""
    keys: list[dict[Value, None]] = [{} for _ in inputs]
    read = set()
    for split in (split for tree in valued.trees for own in tree.splits_at for split in own):
        keys[split.feature].update(dict.fromkeys(split.categories or split.thresholds))
        read.add(split.feature)
    if not read:
        return []
    require_kernels(spell)
    ordered = [
        [*own] if c.categorical else sorted(own, key=_order(c)) for c, own in zip(inputs, keys, strict=True)
    ]
    features = [
        _place(spell, inputs[at], own) if at in read else nodes.integer(0) for at, own in enumerate(ordered)
    ]
    places = [{key: at for at, key in enumerate(own, 1)} for own in ordered]
    return Explainer(valued, places).staged(plan, spell, features, output)


def _order(column: Column) -> Callable[[Value], tuple[int | Decimal, str]]:
    """Times that agree to the microsecond are told apart by their text."""
    if column.family in TEMPORAL:
        return lambda cut: (literals.ticks(cut, column.type), str(cut))
    return lambda cut: (Decimal(cut), "")


def _place(spell: ExpressionBuilder, column: Column, keys: Sequence[Value]) -> Node:
    """Counted from 1: a category's place, or that of the first threshold that a value does not exceed."""
    if column.categorical:
        return category_place(spell, column, keys)

    def within(first: int, last: int) -> Node:
        if first == last:
            return nodes.integer(first + 1)
        middle = (first + last) // 2
        return nodes.case(
            [(spell.at_most(column, keys[middle]), within(first, middle))], within(middle + 1, last)
        )

    return nodes.case([(spell.missing(column), exp.Null())], within(0, len(keys)))
