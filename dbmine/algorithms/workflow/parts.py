"""Train and test parts. The arithmetic here is a promise: a change would move users' rows between parts."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbmine.backends.arrays import Flags, Ints
from dbmine.call import Call
from dbmine.columns import sampling
from dbmine.columns.added import added_shape, carried, with_added
from dbmine.columns.copies import has_true_copies
from dbmine.columns.dataset import Dataset
from dbmine.columns.groups import Groups, grouped, source_snapshot
from dbmine.columns.keys import entity_number, evident_key, whole_number
from dbmine.columns.roles import cleaned, profile
from dbmine.columns.sampling import (
    DRAWS,
    SMALL,
    drawn,
    drawn_by_content,
    drawn_by_entity,
    held_keys,
    quick_key,
    scrambled,
    tie_breakers,
)
from dbmine.columns.types import Column, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, name, sql, subquery
from dbmine.engines.tables import Table
from dbmine.errors import Error

_COPY_STEP = 1103515245


class _Drawing(NamedTuple):
    rows: Sql
    """Each with its `draw` and `g`."""
    together: bool
    """Whether rows that belong together share a draw."""


def parts(
    call: Call,
    source: Table,
    share: float,
    key: Sequence[str] | None,
    stratify: Sequence[str] | None,
    seed: int,
    prefix: str,
) -> Sql:
    engine, keys = call.engine, source.find_all(key)
    added_shape(source, {"part": "VARCHAR"}, prefix)
    source = engine.pin(source)
    strata = grouped(engine, source, stratify)
    if not strata.rows:
        raise Error(f"{source.label} has no rows.")
    along = carried(engine, source)
    drawing = (
        _Drawing(_by_key(strata, keys, along, seed), True)
        if keys
        else _by_content(call, strata, along, seed, key is None)
    )
    if isinstance(drawing, _Drawing):
        rows, together = drawing
    elif strata.columns:
        numbered = strata.numbered([alias(cell, column) for column, cell in along.items()])
        query = "(SELECT numbered.*, draw FROM {rows} AS numbered JOIN {draws} AS draws USING (place))"
        draws = engine.upload({"place": np.arange(1, strata.rows + 1), "draw": drawing})
        rows, together = sql(query, rows=numbered, draws=draws), False
    else:
        tested = engine.upload({"tested": _lowest(drawing, math.floor(strata.rows * share + 0.5))})
        return with_added(engine, source, tested, {"part": _part(name("tested"))}, prefix, in_order=True)
    cutoff = sql("{cutoff}", cutoff=round(share * DRAWS))
    if strata.columns or not keys:
        rows, cutoff = _with_cutoffs(engine, rows, [*map(name, along)], share, together), name("cutoff")
    part = _part(sql("draw < {cutoff}", cutoff=cutoff))
    return with_added(
        engine, source, rows, {"part": part}, prefix, in_order=bool(keys) and not strata.columns
    )


def _part(tested: Sql) -> Sql:
    return sql("CASE WHEN {tested} THEN 'test' ELSE 'train' END", tested=tested)


def _lowest(draws: Ints, quota: int) -> Flags:
    """As `workflow/cutoffs` does: equal draws that would pass the quota are all left out."""
    return draws < (np.partition(draws, quota)[quota] if quota < len(draws) else DRAWS)


def _by_content(call: Call, strata: Groups, along: dict[str, Sql], seed: int, guess: bool) -> _Drawing | Ints:
    """Each row with a draw from all of its values. Those of a small table are in memory, in its order."""
    engine, schema, whole = strata.engine, strata.source.schema, replace(strata, columns=[])
    columns, cells = {}, {}
    for at, (own, type) in enumerate(schema.items()):
        type = "VARCHAR" if family(type) == "other" else type
        columns[column := Column(own, type, family(type) in ("text", "boolean"))] = name(f"x{at}")
        cells[column] = alias(cleaned(engine, own, type), f"x{at}")
    snapshot = source_snapshot(call, whole, {c: safe for c, safe in columns.items() if c.family != "text"})
    held = snapshot.features if snapshot else {}
    rest = {column: safe for column, safe in columns.items() if safe not in held}
    unheld = whole.numbered([cells[column] for column in rest])
    profiled = profile(engine, unheld, rest)
    found = held | {feature.value: feature for feature in profiled}
    key = evident_key(engine, strata.source) if guess else None
    more = {**along, **({"entity": entity_number(engine, [key])} if key else {})}
    rows = strata.numbered(
        [*cells.values(), alias(1, "w"), *(alias(x, column) for column, x in more.items())]
    )
    features = [found[safe] for safe in columns.values()]
    training = Dataset(engine, rows, strata.rows, 0, features, None, False, [], seed, ("g", *more))
    training = replace(training, snapshots={rows: snapshot} if snapshot else {})
    widths = [3] if training.count > SMALL else []
    if key:
        call.note(f'"{key.name}" is taken as the key, so its rows stay together. To part them, give key=[].')
        return _Drawing(drawn_by_entity(training, drawn(training, widths)), True)
    if guess and has_true_copies(training):
        call.note("The copies of a row stay together. To part them, give key=[].")
        return _Drawing(drawn_by_content(training), True)
    return _held_draws(training, widths, unheld) if snapshot else _Drawing(drawn(training, widths), False)


def _held_draws(training: Dataset, widths: list[int], unheld: Sql) -> Ints:
    """What `drawn` gives. The engine reads the `unheld` columns, and orders the few rows that share a key."""
    engine, quick = training.engine, quick_key(training, widths)
    key = training.features if quick is None else quick
    fetched = {}
    if rest := [feature for feature in key if not training.held([feature])]:
        cells = [alias(sampling.whole_number(training, feature), f"v{at}") for at, feature in enumerate(rest)]
        found = engine.arrays(sql("SELECT {cells} FROM {rows} AS source", cells=cells, rows=unheld))
        fetched = dict(zip(rest, found.values(), strict=True))
    keys = held_keys(training, key, fetched)
    return scrambled(keys if quick is not None else _apart(training, keys))


def _apart(training: Dataset, keys: Ints) -> Ints:
    """As `columns/copies_apart` does, for which most rows are the first with their key."""
    engine, ordered = training.engine, np.sort(keys.astype(np.int32))
    apart: Ints = (keys + _COPY_STEP) % DRAWS
    if len(shared := np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))):
        listed = engine.upload({"place": shared + 1, "row_key": keys[shared]})
        keyed = sql(
            "FROM {rows} AS source JOIN {listed} AS listed USING (place)", rows=training.rows, listed=listed
        )
        holes = {"columns": name("place"), "alike": name("row_key"), "keyed": keyed}
        found = engine.arrays(engine.step("columns/copies_apart", order=tie_breakers(training), **holes))
        apart[found["place"] - 1] = found["row_key"]
    return apart


def _by_key(strata: Groups, keys: list[str], along: dict[str, Sql], seed: int) -> Sql:
    """Each row with a draw that only its key and the seed decide, whatever other rows there are."""
    engine, source = strata.engine, strata.source
    chance = random.Random(seed)
    cells = [alias(cell, column) for column, cell in along.items()]
    terms = [cast(int(chance.random() * DRAWS), "BIGINT")]
    for at, key in enumerate(keys):
        cells.append(alias(whole_number(engine, Column(key, source.schema[key], False)), f"x{at}"))
        term = "coalesce({x} % 2147483647, 1234567891) * {factor} % 2147483647"
        terms.append(sql(term, x=name(f"x{at}"), factor=1 + int(chance.random() * (DRAWS - 1))))
    keyed = engine.step("columns/keyed", terms=balanced("+", terms), rows=strata.numbered(cells))
    return subquery(engine.step("columns/draw", columns=[*map(name, ["g", *along])], keyed=keyed))


def _with_cutoffs(engine: Engine, rows: Sql, along: list[Sql], share: float, keyed: bool) -> Sql:
    """Each row with the `cutoff` that gives its stratum exactly its share of the rows, or of the keys."""
    if keyed:
        rows = engine.materialise(engine.step("workflow/key_strata", columns=along, drawn=rows))
        units = sql("(SELECT DISTINCT g, draw FROM {rows} AS drawn)", rows=rows)
    else:
        query = sql("SELECT {along}, draw, g FROM {rows} AS drawn", along=along, rows=rows)
        units = rows = engine.materialise(query)
    cutoffs = engine.materialise(engine.step("workflow/cutoffs", units=units, share=share, draws=DRAWS))
    return subquery(engine.step("workflow/with_cutoff", drawn=rows, cutoffs=cutoffs))
