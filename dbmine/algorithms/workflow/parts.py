"""Train and test parts. The arithmetic here is a promise: a change would move users' rows between parts."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dbmine.algorithms.workflow.draws import draws_in_memory
from dbmine.arrays import Ints
from dbmine.call import Call
from dbmine.columns import sampling
from dbmine.columns.added import added_shape, added_to_whole_rows, carried, whole_row, with_added
from dbmine.columns.copies import has_true_copies
from dbmine.columns.dataset import Dataset
from dbmine.columns.groups import Groups, grouped, source_snapshot
from dbmine.columns.keys import entity_number, evident_key, whole_number
from dbmine.columns.roles import aggregate, cleaned, profile
from dbmine.columns.sampling import (
    DRAWS,
    SMALL,
    drawn,
    drawn_by_content,
    drawn_by_entity,
    keyed_by,
    quick_key,
)
from dbmine.columns.types import Column, family
from dbmine.engines.fragments import Sql, alias, balanced, cast, name, sql, subquery
from dbmine.engines.tables import Table
from dbmine.errors import Error

Drawing = Callable[[dict[str, Sql]], Sql]
"""From expressions of the source to rows that have those, `g` and a `draw`, in the same order."""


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
    cut = _Cut(strata, share, prefix)
    if not keys:
        return _by_content(call, cut, seed, guess=key is None)
    drawing = partial(_by_key, strata, keys, seed)
    if strata.columns:
        return cut.of_strata(drawing(carried(engine, source)), together=True)
    return cut.below(drawing, round(share * DRAWS))


@dataclass(frozen=True)
class _Cut:
    """Gives the source with its parts, from the rows' draws."""

    strata: Groups
    share: float
    prefix: str

    def below(self, drawing: Drawing, cutoff: int) -> Sql:
        source, tested = self.strata.source, sql("draw < {cutoff}", cutoff=cutoff)
        return added_to_whole_rows(source, drawing(whole_row(source)), _part(tested), self.prefix)

    def of_all(self, drawing: Drawing) -> Sql:
        """With one stratum, the draws are made twice and never stored."""
        (cutoff,) = aggregate(self.strata.engine, self._cutoffs(drawing({})), [sql("max(cutoff)")])
        return self.below(drawing, int(cutoff))

    def of_strata(self, rows: Sql, together: bool) -> Sql:
        """Each stratum has exactly its share of the rows, or of the keys that stay `together`."""
        engine, source = self.strata.engine, self.strata.source
        along = [*map(name, carried(engine, source))]
        if together:
            rows = engine.materialise(engine.step("workflow/key_strata", columns=along, drawn=rows))
            units = sql("(SELECT DISTINCT g, draw FROM {rows} AS drawn)", rows=rows)
        else:
            query = sql("SELECT {along}, draw, g FROM {rows} AS drawn", along=along, rows=rows)
            units = rows = engine.materialise(query)
        cutoffs = self._cutoffs(units)
        rows = subquery(engine.step("workflow/with_cutoff", drawn=rows, cutoffs=cutoffs))
        return with_added(engine, source, rows, _part(sql("draw < cutoff")), self.prefix)

    def in_memory(self, draws: Ints) -> Sql:
        """As in `workflow/cutoffs`, equal draws that would pass the quota are all left out."""
        engine, source, quota = (
            self.strata.engine,
            self.strata.source,
            math.floor(len(draws) * self.share + 0.5),
        )
        if self.strata.columns:
            rows = self.strata.numbered([alias(x, column) for column, x in carried(engine, source).items()])
            listed = engine.upload({"place": np.arange(1, len(draws) + 1), "draw": draws})
            query = "(FROM {rows} AS numbered JOIN {listed} AS listed USING (place))"
            return self.of_strata(sql(query, rows=rows, listed=listed), together=False)
        cutoff = np.partition(draws, quota)[quota] if quota < len(draws) else DRAWS
        tested = engine.upload({"tested": draws < cutoff})
        return with_added(engine, source, tested, _part(name("tested")), self.prefix, in_order=True)

    def _cutoffs(self, units: Sql) -> Sql:
        """A part of an earlier split has only low draws, or high ones, so all of them must be sorted."""
        engine = self.strata.engine
        step = partial(engine.step, "workflow/cutoffs", units=units, share=self.share, draws=DRAWS)
        cutoffs = engine.materialise(step(deviations=6.0))
        (found,) = aggregate(engine, cutoffs, [sql("count(CASE WHEN NOT missed THEN 1 END) = max(strata)")])
        return cutoffs if found else engine.materialise(step(deviations=1e9))


