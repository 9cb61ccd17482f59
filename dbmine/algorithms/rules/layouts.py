"""Recognise baskets that are not a long table: joined in a cell, padded to a row, or a column a product."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from dbmine.algorithms.rules.baskets import Layout
from dbmine.call import Call
from dbmine.columns.roles import aggregate
from dbmine.columns.types import NUMBERS, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, literal, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, plural, quoted

_SEPARATORS = (",", ";", "|", "\t")
_YES, _NO = ("true", "t", "yes", "y", "1", "x"), ("false", "f", "no", "n", "0", "", "?")
_GLANCE = 500
"""Rows that may rule a layout out. Only all the rows can rule one in, so their order does not matter."""


def lone_list(source: Table, groups: list[str]) -> str | None:
    """The list column of a source that has nothing else, or only a key beside it."""
    columns = [column for column in source.schema if column not in groups]
    lists = [column for column in columns if source.schema[column].endswith("]")]
    return lists[0] if len(lists) == 1 and len(columns) <= 2 else None


def split_cells(call: Call, layout: Layout, separator: str | None) -> Layout:
    """The layout with its item column as a list, if each cell joins several items."""
    source, item, engine = layout.source, layout.item, call.engine
    if separator is not None and (not separator or family(source.schema[item]) != "text"):
        raise Error(f'separator must be some text that joins the items in a text column, unlike "{item}".')
    if family(source.schema[item]) != "text":
        return layout
    if (
        separator is None
        and layout.keys
        and _keys_repeat(engine, _glance(source, [*layout.keys, *layout.groups]), layout)
    ):
        return layout
    source = engine.pin(source, dict.fromkeys([*layout.keys, *layout.groups, item]))
    if separator is None:
        separator = _separator(engine, source, item)
        if separator is None and not layout.keys:
            raise Error(
                f'"{item}" is not a list, so basket must name the column that ties lines together. '
                "If each cell joins several items, give their separator."
            )
        if separator is None or (layout.keys and _keys_repeat(engine, source.sql, layout)):
            return replace(layout, source=source)
        call.note(f'"{item}" is split into items at each {separator!r}. Set separator to choose another.')
    return _listed(replace(layout, source=source), _pieces(engine, source, item, separator))


def whole_rows(call: Call, source: Table, groups: list[str]) -> Layout | None:
    """The layout of a source, given with no roles, if each row holds a basket as joined or padded text."""
    columns = [column for column in source.schema if column not in groups]
    texts = [column for column in columns if source.schema[column] == "VARCHAR"]
    for cells in (columns, columns[1:]):  # the first column may be a key, or a count of the items
        if len(cells) > 2 and set(cells[:2]) <= set(texts) and _padded(call.engine, source, cells):
            call.note(
                f"Each row is taken as a basket, with an item in each of {quoted(cells, 3)}. "
                "To mine those as a table's columns, name them in features."
            )
            return _listed(Layout(source, [], cells[0], groups), sql("[{x}]", x=[*map(_text, cells)]))
    joined = [c for c in texts if _joins_items(call.engine, source, c)] if len(columns) <= 4 else []
    if len(joined) != 1:
        return None
    call.note(f'Each row is taken as a basket of the items in "{joined[0]}".')
    return split_cells(call, Layout(source, [], joined[0], groups), None)


@dataclass(frozen=True)
class Products:
    """Columns that each say whether a row's basket holds one product."""

    columns: list[str]
    keys: list[str]
    """Other columns that only tell the rows apart."""

    def layout(self, source: Table, basket: list[str], groups: list[str]) -> Layout:
        items = [
            sql(
                "CASE WHEN {bought} THEN {item} END",
                bought=bought(name(c), source.schema[c]),
                item=literal(c),
            )
            for c in self.columns
        ]
        return _listed(Layout(source, basket, self.columns[0], groups), sql("[{items}]", items=items))


def bought(value: Sql, type: str) -> Sql:
    if family(type) == "text":
        return sql("lower(trim({x})) IN ({words})", x=cast(value, "VARCHAR"), words=[*map(literal, _YES)])
    return sql("{x} = {yes}", x=value, yes=literal(True if type == "BOOLEAN" else 1))


def product_columns(call: Call, source: Table, columns: list[str], declared: list[str]) -> Products | None:
    """Find yes-or-no columns, if they make up so much of a table that its rows are baskets."""
    engine, schema = call.engine, source.schema
    flags = [c for c in columns if family(schema[c]) in ("boolean", "text", *NUMBERS) and c not in declared]
    if len(flags) < (least := max(2, (len(columns) - 2) / 2)):
        return None
    unlike = aggregate(
        engine, _glance(source, flags), [_count(_says_neither(name(c), schema[c])) for c in flags]
    )
    flags = [column for column, found in zip(flags, unlike, strict=True) if not found]
    if len(flags) < least:
        return None
    figures = [_count(test(name(c), schema[c])) for c in flags for test in (bought, _says_neither)]
    count, *found = aggregate(engine, source.sql, [sql("count(*)"), *figures])
    ticks = {c: yes for c, yes, neither in zip(flags, found[::2], found[1::2], strict=True) if not neither}
    flags = list(ticks)
    others = [column for column in columns if column not in ticks]
    suspects = [c for c in others[:2] if family(schema[c]) in ("integer", "text") and c not in declared]
    different = aggregate(engine, source.sql, [sql("count(DISTINCT {x})", x=name(c)) for c in suspects])
    keys = [column for column, found in zip(suspects, different, strict=True) if found == count > 2]
    if not _are_products(ticks, schema, count, len(others) - len(keys)):
        return None
    call.note(
        f"{plural(len(flags), 'column')}, such as {quoted(flags[:1])}, are taken as products: a basket holds "
        "those that are true. To mine their false values too, name them in categorical."
    )
    return Products(flags, keys)


