"""Lines that Python has read, from a text file or a sheet, as a table or as a basket each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, name, sql
from dbmine.engines.readers.cells.columns import Cells, uploaded
from dbmine.engines.readers.cells.layout import Line, holds_baskets, layout_of, numbers_items, rows_of
from dbmine.engines.readers.request import Request, setting
from dbmine.engines.readers.values.categories import categories, tallies

BASKETS = {"items": "VARCHAR[]"}


def wants_baskets(head: Sequence[Line], request: Request) -> bool:
    asked = request.options.get("baskets")
    return request.baskets and holds_baskets(head) if asked is None else asked


def cells_of_lines(
    engine: Engine, head: Sequence[Line], rest: Iterable[Line], label: str, request: Request
) -> Cells:
    options = request.options
    if wants_baskets(head, request):
        return _baskets(engine, head, rest, label, request)
    layout = layout_of(head, label, request)
    schema, notes = dict.fromkeys(layout.names, "VARCHAR"), list(layout.notes)
    rows = uploaded(
        engine, schema, rows_of(chain(head, rest), layout, label, options.get("footer") or 0, notes)
    )
    return Cells(rows, schema, False, tuple(notes), has_blank_rows=True, unnamed=layout.unnamed)


def _baskets(
    engine: Engine, head: Sequence[Line], rest: Iterable[Line], label: str, request: Request
) -> Cells:
    options = request.options
    first = next((line for line in head if line.filled and line.number > (options.get("skip") or 0)), None)
    header = first and options.get("header", numbers_items(first))
    start = first.number + bool(header) if first else 1
    lines = (line.filled for line in chain(head, rest) if line.number >= start and not line.is_remark)
    rows = uploaded(engine, BASKETS, ([items] for items in lines if items))
    rows = _spelt_alike(engine, rows, options.get("letter_case"))
    way_out = "" if "baskets" in options else f" If it is a table, give {setting('baskets', False)}."
    below = " below its header" if header else ""
    return Cells(rows, BASKETS, False, (f"Each line of {label}{below} is read as a basket.{way_out}",))


def _spelt_alike(engine: Engine, baskets: Sql, case: str | None) -> Sql:
    """Items are categories like any others, of which letter case makes no new ones."""
    items = sql("(SELECT unnest(items) AS item FROM {baskets})", baskets=baskets)
    (tally,) = tallies(engine, items, [name("item")], (), is_large=False)
    found = categories(tally, None, (), case)
    changes: dict[str, str | None] = {item: to for item, to in found.changes.items() if to is not None}
    if not changes:
        return baskets
    spelt = replace(found, changes=changes).tidied(name("item"))
    query = "SELECT list_transform(items, lambda item: {spelt}) AS items FROM {baskets}"
    return engine.materialise(sql(query, spelt=spelt, baskets=baskets))
