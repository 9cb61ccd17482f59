"""A trained tree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dbmine.algorithms.trees.models import tables
from dbmine.algorithms.trees.models.conditions import Condition, leaf_paths
from dbmine.algorithms.trees.models.nodes import Node, check
from dbmine.algorithms.trees.models.printout import tree_lines
from dbmine.columns.targets import Target
from dbmine.columns.types import Value
from dbmine.engines.tables import Rows
from dbmine.models.fitted import Fitted, probability_columns

if TYPE_CHECKING:
    from dbmine.models.plans.plan import Plan, Region
    from dbmine.models.plans.spelling import Spelling


@dataclass(frozen=True)
class Tree(Fitted):
    """Any tree in which a row reaches one leaf."""

    figure_names: ClassVar[tuple[str, ...]] = ()
    """The columns that `candidates` has beside the score."""
    blends: ClassVar[bool] = False
    """Whether a row that no split decides goes down every branch."""

    nodes: tuple[Node, ...]
    costs: tuple[tuple[float, ...], ...] = ()
    """If given, the cost of taking each true class (a line) for each class."""

    def __post_init__(self) -> None:
        classes = len(self.target.classes)
        check(self.nodes, self.about.inputs, classes)
        if any(len(node.figures) != len(self.figure_names) for node in self.nodes if node.candidates):
            raise ValueError("the candidates lack their figures")

    @cached_property
    def target(self) -> Target:
        if (target := self.about.target) is None:
            raise ValueError("a tree needs a target")
        return replace(target, decision=replace(target.decision, costs=self.costs))

    @cached_property
    def leaves(self) -> list[int]:
        return [position for position, node in enumerate(self.nodes) if not node.children]

    @cached_property
    def parents(self) -> list[int | None]:
        found = {child: position for position, node in enumerate(self.nodes) for child in node.children}
        return [found.get(position) for position in range(len(self.nodes))]

    @cached_property
    def depths(self) -> list[int]:
        depths: list[int] = []
        for parent in self.parents:
            depths.append(0 if parent is None else depths[parent] + 1)
        return depths

    def choice(self, node: Node) -> int:
        """The position of the heaviest class, or of the least costly. The first wins a tie."""
        return int(self.target.decide(np.array([node.classes]) / node.weight)[0])

    def prediction(self, node: Node) -> Value:
        return self.target.classes[self.choice(node)] if self.target.classifies else node.mean

    def probability(self, node: Node, label: int | None = None) -> float:
        """Of the class at a position, or else of the predicted one."""
        return node.classes[self.choice(node) if label is None else label] / node.weight

    def wording(self, column: int, condition: Condition, most: int | None = None) -> str:
        """A condition for people, with at `most` so many categories."""
        return condition.text(self.about.inputs[column], most)

    def outputs(self, probabilities: bool) -> list[str]:
        return [*super().outputs(probabilities), "leaf"]

    def plan(self, spell: Spelling, outputs: Sequence[str]) -> Plan:
        from dbmine.algorithms.trees.models.scoring import leaf_case, stage_categories
        from dbmine.models.plans.nodes import integer
        from dbmine.models.plans.plan import Plan

        plan, figures, case = (
            Plan(),
            self._figures(),
            partial(leaf_case, spell, self.about.inputs, self.nodes),
        )
        plan.regions = partial(self._regions, spell)
        plan.regions_exact = all(node.splits[0].missing is not None for node in self.nodes if node.splits)
        if len(outputs) == 1:
            figure, type = figures[outputs[0]]
            constant = cache(spell.constant)
            plan.outputs[outputs[0]] = case(lambda position: constant(figure(position), type))
            return plan
        number = {position: at for at, position in enumerate(self.leaves)}
        staged = stage_categories(plan, spell, self.about.inputs, self.nodes)
        (leaf,) = plan.stage("leaf", [case(lambda position: integer(number[position]), staged)])
        for output in outputs:
            figure, type = figures[output]
            plan.outputs[output] = spell.lookup(leaf, [*map(figure, self.leaves)], type)
        return plan

    def describe(self) -> str:
        return "\n".join(tree_lines(self))

    def facts(self) -> dict[str, Any]:
        return {"nodes": len(self.nodes), "leaves": len(self.leaves), "depth": max(self.depths)}

    def tables(self) -> dict[str, Callable[[], Rows]]:
        makers = (tables.nodes, tables.rules, tables.importance, tables.candidates)
        return {make.__name__: partial(make, self) for make in makers}

    def _regions(self, spell: Spelling) -> list[Region]:
        from dbmine.algorithms.trees.models.scoring import satisfies_all
        from dbmine.models.plans.plan import Region

        return [
            Region(
                position + 1,
                self.prediction(self.nodes[position]),
                satisfies_all(spell, self.about.inputs, path),
            )
            for position, path in leaf_paths(self.nodes)
        ]

    def _figures(self) -> dict[str, tuple[Callable[[int], Value], str]]:
        """For each output, its value at a leaf's position, and its type."""

        def probability(label: int | None) -> tuple[Callable[[int], Value], str]:
            return lambda position: self.probability(self.nodes[position], label), "DOUBLE"

        return {
            "prediction": (
                lambda position: self.prediction(self.nodes[position]),
                tables.prediction_type(self),
            ),
            "leaf": (lambda position: position + 1, "INTEGER"),
            "probability": probability(None),
            **{name: probability(label) for label, name in enumerate(probability_columns(self.target))},
        }
