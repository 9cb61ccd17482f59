"""A model's outputs beside a source's columns: for `predict`, a stored model's macros, and exports."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, quoted
from dbmine.models.fitted import Fitted, probability_columns
from dbmine.models.plans import literals, stages
from dbmine.models.plans.plan import Plan
from dbmine.models.plans.spelling import Spelling
from dbmine.models.plans.stages import Selection


def scored(engine: Engine, model: Fitted, source: Table, outputs: Sequence[str], prefix: str = "") -> Sql:
    """Every column of the source and then the outputs, to follow FROM."""
    spell = Spelling(engine.dialect, source, engine=engine)
    plan = model.plan(spell, outputs)
    return _query(engine, spell, source, plan, select(spell, model, plan, outputs, prefix))


def ranked(engine: Engine, model: Fitted, source: Table, prefix: str) -> tuple[Sql, list[str]]:
    """A classifier's `scored` rows with every probability, and the columns of any log odds."""
    assert model.about.target
    spell = Spelling(engine.dialect, source, engine=engine)
    outputs = ["prediction", *probability_columns(model.about.target)]
    plan = model.plan(spell, outputs)
    log_odds = {f"log_odds_{at}": node for at, node in enumerate(plan.log_odds() if plan.log_odds else ())}
    plan.outputs.update(log_odds)
    selection = select(spell, model, plan, [*outputs, *log_odds], prefix)
    return _query(engine, spell, source, plan, selection), [prefix + column for column in log_odds]


def _query(engine: Engine, spell: Spelling, source: Table, plan: Plan, selection: Selection) -> Sql:
    refuse_clashes(source.label, source.schema, selection)
    rows = engine.native(source.query)
    return engine.embed(
        stages.query(spell, plan, f"({rows})", replace(selection, kept=[*source.schema])).text
    )


def scalar_macro(model: Fitted, row: str) -> Sql:
    """The body of a macro that gives the model's first output for a row."""
    spell = Spelling(row=row, any_type=True, in_macro=True)
    output = model.outputs(False)[0]
    plan = model.plan(spell, [output])
    return Sql(stages.bound(spell, plan, plan.outputs[output]))


def table_macro(model: Fitted, rows: Sql) -> Sql:
    """The body of a macro that gives what `predict` does, for the rows of a query."""
    spell = Spelling(any_type=True, in_macro=True)
    outputs = model.outputs(False)
    plan = model.plan(spell, outputs)
    return Sql(stages.query(spell, plan, f"({rows.text})", select(spell, model, plan, outputs)).text)


def select(spell: Spelling, model: Fitted, plan: Plan, outputs: Sequence[str], prefix: str = "") -> Selection:
    """The outputs under their columns' names. Those of a transform take the place of its inputs."""
    inputs = {column.name for column in model.about.inputs} if plan.in_place and not prefix else set()
    added = {
        literals.column_name(spell.syntax, prefix + o): plan.outputs[o] for o in outputs if o not in inputs
    }
    return Selection(added, replaced={spell.name_of(o): plan.outputs[o] for o in outputs if o in inputs})


def refuse_clashes(label: str, columns: Iterable[str], selection: Selection) -> None:
    added = {name.lower() for name in selection.added}
    if clashes := [column for column in columns if column.lower() in added]:
        raise Error(f'{label} already has {quoted(clashes)}. Give a prefix, such as "model_".')
