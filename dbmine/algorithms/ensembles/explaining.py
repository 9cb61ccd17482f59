"""An ensemble's contributions, by the columns that its terms were made from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dbmine.algorithms.ensembles.scoring import (
    KERNEL_NODES,
    leaf_sums,
    linked,
    offset,
    stage_terms,
    term_tests,
)
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.columns.decisions import Floats
from dbmine.columns.targets import Target
from dbmine.columns.types import Column
from dbmine.models.explanations.contributions import Contributions, ExplainedOutput, Method, as_probability
from dbmine.models.explanations.explainer import Explainer, require_kernels
from dbmine.models.explanations.paths import path_sums
from dbmine.models.explanations.trees import ValuedTrees, joined
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan


@dataclass(frozen=True)
class EnsembleExplanation:
    """All the terms of one column are one player. A pair of columns is another, whose two share equally."""

    ensemble: TreeSum
    inputs: Sequence[Column]
    target: Target
    in_units: bool
    """Leaves are whole numbers of a tiny unit. The path method rounds its means so too, for shorter SQL."""

    def contributions(self, spell: ExpressionBuilder, method: Method) -> Contributions:
        plan, ensemble = Plan(), self.ensemble
        terms = stage_terms(plan, spell, ensemble, self.inputs)
        by_kernel = method == "shap" or (spell.has_kernels and len(self._valued.parent) >= KERNEL_NODES)
        if not by_kernel and self.in_units and len(ensemble.base) == 1:
            # Whole numbers add up exactly, so the contributions give the score and no tree is written twice.
            output = ExplainedOutput()
            sums = self._path_sums(plan, spell, terms, output)
            roots = nodes.double(self._means[self._valued.starts[:-1]].sum())
            linked(plan, spell, ensemble, self.inputs, self.target, [nodes.total([roots, *sums])])
        else:
            linked(plan, spell, ensemble, self.inputs, self.target, leaf_sums(plan, spell, ensemble, terms))
            output = ExplainedOutput.of(plan, spell, self.target)
            if by_kernel:
                sums = self._by_kernel(plan, spell, terms, output, method)
            else:
                sums = self._path_sums(plan, spell, terms, output)
        by_column = self._by_column(spell, sums if method == "shap" else self._from_true_roots(sums, output))
        baselines = ensemble.base + ensemble.unit * self._valued.baselines
        if ensemble.link == "probability":
            return as_probability(plan, self.target, output, baselines, by_column, self.in_units)
        return Contributions(plan, output.constant(baselines), by_column)

    @cached_property
    def _players(self) -> list[tuple[int, ...]]:
        """The columns of each."""
        return sorted({tuple(sorted(term.columns)) for term in self.ensemble.terms})

    @cached_property
    def _valued(self) -> ValuedTrees:
        trees, numbers = self.ensemble.trees, {columns: at for at, columns in enumerate(self._players)}
        values = joined([tree.value for tree in trees], np.float64).reshape(-1, len(self.ensemble.base))
        return ValuedTrees(trees, values, [numbers[tuple(sorted(t.columns))] for t in self.ensemble.terms])

    @cached_property
    def _means(self) -> Floats:
        return np.rint(self._valued.means) if self.in_units else self._valued.means

    def _by_kernel(
        self, plan: Plan, spell: ExpressionBuilder, terms: list[Node], output: ExplainedOutput, method: Method
    ) -> list[Node]:
        if not terms:
            return []
        require_kernels(spell)
        places = [
            {key: at for at, key in enumerate(keys, 1)} if term.kind == "category" else None
            for term, keys in zip(self.ensemble.terms, self.ensemble.keys, strict=True)
        ]
        explainer = Explainer(self._valued, places, None if method == "shap" else self._means)
        return explainer.staged(plan, spell, terms, output)

    def _path_sums(
        self, plan: Plan, spell: ExpressionBuilder, terms: list[Node], output: ExplainedOutput
    ) -> list[Node]:
        means = self._means
        whole = self.in_units and abs(means - means[self._valued.parent]).sum(axis=0).max() < 2**31
        number = cache((lambda x: nodes.integer(int(x))) if whole else nodes.double)
        sums = path_sums(
            plan, spell, self._valued, means, term_tests(spell, self.ensemble, terms), output, number
        )
        return plan.stage("credit", sums) if sums else []

    def _from_true_roots(self, sums: list[Node], output: ExplainedOutput) -> list[Node]:
        """Undo the rounding of the roots' means, so that both methods have one baseline."""
        roots = self._valued.starts[:-1]
        errors = np.zeros((len(sums) + 1, len(self.ensemble.base)))
        np.add.at(errors, self._valued.player[roots], self._means[roots] - self._valued.means[roots])
        return [
            nodes.total([own, output.constant(error)]) if error.any() else own
            for own, error in zip(sums, errors, strict=False)
        ]

    def _by_column(self, spell: ExpressionBuilder, sums: list[Node]) -> dict[str, Node]:
        parts: dict[int, list[Node]] = defaultdict(list)
        for columns, own in zip(self._players, sums, strict=True):
            for at in columns:
                parts[at].append(nodes.times(nodes.double(self.ensemble.unit / len(columns)), own))
        if self.ensemble.offset is not None:
            parts[self.ensemble.offset].append(offset(spell, self.inputs[self.ensemble.offset]))
        return {self.inputs[at].name: nodes.total(own) for at, own in parts.items()}
