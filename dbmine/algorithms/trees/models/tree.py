"""A trained tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from dbmine.algorithms.trees.models import tables
from dbmine.algorithms.trees.models.nodes import Diagnostics, Node, records
from dbmine.algorithms.trees.models.printout import tree_lines
from dbmine.columns.targets import Target
from dbmine.columns.types import Value
from dbmine.engines.tables import Rows
from dbmine.models.fitted import Fitted, probability_columns
from dbmine.models.trees.conditions import Condition, leaf_paths
from dbmine.models.trees.tree import Tree

if TYPE_CHECKING:
    from dbmine.models.plans.plan import Plan, Region
    from dbmine.models.plans.spelling import Spelling


@dataclass(frozen=True)
class TreeModel(Fitted):
    """A model of one tree. A node's value is the weight of each class, or the mean of a continuous target."""

    figure_names: ClassVar[tuple[str, ...]] = ()
    """The columns that `candidates` has beside the score."""
    blends: ClassVar[bool] = False
    """Whether a row that no split decides goes down every branch."""

    tree: Tree
    diagnostics: Diagnostics
    class_rows: tuple[tuple[int, int, int], ...] = field(default=(), kw_only=True)
    """If rows were weighted: the positions of a leaf and of a class, and the training rows of both."""

    def __post_init__(self) -> None:
        tree, n_classes = self.tree, len(self.target.classes)
        tree.check(self.about.inputs)
        self.diagnostics.check(len(tree), len(self.about.inputs), len(self.figure_names))
        described = tree.rows and tree.gain and (n_classes or self.diagnostics.variance)
        if not (described and tree.n_outputs == max(n_classes, 1) and min(tree.cover) > 0):
            raise ValueError("the nodes do not match the target")
        if not all(0 <= leaf < len(tree) and 0 <= at < n_classes for leaf, at, _ in self.class_rows):
            raise ValueError("the rows of the classes do not match the tree")

    @property
    def target(self) -> Target:
        if self.about.target is None:
            raise ValueError("a tree needs a target")
        return self.about.target

    @cached_property
    def nodes(self) -> list[Node]:
        return records(self.tree, self.diagnostics, self.target)

    def training_outcomes(self) -> Iterator[tuple[Value, Value, Sequence[float], int]]:
        """A row that went down several branches is shared between their leaves, to the nearest row."""
        if "leaf" not in self.outputs(False):
            return
        counts = self.class_rows
        if not any(role.role == "weight" for role in self.about.roles):
            by_leaf = {leaf: self.nodes[leaf].classes for leaf in self.tree.leaves}
            counts = tuple((leaf, at, round(n)) for leaf in by_leaf for at, n in enumerate(by_leaf[leaf]))
        for leaf, at, rows in counts:
            if rows:
                yield (
                    self.target.classes[at],
                    self.nodes[leaf].prediction,
                    self.nodes[leaf].probabilities,
                    rows,
                )

    def wording(self, column: int, condition: Condition, most: int | None = None) -> str:
        """A condition for people, with at `most` so many categories."""
        return condition.text(self.about.inputs[column], most)

    def outputs(self, probabilities: bool) -> list[str]:
        return [*super().outputs(probabilities), "leaf"]

    def plan(self, spell: Spelling, outputs: Sequence[str]) -> Plan:
        from dbmine.models.plans.nodes import integer
        from dbmine.models.plans.plan import Plan
        from dbmine.models.trees.scoring import column_tests, leaf_case, stage_categories

        tree, columns, figures = self.tree, self.about.inputs, self._figures()
        plan = Plan(regions=partial(self._regions, spell))
        plan.regions_exact = all(splits[0].missing is not None for splits in tree.splits_at if splits)
        if len(outputs) == 1:
            (figure, type), constant = figures[outputs[0]], cache(spell.constant)
            test = column_tests(spell, columns)
            plan.outputs[outputs[0]] = leaf_case(spell, tree, test, lambda at: constant(figure(at), type))
            return plan
        number = {position: at for at, position in enumerate(tree.leaves)}
        test = column_tests(spell, columns, stage_categories(plan, spell, columns, [tree]))
        (leaf,) = plan.stage("leaf", [leaf_case(spell, tree, test, lambda at: integer(number[at]))])
        for output in outputs:
            figure, type = figures[output]
            plan.outputs[output] = spell.lookup(leaf, [*map(figure, tree.leaves)], type)
        return plan

    def describe(self) -> str:
        return "\n".join(tree_lines(self))

    def facts(self) -> dict[str, Any]:
        return {"nodes": len(self.tree), "leaves": len(self.tree.leaves), "depth": max(self.tree.depths)}

    def tables(self) -> dict[str, Callable[[], Rows]]:
        makers = (tables.nodes, tables.rules, tables.importance, tables.candidates)
        return {make.__name__: partial(make, self) for make in makers}

    def _regions(self, spell: Spelling) -> list[Region]:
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
