"""The plans of many models as one, which gives each row the answer of its own model.

Like stages share a column, so the plan is no wider than one member's. A few members are written out, under a
CASE. With many, and a dialect that has arrays, the text is about that of one member and the rest is numbers:
sums are merged term by term, lists are joined end to end, and trees are walked a level at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from sqlglot import exp

from dbmine.models.groups.choices import Choice
from dbmine.models.groups.shapes import Own, column, counts
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder, bisection_depth
from dbmine.models.plans.elements import element
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

_PAIR = "_dm_pair"
_MANY = 32
"""Fewer members, or shapes, read better written out."""
_MOST_LEVELS = 30


class Merger:
    def __init__(self, plan: Plan, spell: ExpressionBuilder, member: Node, count: int) -> None:
        """`member` is a row's model, counted from 0. It is staged in `plan`, which is to hold the result."""
        self._plan, self._spell, self._member, self._count = plan, spell, member, count
        self._tabulates = count >= _MANY and spell.syntax.element is not None
        self._by_member: dict[tuple[int, ...], Node] = {tuple(range(count)): member}
        self._first_stage: dict[str, Node] = {}
        self._steps: dict[int, dict[str, Node]] = defaultdict(dict)
        """Stages that the one being merged needs before it."""

    def planned(self, makers: Iterable[Callable[[], Plan]]) -> list[Plan]:
        """Make each member's plan, with room for the CASE that will choose among them."""
        spell, plans, pairing = self._spell, [], None
        spell.outer_cases = bisection_depth(self._count)
        for make in makers:
            spell.pairing = None
            plans.append(plan := make())
            if spell.pairing:
                pairing, plan.outputs[_PAIR] = spell.pairing, _as_number(spell.pairing.chosen)
        spell.outer_cases, spell.pairing = 0, pairing
        if pairing:  # for a model that needs no points, the first will do
            first = nodes.compare(exp.EQ, nodes.verbatim(pairing.columns[0]), nodes.integer(0))
            for plan in plans:
                plan.outputs.setdefault(_PAIR, _as_number(first))
        return plans

    def merge(self, plans: Sequence[Plan], kinds: Sequence[Hashable]) -> None:
        """All have the same outputs. Only models of one kind share their stages."""
        stages: dict[int, dict[str, dict[int, Own]]] = defaultdict(lambda: defaultdict(dict))
        shared: dict[Hashable, str] = {}
        outputs: dict[str, dict[int, Own]] = defaultdict(dict)
        for member, (plan, kind) in enumerate(zip(plans, kinds, strict=True)):
            names: dict[str, str] = {}
            for at, stage in enumerate(plan.stages):
                for name, node in stage.items():
                    new = f"_dm_g{len(shared)}_{name.split('_')[2]}"
                    names[name] = shared.setdefault((kind, name, counts(node)), new)
                    stages[at][names[name]][member] = Own(node, names)
            for output, node in plan.outputs.items():
                outputs[output][member] = Own(node, names)
        self._plan.stages.append(self._first_stage)
        for at in sorted(stages):
            self._plan.stages.append(self._stage(stages[at]))
        self._plan.outputs |= self._stage(outputs)
        if pairing := self._spell.pairing:
            chosen = nodes.compare(exp.EQ, self._plan.outputs.pop(_PAIR), nodes.integer(1))
            self._spell.pairing = replace(pairing, chosen=chosen)

    def _stage(self, values: Mapping[str, Mapping[int, Own]]) -> dict[str, Node]:
        merged = {name: self._merged(own, exp.Null()) for name, own in values.items()}
        self._plan.stages += [self._steps.pop(at) for at in sorted(self._steps)]
        return merged

    def _merged(self, own: Mapping[int, Own], otherwise: Node) -> Node:
        """`otherwise` is for the members that have no expression."""
        if (
            self._tabulates
            and len(lists := {m: x for m, x in own.items() if "lookup" in x.node.meta}) >= _MANY
        ):
            if len(lists) == self._count:
                return self._joined(lists)
            listed = self._for_member([int(member in lists) for member in range(self._count)])
            rest = self._merged({member: x for member, x in own.items() if member not in lists}, otherwise)
            return nodes.case([(nodes.compare(exp.EQ, listed, nodes.integer(1)), self._joined(lists))], rest)
        each = [own.get(member) or Own(otherwise, {}) for member in range(self._count)]
        choice = self._choice(each)
        if self._tabulates and len(choice.runs) >= _MANY:
            if all(_is_linear(x.node) for x in own.values()):
                return self._by_terms(own)
            if sum(_branches(x.node) for x in each) >= _MANY:
                return self._by_levels(each)
        return choice.by(self._for_member(choice.places) if choice.needs_place else self._member)

    def _choice(self, each: Sequence[Own]) -> Choice:
        return Choice(self._spell.syntax, each, self._tabulates)

    def _for_member(self, numbers: Sequence[int]) -> Node:
        """A row's own, from a number for each member."""
        if (key := tuple(numbers)) not in self._by_member:
            self._by_member[key] = column(name := f"_dm_choice_{len(self._by_member)}")
            self._first_stage[name] = element(self._spell.syntax, self._member, tuple(map(str, numbers)))
        return self._by_member[key]

    def _step(self, level: int, value: Node) -> Node:
        name = f"_dm_step_{len(self._plan.stages)}_{level}_{len(self._steps[level])}"
        self._steps[level][name] = value
        return column(name)

    def _joined(self, own: Mapping[int, Own]) -> Node:
        """Each member looks a value up in a list of its own, all of one type."""
        found = {member: x.node.meta["lookup"] for member, x in own.items()}
        lengths = [len(found[member].values) if member in found else 0 for member in range(self._count)]
        start = self._for_member([*accumulate(lengths[:-1], initial=0)])
        choice = self._choice(
            [Own(found[m].position, own[m].names) if m in own else _ZERO for m in range(self._count)]
        )
        position = nodes.total([start, choice.by(self._for_member(choice.places))])
        values, type = [x for each in found.values() for x in each.values], next(iter(found.values())).type
        if type == "DOUBLE":
            return element(self._spell.syntax, position, tuple(nodes.double(x).name for x in values))
        codes = {value: str(code) for code, value in enumerate(dict.fromkeys(values))}
        code = self._step(0, element(self._spell.syntax, position, tuple(codes[x] for x in values)))
        return self._spell.lookup(code, [*codes], type)

    def _by_terms(self, own: Mapping[int, Own]) -> Node:
        """Sums whose terms differ, as one group lacks a category. Terms that read the same go together."""
        terms: dict[Hashable, dict[int, Own]] = defaultdict(dict)
        for member, x in own.items():
            uses: Counter[Hashable] = Counter()
            for term in _terms(x.node):
                read = term.find(exp.Var, exp.Column)
                uses[key := read and x.names.get(read.name, read.name)] += 1
                terms[key, uses[key]][member] = Own(term, x.names)
        zero = nodes.double(0)
        choices = [
            self._choice([x.get(m) or Own(zero, {}) for m in range(self._count)]) for x in terms.values()
        ]
        return nodes.total([choice.by(self._for_member(choice.places)) for choice in choices])

    def _by_levels(self, roots: Sequence[Own]) -> Node:
        """A row's place is a node of the level that it has reached or, counted down from -1, its leaf."""
        levels, leaves = [list(roots)], list[Own]()
        while len(levels) <= _MOST_LEVELS and sum(_branches(x.node) for x in levels[-1]) >= _MANY // 4:
            levels.append(
                [Own(side, x.names) for x in levels[-1] if _branches(x.node) for side in _sides(x.node)]
            )
        for level in levels:
            leaves += [x for x in level if level is levels[-1] or not _branches(x.node)]
        answers, choices, below = self._choice(leaves), [], list[int]()
        ends = [~place for place in answers.places]
        for level in reversed(levels):
            children, asks = (
                iter(map(nodes.integer, below)),
                [bool(below) and _branches(x.node) for x in level],
            )
            questions = [
                Own(nodes.case([(x.node.args["ifs"][0].this, next(children))], next(children)), x.names)
                for x, asking in zip(level, asks, strict=True)
                if asking
            ]
            choices.append(choice := self._choice(questions))
            inner = [*choice.places]
            below = [(inner if asking else ends).pop() for asking in reversed(asks)][::-1]
        place = self._for_member(below)
        for depth, choice in enumerate(reversed(choices[1:])):
            arrived = nodes.compare(exp.LT, place, nodes.integer(0))
            place = self._step(depth, nodes.case([(arrived, place)], choice.by(place)))
        return answers.by(self._step(len(choices), nodes.minus(nodes.integer(-1), place)))


_ZERO = Own(nodes.integer(0), {})


def _as_number(condition: Node) -> Node:
    return nodes.case([(condition, nodes.integer(1))], nodes.integer(0))


def _branches(node: Node) -> bool:
    return type(node) is exp.Case and node.args.get("this") is None


def _sides(node: Node) -> tuple[Node, Node]:
    """What a CASE gives if its first condition holds, and if it does not."""
    (first, *rest), default = node.args["ifs"], node.args.get("default") or exp.Null()
    return first.args["true"], exp.Case(ifs=rest, default=default) if rest else default


def _is_linear(node: Node) -> bool:
    """Whether it is a sum that starts with a DOUBLE constant."""
    first = next(_terms(node))
    return type(first) is exp.Literal and "e" in first.name


def _terms(node: Node) -> Iterator[Node]:
    if type(inner := node.unnest()) is exp.Add:
        yield from _terms(inner.this)
        yield from _terms(inner.expression)
    else:
        yield node
