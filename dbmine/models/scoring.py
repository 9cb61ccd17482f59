"""A model's outputs beside a source's columns: for `predict`, a stored model's macros, and exports."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dbmine.call import Call
from dbmine.columns.targets import probability_columns
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, quoted
from dbmine.models.fitted import Fitted
from dbmine.models.input_check import check_inputs
from dbmine.models.plans import literals, stages
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.plan import Plan
from dbmine.models.plans.stages import Selection


def scored(
    engine: Engine,
    model: Fitted,
    source: Table,
    outputs: Sequence[str],
    prefix: str = "",
    noting: Call | None = None,
) -> Sql:
    """Every column of the source and then the outputs, to follow FROM.

    A call that is `noting` is told how the source departs from the training rows.
    """
    spell = model.about.transform.bind(ExpressionBuilder(engine.dialect, source, engine=engine))
    plan = model.plan(spell, outputs)
    rows = _query(engine, spell, source, plan, select(spell, model, plan, outputs, prefix))
    if noting:
        check_inputs(noting, model.about, source, spell.readings)
    return rows


def ranked(call: Call, model: Fitted, source: Table, prefix: str) -> tuple[Sql, list[str]]:
    """A classifier's `scored` rows with every probability, and the columns of any log odds."""
    assert model.about.target
    spell = model.about.transform.bind(ExpressionBuilder(call.engine.dialect, source, engine=call.engine))
    outputs = ["prediction", *probability_columns(model.about.target)]
    plan = model.plan(spell, outputs)
    log_odds = {f"log_odds_{at}": node for at, node in enumerate(plan.log_odds() if plan.log_odds else ())}
    plan.outputs.update(log_odds)
    selection = select(spell, model, plan, [*outputs, *log_odds], prefix)
    check_inputs(call, model.about, source, spell.readings)
    return _query(call.engine, spell, source, plan, selection), [prefix + column for column in log_odds]


def _query(engine: Engine, spell: ExpressionBuilder, source: Table, plan: Plan, selection: Selection) -> Sql:
    refuse_clashes(source.label, source.schema, selection)
    may_join = engine.in_process and not source.stable
    rows = engine.native(engine.step("evaluation/fence", rows=source.sql) if may_join else source.query)
    return engine.embed(
        stages.query(spell, plan, f"({rows})", replace(selection, kept=[*source.schema])).text
    )


def select(
    spell: ExpressionBuilder, model: Fitted, plan: Plan, outputs: Sequence[str], prefix: str = ""
) -> Selection:
    """The outputs under their columns' names. Those of a transform take the place of its inputs."""
    inputs = {column.name for column in model.about.inputs} if plan.in_place and not prefix else set()
    inputs -= {*model.about.transform.added}
    added = {
        literals.column_name(spell.syntax, prefix + o): plan.outputs[o] for o in outputs if o not in inputs
    }
    return Selection(added, replaced={spell.name_of(o): plan.outputs[o] for o in outputs if o in inputs})


def refuse_clashes(label: str, columns: Iterable[str], selection: Selection) -> None:
    added = {name.lower() for name in selection.added}
    if clashes := [column for column in columns if column.lower() in added]:
        raise Error(f'{label} already has {quoted(clashes)}. Give a prefix, such as "model_".')
