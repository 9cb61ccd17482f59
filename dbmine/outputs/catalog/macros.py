"""The two macros with which any DuckDB client scores a stored model."""

from collections.abc import Sequence
from dataclasses import replace

from dbmine.columns.targets import Target, probability_columns
from dbmine.engines.fragments import Sql, step
from dbmine.models.fitted import Fitted
from dbmine.models.plans import literals, nodes, stages
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan, at_threshold
from dbmine.models.scoring import select

_THRESHOLD, _PROBABILITIES = "threshold", "probabilities"
_THRESHOLD_OPTION = f", {_THRESHOLD} := NULL"
_OPTIONAL = "_dm_optional_"


def scalar_macro(model: Fitted, row: str) -> tuple[Sql, Sql]:
    """The options and the body of a macro that gives the model's first output for a row."""
    spell = model.about.transform.bind(ExpressionBuilder(row=row, any_type=True, macro="scalar"))
    first, target = model.outputs(False)[0], _thresholded(model)
    rated = [probability_columns(target)[target.positive]] if target and target.positive is not None else []
    plan = stages.written(spell, model.plan(spell, [first, *rated]))
    if target:
        _obey_threshold(spell, plan, target, [plan.outputs[rated[0]]] * 2)  # a prediction reads only this one
    return Sql(_THRESHOLD_OPTION if target else ""), Sql(stages.bound(spell, plan, plan.outputs[first]))


def table_macro(model: Fitted, rows: Sql) -> tuple[Sql, Sql]:
    """The options and the body of a macro that gives what `predict` does, for the rows of a query."""
    spell = model.about.transform.bind(ExpressionBuilder(any_type=True, macro="table"))
    target, optional = _thresholded(model), _class_columns(model)
    plan = stages.written(spell, model.plan(spell, model.outputs(bool(target or optional))))
    if target:
        _obey_threshold(spell, plan, target, [plan.outputs[c] for c in probability_columns(target)])
    selection = select(spell, model, plan, model.outputs(bool(optional)))
    hidden = {literals.column_name(spell.syntax, column) for column in optional}
    added = {_OPTIONAL * (column in hidden) + column: x for column, x in selection.added.items()}
    query = Sql(stages.query(spell, plan, f"({rows.text})", replace(selection, added=added)).text)
    options = Sql(_THRESHOLD_OPTION * bool(target) + f", {_PROBABILITIES} := false" * bool(optional))
    return options, step("catalog/optional_columns", "duckdb", query=query) if optional else query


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
    if spell.macro == "scalar":  # error() is volatile, which DuckDB 2 does not allow in a window's ORDER BY
        refusal = f"CAST('threshold must be from 0 to 1, not ' || {_THRESHOLD} AS DOUBLE)"
    cut = nodes.verbatim(f"CASE WHEN {_THRESHOLD} NOT BETWEEN 0 AND 1 THEN {refusal} ELSE {_THRESHOLD} END")
    for output, chosen in at_threshold(spell, target, rates, cut).items():
        if output in plan.outputs:
            plan.outputs[output] = nodes.case([(unset, plan.outputs[output])], chosen)
