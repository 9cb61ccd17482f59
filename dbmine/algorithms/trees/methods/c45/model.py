"""A trained C4.5 tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from dbmine.algorithms.trees.methods.c45.rule import FIGURES
from dbmine.algorithms.trees.models.bushy import Bushy

if TYPE_CHECKING:
    from dbmine.models.explanations.contributions import Contributions, Method
    from dbmine.models.plans.builder import ExpressionBuilder
    from dbmine.models.plans.nodes import Node as Expression
    from dbmine.models.plans.plan import Plan


@dataclass(frozen=True)
class C45(Bushy):
    """A branch's share of a row that lacks the value is its share of the node's weight."""

    figure_names = FIGURES
    blends = True

    def plan(self, spell: ExpressionBuilder, outputs: Sequence[str]) -> Plan:
        from dbmine.models.plans.plan import Plan, classify_by_shares

        plan = Plan(regions=partial(self._regions, spell))
        found, leaf = self._blended(plan, spell, "leaf" in outputs)
        staged = plan.stage("blend", [*found, *leaf])
        plan.outputs |= dict(zip(["leaf"], staged[len(found) :], strict=False))
        return classify_by_shares(plan, spell, self.target, staged[: len(found)])

    def contributions(
        self, spell: ExpressionBuilder, outputs: Sequence[str], method: Method
    ) -> Contributions:
        from dbmine.algorithms.trees.models.explaining import blended_contributions

        return blended_contributions(self.plan(spell, outputs), spell, self.about, [(self, 1.0)], method)

    def shares(self, plan: Plan, spell: ExpressionBuilder) -> list[Expression]:
        """The probability of each class, for a vote."""
        return self._blended(plan, spell, False)[0]

    def _blended(
        self, plan: Plan, spell: ExpressionBuilder, with_leaf: bool
    ) -> tuple[list[Expression], list[Expression]]:
        """The probability of each class, and the number of the heaviest leaf if that is wanted."""
        from dbmine.algorithms.trees.methods.c45 import flat_blending
        from dbmine.algorithms.trees.methods.c45.blending import Blend
        from dbmine.models.trees.flat import FlatTree, whole

        tree, n_classes = self.tree, len(self.target.classes)
        cases = 2 * (len(tree.value) - tree.value.count(0) + len(tree) * with_leaf)
        if flat := FlatTree.of(spell, self.about.inputs, tree, cases):
            leaf = [whole(flat_blending.heaviest(plan, flat, tree))] if with_leaf else []
            return flat_blending.probabilities(plan, flat, tree), leaf
        blend = Blend(spell, self.about.inputs, self.nodes)
        found = blend.at_root(
            plan, [*map(blend.probability, range(n_classes)), *[blend.heaviest] * with_leaf]
        )
        return found[:n_classes], [*map(blend.leaf, found[n_classes:])]
