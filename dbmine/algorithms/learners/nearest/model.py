"""A k-nearest-neighbours model: its reference rows, and the vote among the nearest of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np
from sqlglot import exp

from dbmine.algorithms.learners import reading
from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.algorithms.learners.nearest.distances import IN_SQL, Metric, Space
from dbmine.algorithms.learners.nearest.search import Index
from dbmine.engines.resources import Resources
from dbmine.errors import plural
from dbmine.models.fitted import Fitted
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.neighbours import Neighbour, fits_macro, nearest
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan, classify_by_weights

Vote: TypeAlias = Literal["uniform", "distance"]

_TOUCHING, _REMOTE = 1e-100, 1e100
"""Distances are kept between these, so that a row at distance 0 outvotes all others without a 1 / 0."""


@dataclass(frozen=True)
class Neighbours(Fitted):
    encoding: Encoding
    k: int
    metric: Metric
    vote: Vote
    standardized: bool
    weighted: bool
    reference: bytes
    """Little-endian doubles, row by row: the target, the weight if `weighted`, each number (filled, in its
    own units), each missing flag and each category's code. Of equally near rows, the earlier one wins."""

    def __post_init__(self) -> None:
        if not 1 <= self.k <= len(self._rows):
            raise ValueError(f"k is {self.k}, and there are {len(self._rows)} reference rows")

    def plan(self, spell: ExpressionBuilder, outputs: Sequence[str]) -> Plan:
        plan = Plan()
        found = self._nearest(plan, spell, self._point(plan, spell))
        votes = plan.stage("weight", [self._vote(spell, neighbour) for neighbour in found])
        answers, target = [neighbour.answers[0] for neighbour in found], self.about.target
        if target and target.classifies:
            totals = [_total_for(at, answers, votes) for at in range(len(target.classes))]
            return classify_by_weights(plan, spell, target, totals)
        weighed = [nodes.times(vote, answer) for vote, answer in zip(votes, answers, strict=True)]
        plan.outputs = {"prediction": nodes.divided(nodes.total(weighed), nodes.total(votes))}
        return plan

    def shares(self, rows: Floats, classes: int, resources: Resources) -> Floats:
        """Each class's part of the vote, (n_rows, n_classes), for rows in the form of the reference's."""
        found = self._index.nearest(self._points(rows), resources)
        answers = self._answers[found.positions]
        votes = answers[..., 1] if self.weighted else np.ones(found.positions.shape)
        if self.vote == "distance":
            distances = np.sqrt(found.distances) if self.metric == "euclidean" else found.distances
            votes = votes / distances.clip(_TOUCHING, _REMOTE)
        cells = answers[..., 0].astype(np.intp) + classes * np.arange(len(rows))[:, None]
        totals = np.bincount(cells.ravel(), votes.ravel(), len(rows) * classes).reshape(-1, classes)
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    @property
    def fits_macros(self) -> bool:
        return fits_macro(self._points(self._rows))

    def facts(self) -> dict[str, Any]:
        return {"k": self.k, "reference_rows": len(self._rows)}

    def describe(self) -> str:
        scaled = " on z-scores" if self.standardized and self.encoding.numbers else ""
        return (
            f"{plural(self.k, 'neighbour')} by {self.metric} distance{scaled}, with a {self.vote} vote\n"
            f"It holds a copy of {plural(len(self._rows), 'training row')}."
        )

    def _point(self, plan: Plan, spell: ExpressionBuilder) -> list[Node]:
        """The row to be scored, in the form of `_points`."""
        encoding, directed = self.encoding, self.metric == "cosine"
        read = reading.scaled if directed and self.standardized else reading.filled
        cells = [read(spell, number) for number in encoding.numbers]
        cells += [reading.flag(spell, number) for number in encoding.flagged]
        cells = plan.stage("input", [*cells, *(reading.code(spell, c) for c in encoding.categories)])
        count = len(encoding.numbers)
        return [*_direction(plan, cells[:count]), *cells[count:]] if directed else cells

    def _nearest(self, plan: Plan, spell: ExpressionBuilder, point: list[Node]) -> list[Neighbour]:
        if spell.engine and spell.engine.kernels:
            return self._by_kernel(plan, spell, spell.engine.resources, point)

        def distance(other: list[Node]) -> Node:
            return self._space.distance(IN_SQL, point, other)

        return nearest(plan, spell, self._points(self._rows), self._answers, distance, self.k)

    def _by_kernel(
        self, plan: Plan, spell: ExpressionBuilder, resources: Resources, point: list[Node]
    ) -> list[Neighbour]:
        found = spell.by_kernel(self._key, partial(self._search, resources), point)
        width = 1 + self._answers.shape[1]
        cells = plan.stage("near", plan.stage_list("nearest", found, self.k * width))
        return [Neighbour(cells[at], cells[at + 1 : at + width]) for at in range(0, len(cells), width)]

    def _search(self, resources: Resources, points: Floats) -> Floats:
        """Each neighbour's distance and answers, side by side."""
        found = self._index.nearest(points, resources)
        return np.dstack([found.distances, self._answers[found.positions]]).reshape(len(points), -1)

    def _vote(self, spell: ExpressionBuilder, neighbour: Neighbour) -> Node:
        weight = neighbour.answers[1] if self.weighted else nodes.double(1)
        if self.vote == "uniform":
            return weight
        distance = exp.Sqrt(this=neighbour.distance) if self.metric == "euclidean" else neighbour.distance
        bounded = spell.least([spell.greatest([distance, nodes.double(_TOUCHING)]), nodes.double(_REMOTE)])
        return nodes.divided(weight, bounded)

    @cached_property
    def _rows(self) -> Floats:
        width = self.weighted + self.encoding.dense + len(self.encoding.categories)
        return np.frombuffer(self.reference, "<f8").reshape(-1, width)

    @property
    def _answers(self) -> Floats:
        return self._rows[:, : 1 + self.weighted]

    def _points(self, rows: Floats) -> Floats:
        points, numbers = rows[:, 1 + self.weighted :], self.encoding.numbers
        if self.metric != "cosine":
            return points
        vectors = points[:, : len(numbers)]
        if self.standardized:
            vectors = (vectors - [number.mean for number in numbers]) / [number.scale for number in numbers]
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.hstack(
            [vectors / np.where(lengths > 0, lengths, 1), lengths == 0, points[:, len(numbers) :]]
        )

    @cached_property
    def _space(self) -> Space:
        if self.metric == "cosine":
            return Space(self.metric, (1.0,) * (len(self.encoding.numbers) + 1))
        return Space(
            self.metric, tuple(1 / n.scale if self.standardized else 1.0 for n in self.encoding.numbers)
        )

    @cached_property
    def _index(self) -> Index:
        return Index(self._space, np.ascontiguousarray(self._points(self._rows)), self.k)

    @cached_property
    def _key(self) -> str:
        digest = hashlib.sha256(
            repr((self.encoding.numbers, self._space, self.k, self._answers.shape)).encode()
        )
        digest.update(b"%d" % self.standardized)
        digest.update(self.reference)
        return digest.hexdigest()


def _direction(plan: Plan, vector: list[Node]) -> list[Node]:
    """The vector at length 1. One of length 0 points along an axis of its own, at right angles to all."""
    (length,) = plan.stage("length", [exp.Sqrt(this=nodes.total([nodes.times(x, x) for x in vector]))])
    zero, one = nodes.double(0), nodes.double(1)
    has_length = nodes.compare(exp.GT, length, zero)
    parts = [nodes.case([(has_length, nodes.divided(x, length))], zero) for x in vector]
    return plan.stage("direction", [*parts, nodes.case([(has_length, zero)], one)])


def _total_for(position: int, answers: list[Node], votes: list[Node]) -> Node:
    chosen = [nodes.compare(exp.EQ, answer, nodes.double(position)) for answer in answers]
    return nodes.total([nodes.case([pair], nodes.double(0)) for pair in zip(chosen, votes, strict=True)])
