"""Learn a Bayesian network: make the columns discrete, find the arcs, and estimate the tables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError

import numpy as np

from dbmine.algorithms.bayes.networks.chow_liu import best_tree
from dbmine.algorithms.bayes.networks.graph import Arc, Constraints, Graph, graph_of, parents_first
from dbmine.algorithms.bayes.networks.hill_climb import HillClimb
from dbmine.algorithms.bayes.networks.model import Network, position_of
from dbmine.algorithms.bayes.networks.scores import MAX_TABLE, Families, Score, family_score
from dbmine.algorithms.bayes.networks.variables import OTHER, Variable
from dbmine.call import Call
from dbmine.columns.counting.bins import Floats
from dbmine.columns.counting.codes import Categories, encode
from dbmine.columns.counting.joint import JointCounts, by_distinct_row
from dbmine.columns.counting.states import States, discrete
from dbmine.columns.dataset import Dataset
from dbmine.columns.leaks import note_leaks
from dbmine.columns.targets import Target
from dbmine.engines.fragments import alias, sql
from dbmine.errors import Error, quoted
from dbmine.models.fitted import About

MAX_COLUMNS = 1000

_DEFAULT_BINS, _FEW_VALUES = 5, 12


@dataclass(frozen=True)
class Settings:
    method: str
    score: Score
    max_parents: int | None
    require: Sequence[Sequence[str]]
    forbid: Sequence[Sequence[str]]
    restarts: int
    bins: int | None
    max_categories: int
    laplace: float
    target: str | None


def fit(call: Call, training: Dataset, settings: Settings) -> Network:
    if not 1 <= len(training.features) <= MAX_COLUMNS:
        raise Error(
            f"there are {len(training.features):,} usable columns, and a network takes 1 to {MAX_COLUMNS:,}. "
            "Name some in features."
        )
    names = [feature.name for feature in training.features]
    constraints = _constraints(names, settings)
    states = _states(call, training, settings)
    if settings.target is not None:
        _note_leaks(call, training, states[position_of(settings.target, names)])
    graph, families = _structure(
        call, *by_distinct_row(call, training, states), constraints, settings, training.seed
    )
    counts = [families(child, parents).counts for child, parents in enumerate(graph)]
    variables = tuple(_variable(*each, settings) for each in zip(states, graph, counts, strict=True))
    return Network(
        replace(About.of(call, training), inputs=tuple(variable.column for variable in variables)),
        variables,
        settings.score,
        math.fsum(family_score(table, settings.score) for table in counts),
        math.fsum(family_score(table, "log_likelihood") for table in counts),
    )


def _states(call: Call, training: Dataset, settings: Settings) -> list[States]:
    bins, most = settings.bins or _DEFAULT_BINS, settings.max_categories
    states = discrete(training, bins, settings.bins or _FEW_VALUES, most)
    if binned := [each.feature.name for each in states if each.means]:
        call.note(f"Cut into at most {bins} bins of equal weight: {quoted(binned)}. For more, raise bins.")
    if pooled := [each.feature.name for each in states if each.other]:
        call.note(
            f'All but the {most} commonest values are taken as "{OTHER}" in {quoted(pooled)}. '
            "For more, raise max_categories."
        )
    return states


def _note_leaks(call: Call, training: Dataset, states: States) -> None:
    """As for a supervised model, on the rows whose target the network can predict."""
    feature, coding = states.feature, states.coding
    others = [each for each in training.features if each.name != feature.name]
    values = [each.value for each in others]
    if isinstance(coding, Categories):
        classes, known = coding.values, sql("c0 BETWEEN 1 AND {last}", last=len(coding.values))
        y, coded = sql("c0 - 1"), encode(call.engine, training.rows, {0: coding}, values)
    else:
        classes, known = (), sql("abs(c0) < 1e150")
        y, coded = sql("c0"), encode(call.engine, training.rows, {}, [*values, alias(feature.number, "c0")])
    if others and (classes or states.means):
        query = "(SELECT {y} AS y, {values} FROM ({coded}) AS coded WHERE {known})"
        rows = sql(query, y=y, values=values, coded=coded, known=known)
        note_leaks(call, rows, training.count, others, Target(feature.name, feature.column.type, classes))


def _structure(
    call: Call,
    joint: JointCounts,
    sample: Callable[[], JointCounts],
    constraints: Constraints,
    settings: Settings,
    seed: int,
) -> tuple[Graph, Families]:
    """On a large table, search widely on a sample, and then climb from its best network on all the rows."""
    graph = graph_of(len(joint.layout.sizes), [*constraints.required])
    for child, parents in enumerate(graph):
        if math.prod(joint.layout.sizes[v] + 1 for v in (*parents, child)) > MAX_TABLE:
            raise Error(
                f"require makes a table of over {MAX_TABLE:,} probabilities, the limit. Require less."
            )
    if settings.method == "chow_liu":
        families = Families(joint, "log_likelihood")
        return best_tree(families, constraints), families
    with call.progress("moves") as tick:
        search = HillClimb(Families(joint, settings.score), constraints, tick)
        drawn = sample()
        wide = search if drawn is joint else replace(search, families=Families(drawn, settings.score))
        graph = wide.restart(wide.climb(graph), settings.restarts, seed)
        return search.climb(graph), search.families


def _variable(states: States, parents: tuple[int, ...], counts: Floats, settings: Settings) -> Variable:
    """Where no row has the parents' states, the child keeps its overall shares."""
    own = family_score(counts, settings.score)
    strengths = [own - family_score(counts.sum(axis=axis), settings.score) for axis in range(len(parents))]
    table = counts.reshape(-1, states.size)
    shares, smoothed = table.sum(axis=0) / table.sum(), table + settings.laplace
    totals = smoothed.sum(axis=1, keepdims=True)
    probabilities = np.divide(smoothed, totals, out=np.tile(shares, (len(table), 1)), where=totals > 0)
    return Variable(
        column=states.feature.column,
        missing=states.missing,
        values=states.coding.values if isinstance(states.coding, Categories) else (),
        cuts=states.cuts,
        means=states.means,
        other=states.other,
        shares=tuple(shares.tolist()),
        parents=parents,
        strengths=tuple(strengths),
        probabilities=tuple(probabilities.ravel().tolist()),
    )


def _constraints(names: list[str], settings: Settings) -> Constraints:
    required = frozenset(_arc(pair, names, "require") for pair in settings.require)
    forbidden = frozenset(_arc(pair, names, "forbid") for pair in settings.forbid)
    most = settings.max_parents or len(names)
    for parent, child in sorted(required & forbidden):
        raise Error(f"{names[parent]} -> {names[child]} is both required and forbidden. Choose one.")
    graph = graph_of(len(names), [*required])
    if crowded := [names[child] for child, parents in enumerate(graph) if len(parents) > most]:
        raise Error(f"require gives {quoted(crowded)} more parents than max_parents, {most}. Raise it.")
    try:
        parents_first(graph)
    except CycleError as fault:
        cycle = " -> ".join(names[node] for node in fault.args[1])
        raise Error(f"require makes a cycle, {cycle}. Leave one of its arcs out.") from None
    return Constraints(required, forbidden, most)


def _arc(pair: Sequence[str], names: list[str], option: str) -> Arc:
    ends = [end.strip() for end in pair[0].split("->")] if len(pair) == 1 else pair
    if len(ends) != 2:
        raise Error(f'{option} takes a list of arcs, each "parent -> child" or a pair, not {quoted(pair)}.')
    return position_of(ends[0], names), position_of(ends[1], names)
