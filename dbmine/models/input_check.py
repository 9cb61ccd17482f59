"""Say when the rows to be scored are not like those of training, from a bounded sample of them."""

import re
from collections.abc import Collection

from dbmine.call import Call
from dbmine.columns.types import family
from dbmine.engines.fragments import sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, plural
from dbmine.models.fitted import About
from dbmine.models.plans import stages
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.plan import Plan

_SAMPLE_ROWS, _SAMPLE_CELLS = 5000, 50_000
_MOST_NOTES = 10
_DM_CALL = re.compile(r"\bdm_\w+\W*\(", re.I)


def check_inputs(call: Call, about: About, source: Table, read: Collection[str]) -> None:
    """Note how the inputs that are `read` depart from training, in the source's first rows."""
    seen = about.seen_raw
    columns = [column for column in about.reads if column.name in read and column.name in seen]
    if not columns or (not source.readable and _DM_CALL.search(source.sql.text)):
        return
    engine, limit = call.engine, max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(columns)), 100)
    spell = ExpressionBuilder(engine.dialect, source, engine=engine)
    cells = {  # NaN is left in, since testing for it would double the time to plan a wide row
        f"_dm_{at}": spell.column(c) if c.categorical else spell.number(c, bounded=True)
        for at, c in enumerate(columns)
    }
    head = engine.native(
        sql("SELECT * FROM {rows} AS source LIMIT {limit}", rows=source.sql, limit=limit + 1)
    )
    query = stages.query(spell, Plan(), f"({head})", stages.Selection(cells, kept=[]))
    try:
        sample = engine.fetch(sql("SELECT * FROM {rows} AS sampled", rows=engine.embed(query.text)))
    except Error:
        if source.readable:
            raise
        return  # a temporary table, say, which only the caller's own query can see
    of = f"the first {limit:,} rows" if len(sample) > limit else f"the {plural(len(sample), 'row')} scored"
    notes = [
        note
        for column, values in zip(columns, zip(*sample[:limit], strict=True), strict=False)
        for note in seen[column.name].departures(
            column,
            family(source.schema[source.find(column.name)]),
            [x if x == x else None for x in values],
            of,
        )
    ]
    for note in notes[:_MOST_NOTES]:
        call.note(note)
    if more := notes[_MOST_NOTES:]:
        call.note(f"The inputs differ from training in {plural(len(more), 'more way')}.")
