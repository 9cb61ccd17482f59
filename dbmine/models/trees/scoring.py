"""A tree as one CASE expression."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

from sqlglot import exp

from dbmine.columns.types import Column, Value
from dbmine.models.plans import nodes as sql
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node as Expression
from dbmine.models.plans.plan import Plan
from dbmine.models.trees.conditions import Condition, Path, branch, branches
from dbmine.models.trees.tree import Split, Tree

_MANY_SPLITS = 6
OTHER_PLACE, MISSING_PLACE = 0, -1
"""Beside the places of the listed categories, which count from 1."""

Test: TypeAlias = Callable[[int, Condition], Expression]
"""Gives an expression that is true exactly where a feature meets a condition."""


@dataclass(slots=True)
class _Case:
    """A subtree. Its WHENs, each with the conditions that must all hold, are listed last first."""

    whens: list[tuple[list[Expression], Expression]]
    otherwise: Expression
    depth: int = 0

    def expression(self) -> Expression:
        return sql.case([(sql.all_of(tests), value) for tests, value in reversed(self.whens)], self.otherwise)

    def precede(self, test: Expression, inner: _Case, most_depth: int) -> None:
        """Put a branch before the others: nested while that is allowed, and else spelt out WHEN by WHEN."""
        if inner.depth < most_depth:
            self.whens.append(([test], inner.expression()))
        else:
            self.whens += [([test, *tests], value) for tests, value in [([], inner.otherwise), *inner.whens]]
        self.depth = max(self.depth, min(inner.depth + 1, most_depth))


@dataclass(frozen=True, eq=False)
class CategoryBits:
    """A row's category as a bit of a number, found once: DuckDB is slow to test many lists of text."""

    staged: Expression
    bits: dict[Value, int]

    def test(self, spell: ExpressionBuilder, column: Column, condition: Condition) -> Expression:
        """For a condition that lists all the categories that meet it."""
        mask = sql.integer(sum(self.bits[value] for value in condition.among or ()))
        listed = sql.compare(exp.GT, exp.BitwiseAnd(this=self.staged, expression=mask), sql.integer(0))
        return sql.any_of([listed, *([spell.missing(column)] if condition.missing else [])])


def stage_categories(
    plan: Plan, spell: ExpressionBuilder, columns: Sequence[Column], trees: Iterable[Tree]
) -> dict[int, CategoryBits]:
    """For the columns that split often enough to repay it, and whose categories fit in a BIGINT."""
    splits: dict[int, list[tuple[Value, ...]]] = defaultdict(list)
    for split in (own[0] for tree in trees for own in tree.splits_at if len(own) == 1):
        splits[split.feature] += [split.categories] if split.categories else []
    found = {}
    for column, lists in splits.items():
        values = dict.fromkeys(value for listed in lists for value in listed)
        if spell.dialect == "duckdb" and len(lists) >= _MANY_SPLITS and len(values) < 63:
            bit = sql.spelled("(CAST(1 AS BIGINT) << {0})", spell.place(columns[column], list(values)))
            (staged,) = plan.stage("category", [bit])
            found[column] = CategoryBits(staged, {value: 1 << at for at, value in enumerate(values, 1)})
    return found


def category_place(spell: ExpressionBuilder, column: Column, listed: Sequence[Value]) -> Expression:
    """A category is looked up once, however many splits or terms read it."""
    places = {category: sql.integer(place) for place, category in enumerate(listed, 1)}
    known = spell.mapping(column, places, sql.integer(OTHER_PLACE))
    return sql.case([(spell.missing(column), sql.integer(MISSING_PLACE))], known)


def column_tests(
    spell: ExpressionBuilder, columns: Sequence[Column], staged: Mapping[int, CategoryBits] | None = None
) -> Test:
    """Tests that read each feature from its column, or from what `stage_categories` made of it."""

    @cache  # bushy trees and ensembles ask a few questions again and again
    def test(feature: int, condition: Condition) -> Expression:
        bits = staged.get(feature) if staged and condition.among and condition.outside is None else None
        if bits and bits.bits.keys() >= set(condition.among or ()):
            return bits.test(spell, columns[feature], condition)
        return satisfies(spell, columns[feature], condition)

    return test


