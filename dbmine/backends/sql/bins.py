"""Look inside some of a tree's bins: count their rows in finer parts, or by exact value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dbmine.backends.partition import BinReader, OpenBins
from dbmine.backends.sql.routing import flag
from dbmine.columns.counting.codes import Ints, sort_keys
from dbmine.columns.counting.counts import Measure, Observed
from dbmine.columns.counting.inputs import Input
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, balanced, cast, name, sql, subquery


class Placed(NamedTuple):
    """So many encoded rows, each with a `node` of at most `n_ids`."""

    engine: Engine
    inputs: Sequence[Input]
    view: Callable[[Sequence[Sql]], Sql]
    n_ids: int
    n_rows: int


def reader(rows: Placed, bins: OpenBins, measure: Measure) -> BinReader:
    engine, width = rows.engine, max(input.size for input in rows.inputs if input.exact)
    measured = [name("y"), *filter(None, [measure.weight])]
    each = [_of_feature(rows, bins, rows.inputs[at], width, measured) for at in np.unique(bins.feature)]
    opened = subquery(balanced("UNION ALL", each))
    number = (bins.feature * rows.n_ids + bins.node) * width + bins.code
    if bins.n_parts > 1:
        if bins.n_rows <= rows.n_rows:  # they are read twice. Unless they are sorted, DuckDB takes one thread
            opened = engine.materialise(sql("SELECT * FROM {opened} AS opened ORDER BY place", opened=opened))
        first = np.arange(len(number)) * bins.n_parts
        listed = engine.upload(
            {"bin": number, "first_place": first, "low": bins.low, "high": bins.high, "scale": bins.scale}
        )
        opened = subquery(
            engine.step(
                "trees/bin_parts", opened=opened, bins=listed, last_part=bins.n_parts - 1, measured=measured
            )
        )

    def read(places: Ints | None) -> tuple[Ints, Ints, Observed]:
        wanted = opened
        if places is not None and (bins.n_parts > 1 or len(places) < len(number)):
            listed = engine.upload({"place": places if bins.n_parts > 1 else number[places]})
            query = "(SELECT * FROM {opened} AS opened WHERE place IN (SELECT place FROM {listed} AS listed))"
            wanted = sql(query, opened=opened, listed=listed)
        step, keys = (
            "trees/count_parts" if places is None else "trees/count_values",
            [name("place"), *measure.keys],
        )
        found = engine.arrays(engine.step(step, opened=wanted, figures=measure.figures, keys=keys))
        place = np.asarray(found["place"], np.int64)
        if bins.n_parts == 1:
            place = (order := np.argsort(number))[np.searchsorted(number, place, sorter=order)]
        # Of the two values one is 0, whose key is 0.
        key = sort_keys(np.asarray(found["real_value"])) + sort_keys(np.asarray(found["whole_value"]))
        return place, key, measure.read(found)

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


def _of_feature(rows: Placed, bins: OpenBins, input: Input, width: int, measured: list[Sql]) -> Sql:
    node, code = (array[bins.feature == input.position] for array in (bins.node, bins.code))
    flags = np.zeros((rows.n_ids + 1, width), np.bool_)
    flags[node, code] = True
    cell = sql("node * {width} + {code}", width=width, code=input.code)
    return rows.engine.step(
        "trees/open_bins",
        placed=rows.view([input.code, input.key]),
        first_bin=cast(input.position * rows.n_ids * width, "BIGINT"),
        cell=cell,
        whole=cast(0, "BIGINT") if input.real else input.key,
        real=input.key if input.real else cast(0, "DOUBLE"),
        measured=measured,
        code=input.code,
        lowest=int(code.min()),
        highest=int(code.max()),
        last_node=int(node.max()),
        is_open=flag(flags[: node.max() + 1].ravel(), cell),
    )
