"""A trained tree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dbmine.algorithms.trees.models import tables
from dbmine.algorithms.trees.models.nodes import class_weights, outcomes
from dbmine.algorithms.trees.models.printout import tree_lines
from dbmine.algorithms.trees.models.stored import StoredTree
from dbmine.columns.targets import probability_columns
from dbmine.columns.types import Value
from dbmine.engines.tables import Rows
from dbmine.models.trees.conditions import leaf_paths

if TYPE_CHECKING:
    from dbmine.models.explanations.contributions import Contributions, Method
    from dbmine.models.plans.builder import ExpressionBuilder
    from dbmine.models.plans.nodes import Node
    from dbmine.models.plans.plan import Plan, Region
    from dbmine.models.trees.flat import FlatTree

_SMALL = 1_000
"""Up to this many nodes, a scalar macro spells the tree out for each output, as a call reads only one."""


@dataclass(frozen=True)
class TreeModel(StoredTree):
    """A tree that scores rows, and shows itself as text and tables."""

    def outputs(self, probabilities: bool) -> list[str]:
        return [*super().outputs(probabilities), "leaf"]

    def plan(self, spell: ExpressionBuilder, outputs: Sequence[str]) -> Plan:
        from dbmine.models.plans.nodes import integer
        from dbmine.models.plans.plan import Plan
        from dbmine.models.trees.flat import FlatTree
        from dbmine.models.trees.scoring import column_tests, leaf_case, stage_categories

        tree, columns, figures = self.tree, self.about.inputs, self._figures()
        plan = Plan(regions=partial(self._regions, spell))
        if flat := FlatTree.of(spell, columns, tree, len(tree)):
            plan.outputs |= self._by_kernel(plan, flat)
            return plan
        plan.regions_exact = all(splits[0].missing is not None for splits in tree.splits_at if splits)
        if len(outputs) == 1 or (spell.macro == "scalar" and len(tree) <= _SMALL):
            test, constant = column_tests(spell, columns), cache(spell.constant)

            def case(figure: Callable[[int], Value], type: str) -> Node:
                return leaf_case(spell, tree, test, lambda at: constant(figure(at), type))

            plan.outputs |= {output: case(*figures[output]) for output in outputs}
            return plan
        number = {position: at for at, position in enumerate(tree.leaves)}
        # A scalar macro would read a staged category from a struct in each test, which costs far more.
        staged = stage_categories(plan, spell, columns, [] if spell.macro == "scalar" else [tree])
        test = column_tests(spell, columns, staged)
        (leaf,) = plan.stage("leaf", [leaf_case(spell, tree, test, lambda at: integer(number[at]))])
        for output in outputs:
            figure, type = figures[output]
            plan.outputs[output] = spell.lookup(leaf, [*map(figure, tree.leaves)], type)
        return plan

    def contributions(
        self, spell: ExpressionBuilder, outputs: Sequence[str], method: Method
    ) -> Contributions:
        from dbmine.algorithms.trees.models.explaining import contributions

        return contributions(self.plan(spell, outputs), spell, self, method)

    def describe(self) -> str:
        return "\n".join(tree_lines(self))

    def facts(self) -> dict[str, Any]:
        return {"nodes": len(self.tree), "leaves": self.tree.n_leaves, "depth": max(self.tree.depths)}

    def tables(self) -> dict[str, Callable[[], Rows]]:
        makers = (tables.nodes, tables.rules, tables.importance, tables.candidates)
        return {make.__name__: partial(make, self) for make in makers}

    def _by_kernel(self, plan: Plan, flat: FlatTree) -> dict[str, Node]:
        """The same as `_figures`, from arrays."""
        from dbmine.models.trees.flat import whole

        tree, target, at = self.tree, self.target, np.arange(len(self.tree))
        if not target.classifies:
            leaf, mean = flat.at_leaf(plan, tree, np.column_stack([at + 1.0, tree.value]))
            return {"leaf": whole(leaf), "prediction": mean}
        chosen, rates = outcomes(target, tree.cover, *class_weights(tree, self.smoothing_rows))
        leaf, label, *rest = flat.at_leaf(
            plan, tree, np.column_stack([at + 1, chosen, rates[at, chosen], rates])
        )
        prediction = flat.spell.lookup(whole(label), target.classes, target.type)
        names = ["probability", *probability_columns(target)]
        return {"leaf": whole(leaf), "prediction": prediction, **dict(zip(names, rest, strict=True))}

    def _regions(self, spell: ExpressionBuilder) -> list[Region]:
        from dbmine.models.plans.plan import Region
        from dbmine.models.trees.scoring import satisfies_all

        return [
            Region(
                position + 1,
                self.nodes[position].prediction,
                satisfies_all(spell, self.about.inputs, path),
            )
            for position, path in leaf_paths(self.tree)
        ]

    def _figures(self) -> dict[str, tuple[Callable[[int], Value], str]]:
        """For each output, its value at a leaf's position, and its type."""

        def probability(label: int) -> tuple[Callable[[int], Value], str]:
            return lambda position: self.nodes[position].probabilities[label], "DOUBLE"

        return {
            "prediction": (
                lambda position: self.nodes[position].prediction,
                tables.prediction_type(self),
            ),
            "leaf": (lambda position: position + 1, "INTEGER"),
            "probability": (lambda position: self.nodes[position].probability, "DOUBLE"),
            **{name: probability(label) for label, name in enumerate(probability_columns(self.target))},
        }