def leaf_case(
    spell: ExpressionBuilder,
    tree: Tree,
    test: Test,
    result: Callable[[int], Expression],
    within: Iterable[int] | None = None,
) -> Expression:
    """The `result` for the leaf that a row reaches, or for the first node that is not `within` some."""
    inner = set(tree.splits.node if within is None else within)
    ends = [child for node in inner for child in tree.children[node] if child not in inner]
    cases = {node: _Case([], result(node)) for node in ends or [0]}
    in_turn = cache(_in_turn)
    for node in sorted(inner, reverse=True):
        children = tree.children[node]
        splits, rest = tree.splits_at[node], _rest(tree, node)
        cases[node] = cases.pop(children[rest])
        for at, condition in reversed([*enumerate(in_turn(splits[0], len(children), rest))]):
            if at != rest:
                asked = _goes_to(test, splits, at) if splits[1:] else test(splits[0].feature, condition)
                cases[node].precede(asked, cases.pop(children[at]), spell.max_case_depth)
    return cases[0].expression()


def leaf_number(spell: ExpressionBuilder, tree: Tree, test: Test) -> Expression:
    """The place of a row's leaf among the tree's `leaves`, on one line."""
    places = {leaf: at for at, leaf in enumerate(tree.leaves)}
    return sql.on_one_line(leaf_case(spell, tree, test, lambda leaf: sql.integer(places[leaf])))


def reaches(tree: Tree, test: Test, node: int) -> Expression:
    """True for exactly the rows of a node's parent that go to the node."""
    parent = tree.parent[node]
    splits, siblings = tree.splits_at[parent], tree.children[parent]
    if (own := siblings.index(node)) != _rest(tree, parent):
        return _goes_to(test, splits, own)
    others = [_goes_to(test, splits, other) for other in range(len(siblings)) if other != own]
    return exp.Not(this=sql.coalesce(sql.any_of(others), exp.false()))


def _goes_to(test: Test, splits: Sequence[Split], child: int) -> Expression:
    """True if a split sends a row to a child, or leaves it to a surrogate that does."""
    split, *surrogates = splits
    own = test(split.feature, branch(split, child))
    if not surrogates:
        return own
    undecided = Condition(values=split.categories is not None, outside=split.categories)
    return sql.any_of([own, sql.all_of([test(split.feature, undecided), _goes_to(test, surrogates, child)])])


def satisfies(spell: ExpressionBuilder, column: Column, condition: Condition) -> Expression:
    """True exactly for the values that belong."""
    if not condition.values:
        return spell.missing(column) if condition.missing else sql.any_of([])
    if condition.outside:
        tests = [spell.present(column), exp.Not(this=sql.grouped(spell.among(column, condition.outside)))]
    elif condition.among is not None and condition.outside is None:
        tests = [spell.among(column, condition.among)]
    else:
        ends = ((spell.above, condition.above), (spell.at_most, condition.up_to))
        tests = [test(column, cut) for test, cut in ends if cut is not None] or [spell.present(column)]
    return sql.any_of([sql.all_of(tests), *([spell.missing(column)] if condition.missing else [])])


def satisfies_all(spell: ExpressionBuilder, columns: Sequence[Column], path: Path) -> list[Expression]:
    return [satisfies(spell, columns[column], condition) for column, condition in path.items()]


def _in_turn(split: Split, n_branches: int, rest: int) -> list[Condition]:
    """Each child's condition. An interval needs no lower end once all those below it have been tried."""
    conditions = branches(split, n_branches)
    if split.categories is None and split.branches == tuple(range(len(split.branches))):
        conditions[1:rest] = [replace(condition, above=None) for condition in conditions[1:rest]]
    return conditions


def _rest(tree: Tree, node: int) -> int:
    """The child that is simplest to leave to ELSE: the one that takes whatever is not listed."""
    split = tree.splits_at[node][0]
    unlisted = split.missing if split.categories is None else split.other
    return tree.default_at(node) if unlisted is None else unlisted
