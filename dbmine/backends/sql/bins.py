"""Look inside some of a tree's bins: count their rows in finer parts, or by exact value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dbmine.backends.partition import BinReader, OpenBins
from dbmine.backends.sql.routing import flag, lookup
from dbmine.columns.counting.codes import Bins, Ints, sort_keys
from dbmine.columns.counting.counts import Measure, Observed
from dbmine.columns.counting.inputs import Input
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, balanced, cast, name, sql, subquery

_STORING_COST, _PLANNING_COST, _FLAG_COST = 12, 500_000, 16
"""In tests of a row: what it takes to store one, to plan a feature's scan, and to parse one of its flags."""


class Placed(NamedTuple):
    """Encoded rows, each with a `node` of at most `n_ids`."""

    engine: Engine
    inputs: Sequence[Input]
    view: Callable[[Sequence[Sql]], Sql]
    n_ids: int
    n_rows: int


def reader(rows: Placed, bins: OpenBins, measure: Measure) -> BinReader:
    """Bins that are read twice have their values stored, if that costs less than to find them again."""
    engine, width = rows.engine, max(input.size for input in rows.inputs if input.exact)
    number, n_parts = (bins.feature * rows.n_ids + bins.node) * width + bins.code, bins.n_parts
    order, every = np.argsort(number), np.arange(len(number))

    def opened(some: Ints) -> Sql:
        each = [
            _opened(rows, bins._replace(node=bins.node[own], code=bins.code[own]), input, width, measure)
            for input in rows.inputs
            if len(own := some[bins.feature[some] == input.position])
        ]
        return subquery(balanced("UNION ALL", each))

    def count(step: str, some: Ints, **holes: Hole) -> Sql:
        keys = [name("place"), *measure.keys]
        return engine.step(step, opened=opened(some), figures=measure.figures, keys=keys, **holes)

    scanned, stored = (rows.n_rows + _PLANNING_COST) * len(np.unique(bins.feature)), None
    if n_parts > 1 and bins.n_rows <= min(scanned // _STORING_COST, engine.resources.rows_within(64)):
        stored = engine.materialise(count("trees/count_values", every, wanted=sql("TRUE")))

    def query(places: Ints | None) -> Sql:
        if places is None and stored:
            keys = [name("place"), *[name("label")] * bool(measure.label)]
            return engine.step("trees/count_parts", opened=stored, figures=measure.totals, keys=keys)
        if places is None:
            return count("trees/count_parts", every)
        wanted = sql("TRUE")
        if n_parts > 1:
            listed = {"place": number[places // n_parts] * float(n_parts) + places % n_parts}
            wanted = engine.step("trees/among_places", listed=engine.upload(listed))
        if stored:
            return sql("SELECT * FROM {stored} AS counted WHERE {wanted}", stored=stored, wanted=wanted)
        return count("trees/count_values", np.unique(places // n_parts), wanted=wanted)

    def read(places: Ints | None) -> tuple[Ints, Ints, Observed]:
        found = engine.arrays(query(places))
        bin, part = np.divmod(np.asarray(found["place"], np.int64), n_parts)
        # Of the two values one is 0, whose key is 0.
        key = sort_keys(np.asarray(found["real_value"])) + sort_keys(np.asarray(found["whole_value"]))
        return order[np.searchsorted(number[order], bin)] * n_parts + part, key, measure.read(found)

    return read


def floors(engine: Engine, coded: Sql, input: Input, cuts: Ints) -> Ints:
    """For each of some keys, the greatest key of any row that does not exceed it."""
    tops = input.code_keys[1:-1]
    points = np.union1d(cuts, tops)  # a cut below all of its own bin falls back on the top of an earlier one
    with engine.scope():
        code = np.searchsorted(tops, points) + 1
        listed = engine.upload({"code": code, "point": input.numbers(points), "cut": points})
        query = engine.step("trees/floors", cuts=listed, code=input.code, value=input.key, coded=coded)
        found = np.unique(sort_keys(np.asarray(engine.arrays(query)["greatest_value"])))
    return found[np.searchsorted(found, cuts, side="right") - 1]


def _opened(rows: Placed, bins: OpenBins, input: Input, width: int, measure: Measure) -> Sql:
    cells, cell = bins.node * width + bins.code, sql("node * {width} + {code}", width=width, code=input.code)
    if (n_cells := (rows.n_ids + 1) * width) * _FLAG_COST <= rows.n_rows:
        is_open = flag(np.bincount(cells, minlength=n_cells) > 0, cell)
    else:
        flags = np.bincount(cells, minlength=cells.max() + 2) > 0
        is_open = flag(flags, sql("least({cell}, {last})", cell=cell, last=len(flags) - 1))
    low, high = int(bins.code.min()), int(bins.code.max())
    if 4 * (high - low) < input.size:  # a quick test first pays only if few rows pass it
        near = sql("{code} BETWEEN {low} AND {high}", code=input.code, low=low, high=high)
        is_open = sql("{near} AND {is_open}", near=near, is_open=is_open)
    return rows.engine.step(
        "trees/open_bins",
        placed=rows.view([input.code, input.key]),
        first_bin=cast(input.position * rows.n_ids * width, "BIGINT"),
        cell=cell,
        n_parts=bins.n_parts,
        part=_part(input, bins.n_parts) if bins.n_parts > 1 else 0,
        whole=0 if input.real else input.key,
        real=input.key if input.real else 0.0,
        measured=[name("y"), *filter(None, [measure.weight])],
        is_open=is_open,
    )


def _part(input: Input, n_parts: int) -> Sql:
    """A greater value of a bin never gets a lower part."""
    if isinstance(input.mapper, Bins) and input.mapper.curve:
        inside = sql("{place} - ({code} - 1)", place=input.mapper.curve.place(input.key), code=input.code)
    else:
        low, high = input.bin_ends
        value = sql(
            "greatest(least({x}, {high}), {low})",
            x=cast(input.key, "DOUBLE"),
            low=low.item(0),
            high=high.item(-1),
        )
        inside = sql(
            "({x} - {low}) / {span}",
            x=value,
            low=lookup(low, input.code),
            span=lookup((high - low).clip(1e-150), input.code),
        )
        inside = sql("greatest(least({inside}, 1e0), 0e0)", inside=inside)
    return sql("floor(({inside}) * {scale})", inside=inside, scale=n_parts - 0.5)