def _are_products(ticks: Mapping[str, int], schema: Mapping[str, str], rows: int, others: int) -> bool:
    """Beside other columns, yes and no are more often answers to questions, where each is of interest."""
    flags, sparse = len(ticks), sum(ticks.values()) <= 0.4 * rows * len(ticks)
    if sum(map(bool, ticks.values())) < 2:
        return False
    typed = all(family(schema[column]) != "text" for column in ticks)
    return not others or (flags >= max(3, others) and (sparse or (typed and flags >= 3 * others)))


def _says_neither(value: Sql, type: str) -> Sql:
    if family(type) == "text":  # a long IN is planned as a join, which takes longer than a glance does
        words = literal(f"^({'|'.join(map(re.escape, (*_YES, *_NO)))})$")
        return sql("NOT regexp_matches(lower(trim({x})), {words})", x=cast(value, "VARCHAR"), words=words)
    if type == "BOOLEAN":
        return sql("FALSE")
    other = sql("{x} <> 0 AND {x} <> 1", x=value)
    return sql("{other} AND NOT isnan({x})", other=other, x=value) if family(type) == "float" else other


def _text(column: str) -> Sql:
    return cast(name(column), "VARCHAR")


def _count(condition: Sql) -> Sql:
    return sql("count(CASE WHEN {condition} THEN 1 END)", condition=condition)


def _glance(source: Table, columns: Iterable[str]) -> Sql:
    cells = [*map(name, dict.fromkeys(columns))]
    return sql(
        "(SELECT {cells} FROM {rows} AS source LIMIT {most})", cells=cells, rows=source.sql, most=_GLANCE
    )


def _keys_repeat(engine: Engine, rows: Sql, layout: Layout) -> bool:
    keys = [*map(name, dict.fromkeys([*layout.keys, *layout.groups]))]
    query = "SELECT 1 FROM {rows} AS source GROUP BY {keys} HAVING count(*) > 1 LIMIT 1"
    return bool(engine.fetch(sql(query, rows=rows, keys=keys)))


def _separator(engine: Engine, source: Table, column: str) -> str | None:
    """The mark that most cells hold, if a fifth do. A space joins only numbers, since names have spaces."""
    text = _text(column)
    marks = [_count(sql("strpos({x}, {mark}) > 0", x=text, mark=literal(mark))) for mark in _SEPARATORS]
    numbers = _count(sql("regexp_matches({x}, '^ *[0-9]+( +[0-9]+)+ *$')", x=text))
    cells, *holding = aggregate(engine, source.sql, [sql("count({x})", x=text), *marks, numbers])
    return (*_SEPARATORS, " ")[holding.index(max(holding))] if 5 * max(holding) >= max(cells, 1) else None


def _pieces(engine: Engine, source: Table, column: str, separator: str) -> Sql:
    """A cell's items. Where every cell is a printed list, its brackets and quotes are no part of them."""
    text, mark = _text(column), literal(separator)
    plain = _count(sql(r"NOT regexp_matches({x}, '^(\[.*\]|\{.*\}|)$')", x=text))
    if not aggregate(engine, source.sql, [plain])[0]:
        ends, between = literal(r"""^.\s*['"]?|['"]?\s*.$"""), literal(r"""['"]\s*,\s*['"]""")
        bare = "regexp_replace(regexp_replace({x}, {ends}, '', 'g'), {between}, ',', 'g')"
        text = sql(bare, x=text, ends=ends, between=between)
    return sql("string_split({text}, {mark})", text=text, mark=mark)


def _joins_items(engine: Engine, source: Table, column: str) -> bool:
    """Unlike prose or "Last, First", the pieces recur, and their number varies."""
    if (separator := _separator(engine, source, column)) is None:
        return False
    query = engine.step("rules/pieces", pieces=_pieces(engine, source, column, separator), rows=source.sql)
    pieces, different, fewest, most = engine.one(query)
    return bool(2 * different <= pieces and fewest < most)


def _padded(engine: Engine, source: Table, columns: list[str]) -> bool:
    """Rows fill from the left to differing lengths, and the first columns draw on the same items."""
    cells = [sql("nullif(trim({x}), '')", x=_text(column)) for column in columns]
    gaps = [sql("{a} IS NULL AND {b} IS NOT NULL", a=a, b=b) for a, b in pairwise(cells)]
    figures = [_count(balanced("OR", gaps)), _count(sql("{a} = {b}", a=cells[0], b=cells[1]))]
    figures += [sql("count({x})", x=cell) for cell in (cells[0], cells[1], cells[-1])]
    if aggregate(engine, _glance(source, columns), figures[:1])[0]:
        return False
    gapped, repeated, first, second, last = aggregate(engine, source.sql, figures)
    if gapped or not second or 10 * repeated > second or last > 0.8 * first:
        return False
    (shared,) = engine.one(engine.step("rules/shared_items", a=cells[0], b=cells[1], rows=source.sql))
    return bool(3 * shared >= second)


def _listed(layout: Layout, items: Sql) -> Layout:
    """The same baskets, with a list of texts in place of the item column."""
    source, kept = layout.source, dict.fromkeys([*layout.keys, *layout.groups])
    cells = [*map(name, kept), alias(items, layout.item)]
    rows = sql("(SELECT {cells} FROM {rows} AS source)", cells=cells, rows=source.sql)
    schema = {**{column: source.schema[column] for column in kept}, layout.item: "VARCHAR[]"}
    return replace(layout, source=Table(source.label, rows, schema, source.stable), trimmed=True)
