"""An ensemble's scoring plan: each term once, then a sum of CASEs, then the link."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from sqlglot import exp

from dbmine.algorithms.ensembles.terms import PAIRS, operand, threshold
from dbmine.algorithms.ensembles.traversal import Traversal, beats_cases
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.columns.targets import Target
from dbmine.columns.types import Column, Value
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan, classify_by_logs, classify_by_weights
from dbmine.models.trees.conditions import Condition
from dbmine.models.trees.scoring import (
    MISSING_PLACE,
    OTHER_PLACE,
    Test,
    category_place,
    leaf_case,
    leaf_number,
)
from dbmine.models.trees.tree import Tree

KERNEL_NODES = 1_000
"""Below this many nodes, CASEs are quick, and loading a kernel would not pay."""
_MOST_MARGIN = 280.0


def ensemble_plan(
    spell: ExpressionBuilder, ensemble: TreeSum, inputs: Sequence[Column], target: Target
) -> Plan:
    plan = Plan()
    terms = stage_terms(plan, spell, ensemble, inputs)
    return linked(plan, spell, ensemble, inputs, target, leaf_sums(plan, spell, ensemble, terms))


def leaf_sums(plan: Plan, spell: ExpressionBuilder, ensemble: TreeSum, terms: Sequence[Node]) -> list[Node]:
    """Each output's sum of leaves, from the staged terms."""
    if terms and sum(map(len, ensemble.trees)) >= KERNEL_NODES:
        if spell.has_kernels and (sums := _by_kernel(plan, spell, ensemble, terms)):
            return sums
        # In a scalar macro, each test of a CASE reads its term from a struct, at many times the cost.
        walks = spell.macro == "scalar" or (spell.macro == "table" and beats_cases(ensemble))
        if walks and (traversal := Traversal.of(ensemble)):
            return traversal.sums(plan, terms)
    return _by_cases(plan, spell, ensemble, terms)


def offset(spell: ExpressionBuilder, column: Column) -> Node:
    return nodes.coalesce(operand(spell.number(column)), nodes.double(0))


def log_linked(spell: ExpressionBuilder, margin: Node) -> Node:
    return spell.exp(spell.least([margin, nodes.double(_MOST_MARGIN)]))


def linked(
    plan: Plan,
    spell: ExpressionBuilder,
    ensemble: TreeSum,
    inputs: Sequence[Column],
    target: Target,
    sums: Sequence[Node],
) -> Plan:
    """Finish a plan from each output's sum of leaves."""
    offsets = [] if ensemble.offset is None else [offset(spell, inputs[ensemble.offset])]
    margins = [
        nodes.total([nodes.double(base), nodes.times(nodes.double(ensemble.unit), total), *offsets])
        for base, total in zip(ensemble.base, sums, strict=True)
    ]
    if ensemble.link == "identity":
        plan.outputs["prediction"] = margins[0]
    elif ensemble.link == "log":
        plan.outputs["prediction"] = log_linked(spell, margins[0])
    elif ensemble.link == "sqrt":
        (root,) = plan.stage("root", margins)
        plan.outputs["prediction"] = nodes.times(root, exp.Abs(this=root))
    else:
        if target.positive is not None:
            other = nodes.double(0) if ensemble.link == "logit" else nodes.minus(nodes.double(1), margins[0])
            margins.insert(1 - target.positive, other)
        (classify_by_weights if ensemble.link == "probability" else classify_by_logs)(
            plan, spell, target, margins
        )
    return plan


