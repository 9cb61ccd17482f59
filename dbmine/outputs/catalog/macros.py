"""The two macros with which any DuckDB client scores a stored model."""

import os
from collections.abc import Sequence
from dataclasses import replace

from dbmine.columns.targets import Target, probability_columns
from dbmine.engines.fragments import Sql, name, step
from dbmine.models.fitted import Fitted
from dbmine.models.plans import literals, nodes, stages
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan, at_threshold
from dbmine.models.scoring import select

_THRESHOLD, _PROBABILITIES = "threshold", "probabilities"
_OPTIONAL = "_dm_optional_"


class Macros:
    """A large model takes seconds to plan and write. So both share that, if one plan has all the outputs."""

    def __init__(self, model: Fitted) -> None:
        self._model, self._target, self._optional = model, _thresholded(model), _class_columns(model)
        # The macros differ in what goes before a column. No name or value of the model can hold this mark.
        row = os.urandom(16).hex()
        self._mark = f"{name(row).text}."
        self._spell = model.about.transform.bind(ExpressionBuilder(row=row, any_type=True, in_macro=True))
        self._first = model.outputs(False)[0]
        self._plan = self._planned([self._first])

    def options(self, table: bool) -> Sql:
        """What follows a macro's first parameter."""
        threshold = f", {_THRESHOLD} := NULL" if self._target else ""
        return Sql(threshold + (f", {_PROBABILITIES} := false" if table and self._optional else ""))

    def scalar(self, row: Sql) -> Sql:
        """The body of a macro that gives the model's first output for a row."""
        plan = replace(self._plan, outputs={self._first: self._plan.outputs[self._first]})
        if (target := self._target) and target.positive is not None:
            # A tree gives one output as one CASE, which is quicker than several by way of its leaf.
            column = probability_columns(target)[target.positive]
            rate = self._having([column]).outputs[column]
            _obey_threshold(self._spell, plan, target, [rate, rate])  # a prediction reads only this one
        text = stages.bound(self._spell, plan, plan.outputs[self._first])
        return Sql(text.replace(self._mark, f"{row.text}."))

    def table(self, rows: Sql) -> Sql:
        """The body of a macro that gives what `predict` does, for the rows of a query."""
        model, spell, target, optional = self._model, self._spell, self._target, self._optional
        plan = self._having(model.outputs(bool(target or optional)))
        if target:
            _obey_threshold(spell, plan, target, [plan.outputs[c] for c in probability_columns(target)])
        selection = select(spell, model, plan, model.outputs(bool(optional)))
        hidden = {literals.column_name(spell.syntax, column) for column in optional}
        added = {_OPTIONAL * (column in hidden) + column: x for column, x in selection.added.items()}
        text = stages.query(spell, plan, f"({rows.text})", replace(selection, added=added)).text
        query = Sql(text.replace(self._mark, ""))
        return step("catalog/optional_columns", "duckdb", query=query) if optional else query

    def _having(self, outputs: Sequence[str]) -> Plan:
        if self._plan.outputs.keys() >= {*outputs}:
            return replace(self._plan, outputs=dict(self._plan.outputs))
        return self._planned(outputs)

    def _planned(self, outputs: Sequence[str]) -> Plan:
        return stages.written(self._spell, self._model.plan(self._spell, outputs))


def _class_columns(model: Fitted) -> list[str]:
    """What `probabilities` adds, if the table macro can take it.

    It cannot where it would hide an input of the same name, or where a class has a NUL, as no name may.
    """
    always = model.outputs(False)
    added = [column for column in model.outputs(True) if column not in always]
    hides = any(column.name.lower() == _PROBABILITIES for column in model.about.inputs)
    return [] if hides or "\0" in "".join(added) else added


def _thresholded(model: Fitted) -> Target | None:
    """The target, if the macros can take a threshold. A parameter would hide an input of the same name."""
    target, inputs = model.about.target, {column.name.lower() for column in model.about.reads}
    fits = target and target.positive is not None and "probability" in model.outputs(False)
    return target if fits and _THRESHOLD not in inputs else None


def _obey_threshold(spell: ExpressionBuilder, plan: Plan, target: Target, rates: Sequence[Node]) -> None:
    """DuckDB puts the argument in as it binds the macro, and so drops the branch that is not taken."""
    unset = nodes.verbatim(f"{_THRESHOLD} IS NULL")
    refusal = "error('threshold must be from 0 to 1.')"
    cut = nodes.verbatim(f"CASE WHEN {_THRESHOLD} NOT BETWEEN 0 AND 1 THEN {refusal} ELSE {_THRESHOLD} END")
    for output, chosen in at_threshold(spell, target, rates, cut).items():
        if output in plan.outputs:
            plan.outputs[output] = nodes.case([(unset, plan.outputs[output])], chosen)
