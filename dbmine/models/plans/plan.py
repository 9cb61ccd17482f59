"""The scoring plan: the one description of a model that predict, macros and every export are written from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from dbmine.columns.decisions import Decision
from dbmine.columns.targets import Target, probability_columns
from dbmine.columns.types import Value
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node


@dataclass(frozen=True)
class Region:
    """A leaf of a tree, and what the path to it requires of each column."""

    leaf: int
    prediction: Value
    conditions: Sequence[Node]


@dataclass
class Plan:
    """Stages of named expressions, then the outputs. Each may read the source and earlier stages."""

    stages: list[dict[str, Node]] = field(default_factory=list)
    outputs: dict[str, Node] = field(default_factory=dict)
    in_place: bool = False
    """An output that is named like an input replaces that column: this is how transforms work."""
    regions: Callable[[], Sequence[Region]] | None = None
    regions_exact: bool = False
    """Every row meets the conditions of its own leaf and of no other: no surrogates, and no blending."""
    log_odds: Callable[[], list[Node]] | None = None
    """Adds stages for each class's log odds, which still order rows where probabilities round to 0 or 1."""

    def stage(self, label: str, values: Sequence[Node]) -> list[Node]:
        """Compute numbers once. Gives what stands for each of them in later stages and in the outputs."""
        names = [f"_dm{len(self.stages)}_{label}_{at}" for at in range(len(values))]
        self.stages.append(dict(zip(names, values, strict=True)))
        return [exp.Column(this=nodes.identifier(name)) for name in names]

    def stage_list(self, label: str, numbers: Node, length: int) -> list[Node]:
        """Compute a DuckDB list once. Gives what stands for each of its elements."""
        (found,) = self.stage(label, [numbers])
        return [nodes.spelled(f"{{0}}[{at + 1}]", found) for at in range(length)]


def first_equal(values: Sequence[Node], best: Node, results: Sequence[Node]) -> Node:
    """The result that goes with the first value to equal the best one, so that ties have one answer."""
    tests = [nodes.compare(exp.EQ, value, best) for value in values[:-1]]
    return nodes.case(list(zip(tests, results, strict=False)), results[-1])


def classify_by_logs(plan: Plan, spell: ExpressionBuilder, target: Target, logs: Sequence[Node]) -> Plan:
    """Finish a plan from a score per class whose softmax is the probability."""
    return _classify(plan, spell, target, *_softmax(plan, spell, logs))


def classify_by_weights(
    plan: Plan, spell: ExpressionBuilder, target: Target, weights: Sequence[Node]
) -> Plan:
    """Finish a plan from a DOUBLE per class whose share of their positive total is the probability."""
    votes = plan.stage("vote", weights)
    (top,) = plan.stage("top", [spell.greatest(votes)])
    (total,) = plan.stage("total", [nodes.total(votes)])
    shares = [nodes.divided(vote, total) for vote in votes]
    return _classify(plan, spell, target, shares, _Likeliest(votes, top, nodes.divided(top, total)))


def classify_by_shares(plan: Plan, spell: ExpressionBuilder, target: Target, shares: Sequence[Node]) -> Plan:
    """Finish a plan from the raw probability of each class, already staged."""
    return _classify(plan, spell, target, shares, None)


def at_threshold(
    spell: ExpressionBuilder, target: Target, rates: Sequence[Node], threshold: Node
) -> dict[str, Node]:
    """`prediction` and `probability`, for the positive class where its rate is at least `threshold`."""
    assert target.positive is not None
    yes, no = target.positive, 1 - target.positive
    flagged = nodes.compare(exp.GTE, rates[yes], threshold)
    results = {"prediction": _classes(spell, target), "probability": rates}
    return {output: nodes.case([(flagged, each[yes])], each[no]) for output, each in results.items()}


@dataclass(frozen=True)
class _Likeliest:
    """What a plan has at hand to find the likeliest class, with no further stage."""

    merits: Sequence[Node]
    top: Node
    probability: Node