def stage_terms(
    plan: Plan, spell: ExpressionBuilder, ensemble: TreeSum, inputs: Sequence[Column]
) -> list[Node]:
    """What stands for each term: a number or NULL, or a category's place among those listed."""
    terms = ensemble.terms
    numeric = sorted({at for term in terms for at in term.columns if not inputs[at].categorical})
    tabled = [at for at, term in enumerate(terms) if inputs[term.columns[0]].categorical]
    read = [spell.number(inputs[at]) for at in numeric]
    listed: dict[int, dict[Value, None]] = defaultdict(dict)
    for at in tabled:
        listed[terms[at].columns[0]] |= dict.fromkeys(terms[at].categories or ensemble.keys[at])
    read += [category_place(spell, inputs[column], [*categories]) for column, categories in listed.items()]
    numbers = dict(zip([*numeric, *listed], plan.stage("x", read) if read else [], strict=True))
    found = {at: numbers[term.columns[0]] for at, term in enumerate(terms) if term.kind == "number"}
    for at, term in enumerate(terms):
        if term.kind == "number":
            spell.will_cut(
                column := inputs[term.columns[0]], (threshold(column, key) for key in ensemble.keys[at])
            )
    alone = [
        at
        for at in tabled
        if terms[at].kind == "category" and [*listed[terms[at].columns[0]]] == ensemble.keys[at]
    ]
    found |= {at: numbers[terms[at].columns[0]] for at in alone}
    paired = sorted({at for term in terms if term.kind in PAIRS for at in term.columns})
    if paired:
        numbers |= dict(zip(paired, plan.stage("safe", [operand(numbers[at]) for at in paired]), strict=True))

    def derived(at: int) -> Node:
        term, column = terms[at], terms[at].columns[0]
        if column not in listed:
            return term.derived(inputs, [numbers[each] for each in term.columns])
        missing, *levels, other = term.levels or (
            MISSING_PLACE,
            *range(1, len(ensemble.keys[at]) + 1),
            OTHER_PLACE,
        )
        known = dict(zip(term.categories or ensemble.keys[at], levels, strict=True))
        by_place = [missing, other, *(known.get(category, other) for category in listed[column])]
        return spell.lookup(nodes.total([numbers[column], nodes.integer(1)]), by_place, "INTEGER")

    if rest := [at for at in range(len(terms)) if at not in found]:
        found |= dict(zip(rest, plan.stage("x", [*map(derived, rest)]), strict=True))
    return [found[at] for at in range(len(terms))]


def term_tests(spell: ExpressionBuilder, ensemble: TreeSum, terms: Sequence[Node]) -> Test:
    """Each condition of a split, on the staged terms."""
    places = [{key: place for place, key in enumerate(keys, 1)} for keys in ensemble.keys]

    @cache
    def test(feature: int, condition: Condition) -> Node:
        x = terms[feature]
        if ensemble.terms[feature].kind == "category":
            listed = [places[feature][key] for key in condition.among or ()] if condition.values else []
            if condition.outside is not None:
                outside = set(condition.outside)
                listed = [
                    OTHER_PLACE,
                    *(place for key, place in places[feature].items() if key not in outside),
                ]
            keys = [nodes.integer(place) for place in sorted([*listed, *[MISSING_PLACE] * condition.missing])]
            return spell.is_in(x, keys, one_of_many=True)
        missing = exp.Is(this=x, expression=exp.Null())
        ends = ((exp.GT, condition.above), (exp.LTE, condition.up_to))
        tests = [
            operator(this=x, expression=_number(float(cut))) for operator, cut in ends if cut is not None
        ]
        present = [nodes.all_of(tests or [exp.Not(this=missing)])] if condition.values else []
        return nodes.any_of([*present, *[missing] * condition.missing])

    return test


def _by_cases(plan: Plan, spell: ExpressionBuilder, ensemble: TreeSum, terms: Sequence[Node]) -> list[Node]:
    """Each output's sum of leaves. With several outputs, a tree's leaf is found once and then looked up."""
    test, trees = term_tests(spell, ensemble, terms), ensemble.trees
    fits_integers = sum(max(map(abs, tree.value)) for tree in trees) < 2**31
    number = cache(_number if fits_integers else nodes.double)

    def value_case(tree: Tree) -> Node:
        return nodes.on_one_line(leaf_case(spell, tree, test, lambda leaf: number(tree.value[leaf])))

    def looked_up(leaf: Node, tree: Tree, output: int) -> Node:
        values = tree.value[output :: tree.n_outputs]
        ifs = [
            exp.If(this=number(at), true=number(values[node]))
            for at, node in enumerate(tree.leaves)
            if values[node]
        ]
        return nodes.on_one_line(exp.Case(this=leaf, ifs=ifs, default=number(0))) if ifs else number(0)

    if len(ensemble.base) == 1:
        return plan.stage("sum", [nodes.total([*map(value_case, trees)])])
    leaves = [
        *zip(plan.stage("leaf", [leaf_number(spell, tree, test) for tree in trees]), trees, strict=True)
    ]
    return plan.stage(
        "sum", [nodes.total([looked_up(*own, k) for own in leaves]) for k in range(len(ensemble.base))]
    )


def _by_kernel(
    plan: Plan, spell: ExpressionBuilder, ensemble: TreeSum, terms: Sequence[Node]
) -> list[Node] | None:
    from dbmine.algorithms.ensembles.predictor import Predictor

    if not (predictor := Predictor.of(ensemble)):
        return None
    return plan.stage_list("sums", spell.by_kernel(predictor.key, predictor.sums, terms), len(ensemble.base))


def _number(value: float) -> Node:
    return nodes.integer(int(value)) if value == int(value) and abs(value) < 2**31 else nodes.double(value)
