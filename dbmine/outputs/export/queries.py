"""An export's query, around the pairs of rows and points that some dialects need for nearest neighbours."""

from dataclasses import replace

from dbmine.models.plans import nodes, stages
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.plan import Plan
from dbmine.models.plans.stages import Query, Selection


def query(spell: ExpressionBuilder, plan: Plan, source: str, selection: Selection) -> Query:
    if (pairing := spell.pairing) is None:
        return stages.query(spell, plan, source, selection)
    # The source is read once, so it does not matter in which order its rows are numbered.
    numbered = f"SELECT *, {spell.syntax.search.row_number} AS {pairing.row} FROM {source} AS _dm_source"
    pairs = f"(SELECT * FROM ({numbered}) AS _dm_numbered CROSS JOIN {pairing.table})"
    where = nodes.all_of([pairing.chosen, *filter(None, [selection.where])])
    scored = stages.query(spell, plan, pairs, replace(selection, where=where))
    if selection.kept is not None:
        return scored
    without = (spell.syntax.without or "").format(", ".join([pairing.row, *pairing.columns]))
    return replace(scored, body=f"SELECT * {without} FROM (\n{scored.body}\n) AS _dm_scored")
