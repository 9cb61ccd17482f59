"""A trained multilayer perceptron: how it is scored and shown."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, TypeAlias

from sqlglot import exp

from dbmine.algorithms.learners.encoding import Encoding, Matrix, check_shape
from dbmine.algorithms.learners.reading import dot, finished, score_count, weighted_sums
from dbmine.engines.tables import Rows
from dbmine.models.fitted import Fitted
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

Activation: TypeAlias = Literal["relu", "tanh", "logistic"]


@dataclass(frozen=True)
class Check:
    """A row of the history. A loss is the mean log loss, or the mean squared error."""

    epoch: float
    training_loss: float
    validation_loss: float | None
    learning_rate: float


@dataclass(frozen=True)
class Network(Fitted):
    encoding: Encoding
    layers: tuple[Matrix, ...]
    """A row for each unit: its bias, then its weights. The last layer gives the scores."""
    activation: Activation
    history: tuple[Check, ...]
    best: Check
    """Where the kept weights are from."""
    validation_rows: int

    def __post_init__(self) -> None:
        if not self.history:
            raise ValueError("its history is empty")
        units = [*map(len, self.layers[:-1]), score_count(self.about.target)]
        inputs = [self.encoding.width, *(count + 1 for count in units[:-1])]
        for layer, outputs, width in zip(self.layers, units, inputs, strict=True):
            check_shape(layer, outputs, width)

    def plan(self, spell: ExpressionBuilder, outputs: Sequence[str]) -> Plan:
        plan = Plan()
        sums = weighted_sums(plan, spell, self.encoding, self.layers[0])
        for layer in self.layers[1:]:
            units = plan.stage("unit", [self._activated(spell, total) for total in plan.stage("sum", sums)])
            sums = [dot(weights, units) for weights in layer]
        return finished(plan, spell, self.about.target, sums)

    def tables(self) -> dict[str, Callable[[], Rows]]:
        schema = dict.fromkeys(["epoch", "training_loss", "validation_loss", "learning_rate"], "DOUBLE")
        return {"history": lambda: Rows(schema, [astuple(check) for check in self.history])}

    def facts(self) -> dict[str, Any]:
        return {
            "layers": [len(list(self.encoding.terms())), *map(len, self.layers)],
            "epochs": self.history[-1].epoch,
            "best_epoch": self.best.epoch,
            "training_loss": self.best.training_loss,
            "validation_loss": self.best.validation_loss,
            "validation_rows": self.validation_rows,
        }

    def describe(self) -> str:
        best, shape = self.best, " -> ".join(map(str, self.facts()["layers"]))
        loss = "log loss" if self.about.target and self.about.target.classifies else "mean squared error"
        held_out = (
            f", {best.validation_loss:.4g} on {self.validation_rows:,} held-out rows"
            if best.validation_loss is not None
            else ""
        )
        return (
            f"Layers: {shape} ({self.activation})\n"
            f"Kept from epoch {best.epoch:g} of {self.history[-1].epoch:g}: "
            f"{loss} {best.training_loss:.4g} in training{held_out}"
        )

    def _activated(self, spell: ExpressionBuilder, total: Node) -> Node:
        if self.activation == "relu":
            return spell.greatest([total, nodes.double(0)])
        if self.activation == "logistic":
            return _logistic(spell, total)
        doubled = _logistic(spell, nodes.times(nodes.double(2), total))
        return nodes.minus(nodes.times(nodes.double(2), doubled), nodes.double(1))


def _logistic(spell: ExpressionBuilder, x: Node) -> Node:
    """With no positive power, so nothing overflows."""
    below = nodes.total([nodes.double(1), spell.exp(exp.Neg(this=exp.Abs(this=x)))])
    return nodes.divided(spell.exp(spell.least([x, nodes.double(0)])), below)
