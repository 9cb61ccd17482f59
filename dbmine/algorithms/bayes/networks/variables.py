"""A node of a Bayesian network: a column's states, and their probabilities given its parents."""

from dataclasses import dataclass

from dbmine.columns.counting.bins import interval_labels
from dbmine.columns.types import Column, Value, label
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.intervals import by_interval
from dbmine.models.plans.nodes import Node

OTHER = "(other)"


@dataclass(frozen=True)
class Variable:
    """Its states are NULL if `missing`, then its `values` or bins, then all rarer values if `other`."""

    column: Column
    missing: bool
    values: tuple[Value, ...]
    cuts: tuple[Value, ...]
    means: tuple[float, ...]
    """Of each bin, as a `Feature.number`."""
    other: bool
    shares: tuple[float, ...]
    """Of each state among the training rows."""
    parents: tuple[int, ...]
    strengths: tuple[float, ...]
    """For each parent, what the network's score would lose without its arc."""
    probabilities: tuple[float, ...]
    """By each parent's state in turn and then its own, with the last varying fastest."""

    def __post_init__(self) -> None:
        bins = 0 if self.column.categorical else len(self.cuts) + 1
        if (
            len(self.means) != bins
            or len(self.labels) != self.size
            or len(self.strengths) != len(self.parents)
        ):
            raise ValueError(f"the parts of {self.column.name} do not fit together")

    @property
    def size(self) -> int:
        return len(self.shares)

    @property
    def own_states(self) -> range:
        """Those of its values or bins."""
        return range(self.missing, self.size - self.other)

    @property
    def labels(self) -> list[str | None]:
        own = map(label, self.values) if self.column.categorical else interval_labels(self.cuts)
        return [*[None] * self.missing, *own, *[OTHER] * self.other]

    def state(self, spell: ExpressionBuilder) -> Node:
        """A row's state, or `size` where the network has none for its value, which is then unknown."""
        own = [nodes.integer(state) for state in self.own_states]
        null = nodes.integer(0 if self.missing else self.size)
        if not self.column.categorical:
            return by_interval(spell, self.column, self.cuts, own, null)
        rest = nodes.integer(self.size - self.other)
        listed = spell.mapping(self.column, dict(zip(self.values, own, strict=True)), rest)
        return (
            nodes.case([(spell.missing(self.column), null)], listed) if self.missing or self.other else listed
        )