def _part(tested: Sql) -> dict[str, Sql]:
    return {"part": sql("CASE WHEN {tested} THEN 'test' ELSE 'train' END", tested=tested)}


def _by_content(call: Call, cut: _Cut, seed: int, guess: bool) -> Sql:
    """Each row has a draw from its values."""
    strata, engine = cut.strata, call.engine
    key = evident_key(engine, strata.source) if guess else None
    along = carried(engine, strata.source) | ({"entity": entity_number(engine, [key])} if key else {})
    training = _profiled(call, strata, along, seed)
    widths = [3] if training.count > SMALL else []
    if key:
        call.note(f'"{key.name}" is taken as the key, so its rows stay together. To part them, give key=[].')
        return cut.of_strata(drawn_by_entity(training, drawn(training, widths)), together=True)
    if guess and has_true_copies(training):
        call.note("The copies of a row stay together. To part them, give key=[].")
        return cut.of_strata(drawn_by_content(training), together=True)
    quick = quick_key(training, widths)
    if training.snapshots:
        unheld = {f.column: f.value for f in training.features if not training.held([f])}
        return cut.in_memory(draws_in_memory(training, quick, _read(replace(strata, columns=[]), unheld, {})))
    if quick is None or strata.columns:
        return cut.of_strata(drawn(training, widths), together=False)

    def drawing(along: dict[str, Sql]) -> Sql:
        rows = _read(strata, {feature.column: feature.value for feature in quick}, along)
        keyed = keyed_by(replace(training, rows=rows), [sampling.whole_number(training, f) for f in quick])
        return subquery(engine.step("columns/draw", columns=[*map(name, ["g", *along])], keyed=keyed))

    return cut.of_all(drawing)


def _profiled(call: Call, strata: Groups, along: dict[str, Sql], seed: int) -> Dataset:
    """Every column is a feature. A snapshot has the source's order, which the strata's rows may not."""
    columns, whole = {}, replace(strata, columns=[])
    for at, (column, type) in enumerate(strata.source.schema.items()):
        type = "VARCHAR" if family(type) == "other" else type
        columns[Column(column, type, family(type) in ("text", "boolean"))] = name(f"x{at}")
    snapshot = source_snapshot(call, whole, {c: safe for c, safe in columns.items() if c.family != "text"})
    found = dict(snapshot.features if snapshot else {})
    rest = {column: safe for column, safe in columns.items() if safe not in found}
    found |= {feature.value: feature for feature in profile(call.engine, _read(whole, rest, {}), rest)}
    rows, features = _read(strata, columns, along), [found[safe] for safe in columns.values()]
    training = Dataset(call.engine, rows, strata.rows, 0, features, None, False, [], seed, ("g", *along))
    return replace(training, stream=0, snapshots={rows: snapshot} if snapshot else {})


def _read(strata: Groups, columns: dict[Column, Sql], along: dict[str, Sql]) -> Sql:
    cells = [
        sql("{x} AS {safe}", x=cleaned(strata.engine, c.name, c.type), safe=safe)
        for c, safe in columns.items()
    ]
    return strata.numbered([*cells, alias(1, "w"), *(alias(x, column) for column, x in along.items())])


def _by_key(strata: Groups, keys: list[str], seed: int, along: dict[str, Sql]) -> Sql:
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