def _classify(
    plan: Plan, spell: ExpressionBuilder, target: Target, shares: Sequence[Node], likeliest: _Likeliest | None
) -> Plan:
    """From raw probabilities to every classifier's outputs: `Target.rates` and `Target.decide` in SQL."""
    rates, decision = shares, target.decision
    if calibration := target.calibration:
        terms = (calibration.floors, calibration.slopes, calibration.intercepts)
        logs = [
            nodes.total([nodes.times(slope, exp.Ln(this=nodes.total([share, floor]))), bias])
            for share, floor, slope, bias in zip(shares, *(map(nodes.double, x) for x in terms), strict=True)
        ]
        rates, calibrated = _softmax(plan, spell, logs)
        if target.decides_on_rates:
            shares, likeliest = rates, calibrated
    if decision.threshold is not None:
        chosen = at_threshold(spell, target, rates, nodes.double(decision.threshold))
    else:
        if likeliest and decision.plain:
            merits, top = likeliest.merits, likeliest.top
        else:
            merits, likeliest = plan.stage("merit", _merits(decision, shares)), None
            (top,) = plan.stage("top", [spell.greatest(merits)])
        chosen = {
            "prediction": first_equal(merits, top, _classes(spell, target)),
            "probability": likeliest.probability
            if likeliest and shares is rates
            else first_equal(merits, top, rates),
        }
    plan.outputs.update({**chosen, **dict(zip(probability_columns(target), rates, strict=True))})
    return plan


def _merits(decision: Decision, shares: Sequence[Node]) -> list[Node]:
    if not decision.costs:
        worths = decision.worths(len(shares))
        return [nodes.times(nodes.double(worth), share) for worth, share in zip(worths, shares, strict=True)]
    return [
        nodes.total(
            [nodes.times(nodes.double(x), share) for x, share in zip(payoffs, shares, strict=True) if x]
        )
        for payoffs in decision.payoffs.T
    ]


def _softmax(plan: Plan, spell: ExpressionBuilder, logs: Sequence[Node]) -> tuple[Sequence[Node], _Likeliest]:
    scores = plan.stage("score", logs)
    (top,) = plan.stage("top", [spell.greatest(scores)])
    odds = plan.stage("odds", [spell.exp(nodes.minus(score, top)) for score in scores])
    (total,) = plan.stage("total", [nodes.total(odds)])
    plan.log_odds = partial(_log_odds, plan, spell, scores, top, odds, total)
    shares = [nodes.divided(each, total) for each in odds]
    return shares, _Likeliest(scores, top, nodes.divided(nodes.double(1), total))


def _log_odds(
    plan: Plan, spell: ExpressionBuilder, scores: Sequence[Node], top: Node, odds: Sequence[Node], total: Node
) -> list[Node]:
    """Each class against the rest. The rest of the likeliest is summed apart, since 1 + 1e-17 is 1."""
    if len(scores) <= 2:
        return [nodes.minus(score, other) for score, other in zip(scores, reversed(scores), strict=True)]
    (winner,) = plan.stage("winner", [first_equal(scores, top, [*map(nodes.integer, range(len(scores)))])])
    wins = [nodes.compare(exp.EQ, winner, nodes.integer(at)) for at in range(len(scores))]
    rivals = plan.stage(
        "rival", [nodes.case([(won, nodes.double(-1e300))], x) for won, x in zip(wins, scores, strict=True)]
    )
    (second,) = plan.stage("second", [spell.greatest(rivals)])
    rest = nodes.total([spell.exp(nodes.minus(rival, second)) for rival in rivals])
    (lead,) = plan.stage("lead", [nodes.minus(nodes.minus(top, second), exp.Ln(this=rest))])
    return [
        nodes.case([(won, lead)], nodes.minus(nodes.minus(score, top), exp.Ln(this=nodes.minus(total, own))))
        for won, score, own in zip(wins, scores, odds, strict=True)
    ]


def _classes(spell: ExpressionBuilder, target: Target) -> list[Node]:
    return [spell.constant(value, target.type) for value in target.classes]
