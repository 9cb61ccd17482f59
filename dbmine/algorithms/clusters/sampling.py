"""A bounded sample that stands for the table: a lightweight coreset (Bachem, Lucic and Krause 2018).

A row is taken with odds that grow with its weight and its distance from the mean, so that a few extreme
rows are not missed, and is weighted by the inverse. The sample depends only on the rows and the seed.
"""

import math
import random
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbmine.algorithms.clusters.space import Space
from dbmine.arrays import content_keys
from dbmine.backends.clusters import Cells, Floats, Ints
from dbmine.backends.memory.clusters import Points
from dbmine.call import Call
from dbmine.columns.deciles import keep_deciles, sample_rows
from dbmine.columns.sampling import DRAWS, different_draws
from dbmine.engines.fragments import Sql, balanced, name, sql, subquery

_OUTLYING = 5
_MEDIAN_ROWS = 2_001


def sampled(call: Call, space: Space, size: int) -> tuple[Space, Points]:
    """About `size` different rows, `in_order`."""
    return in_order(*_fetch(call, space, size))


def in_order(space: Space, found: Cells, whole: bool) -> tuple[Space, Points]:
    """Each different row once, in a fixed order, and the space as measured from about their medians.

    From a mean, one enormous value would blur all the others. If they are the `whole`, they are `fetched`.
    """
    cells, n_numbers = np.empty((space.width, len(found.weight))), len(space.numbers)
    np.add(found.values, 0.0, out=cells[:n_numbers])  # minus zero becomes zero
    cells[n_numbers:] = np.reshape(found.codes, (-1, len(found.weight)))
    for at in space.gaps:
        cells[at, np.isnan(cells[at])] = np.nan  # with the same bits, whoever made it
    order, starts = _order(cells)
    cells = cells.take(order[starts], axis=1)
    weight = np.add.reduceat(found.weight[order], starts)
    copies = None if found.copies is None else np.add.reduceat(found.copies[order], starts)
    merged = Cells(cells[:n_numbers], cells[n_numbers:].astype(np.intp), weight, copies)
    first = cells[:n_numbers, :_MEDIAN_ROWS]
    origins = np.sort(first, axis=1)[:, first.shape[1] // 2]
    for at in space.gaps:
        known = np.sort(cells[at, ~np.isnan(cells[at])][:_MEDIAN_ROWS])
        origins[at] = known[len(known) // 2] if len(known) else space.origins[at]
    space = replace(space, origins=origins, whole=whole, fetched=merged if whole else space.fetched)
    return space, Points.of(space, merged)


def _fetch(call: Call, space: Space, size: int) -> tuple[Space, Cells, bool]:
    """The space with the cheapest table for later passes, the sample, and whether that holds every row."""
    engine, count = space.training.engine, space.training.count
    if count <= size:
        query = sql("SELECT {cells}, w, n FROM {rows} AS source", cells=space.columns, rows=space.table)
        query = query if engine.in_process else _merged(space, space.table)
        return space, space.fetched or space.cells(engine.arrays(query)), True
    few_kinds = not space.numbers and math.prod(space.matching.sizes.tolist()) <= size
    if few_kinds and call.execution != "sql":
        return space, space.cells(engine.arrays(_merged(space, space.table))), True
    # The copies of a row share a draw. That is harmless if they are rare, and merging them first is slow.
    every, continuous = list(range(space.width)), _continuous(space)
    tries = [continuous, every] if 0 < len(continuous) < len(every) else [every]
    space = space if few_kinds else space.stored()
    for keys in [] if few_kinds else tries:
        cells, copies, draws = (_drawn_in_memory if space.fetched else _drawn_in_engine)(space, size, keys)
        apart = different_draws(draws) > 0.8 * copies.sum()
        if apart and abs(cells.weight.sum() / space.weight - 1) < min(0.1, 0.01 + 5 / size**0.5):
            if space.numbers and not space.weighted:
                _keep_deciles(space, size, cells, copies, draws)
            return space, cells, False
    space = replace(space, table=engine.materialise(_merged(space, space.table)), weighted=True)
    (count,) = engine.one(sql("SELECT count(*) FROM {rows} AS merged", rows=space.table))
    rows = space.table if count <= size else _drawn(space, count, size, every)
    return space, space.cells(engine.arrays(sql("SELECT * FROM {rows} AS merged", rows=rows))), count <= size


def _keep_deciles(space: Space, size: int, cells: Cells, copies: Ints, draws: Ints) -> None:
    """Below the least odds of any row, the sample is uniform. That saves the model a scan of its own."""
    training, odds = space.training, _odds(space, space.training.count, size)
    share = min(odds.even + odds.heavy, sample_rows(len(space.numbers)) / training.count)
    rows = np.flatnonzero(draws < share * DRAWS)
    features = [number.feature for number in space.numbers]
    keep_deciles(training, features, cells.values.take(rows.repeat(copies[rows]), axis=1))


def _drawn_in_engine(space: Space, size: int, keys: list[int]) -> tuple[Cells, Ints, Ints]:
    """The sample, how many copies each of its rows has, and their draws."""
    rows = _drawn(space, space.training.count, size, keys)
    found = space.training.engine.arrays(_merged(space, rows, name("draw")))
    return space.cells(found), found["n"], found["draw"]


def _drawn_in_memory(space: Space, size: int, keys: list[int]) -> tuple[Cells, Ints, Ints]:
    """The same from the fetched numbers."""
    assert space.fetched
    values, weight = space.fetched.values, space.fetched.weight
    terms, shift = _key(space, keys)
    parts = [(values[term.at] - term.low) * term.factor for term in terms]
    for part, term in zip(parts, terms, strict=True):
        if term.missing is not None:
            part[np.isnan(part)] = term.missing
    wholes = np.floor(_balanced_sum(parts)).astype(np.int64) + shift
    draws = (np.square(wholes % DRAWS) + (wholes >> 31)) % DRAWS
    even, heavy, costly, far, outlying = _odds(space, space.training.count, size)
    for at, (mean, factor) in outlying.items():
        far = far + np.fmax(np.square((values[at] - mean) * factor), 0)
    odds = even + weight * (heavy + costly * far)
    rows = np.flatnonzero(draws < odds * DRAWS)
    cells = Cells(values.take(rows, axis=1), [], weight[rows] / np.minimum(odds[rows], 1))
    return cells, np.ones(len(rows), np.int64), draws[rows]


def _balanced_sum(parts: list[Floats]) -> Floats:
    """In the order of `balanced`, and so to the same bits."""
    if len(parts) <= 8:
        return reduce(np.add, parts)
    return _balanced_sum(parts[: len(parts) // 2]) + _balanced_sum(parts[len(parts) // 2 :])


def _order(columns: Floats) -> tuple[Ints, Ints]:
    """An order that only the rows' content decides, and where in it each different row starts.

    One key nearly always tells them all apart, which is far quicker.
    """
    key = content_keys(columns)
    order = key.argsort()
    if np.diff(key[order]).all():
        return order, np.arange(len(order))
    bits = columns.view(np.uint64)
    differs = _differs(bits, order)
    if (differs[1:] & (np.diff(key[order]) == 0)).any():  # different rows share a key
        differs = _differs(bits, order := np.lexsort([*columns, key]))
    return order, np.flatnonzero(differs)


def _differs(bits: NDArray[np.uint64], order: Ints) -> NDArray[np.bool_]:
    ordered = bits.take(order, axis=1)
    return np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))


def _merged(space: Space, rows: Sql, *carried: Sql) -> Sql:
    """Each different row once, with the weight and the number of its copies."""
    query = "SELECT {cells}, sum(w) AS w, CAST(sum(n) AS BIGINT) AS n FROM {rows} AS source GROUP BY {cells}"
    return sql(query, cells=[*space.columns, *carried], rows=rows)


def _drawn(space: Space, count: int, size: int, keys: list[int]) -> Sql:
    engine, cells = space.training.engine, space.columns
    (terms, shift), parts, squares = _key(space, keys), [], []
    for at, low, factor, missing in terms:
        x = sql("({x} - {low}) * {factor}", x=cells[at], low=low, factor=factor)
        parts.append(x if missing is None else sql("coalesce({x}, {missing})", x=x, missing=missing))
    key = sql("CAST(floor({x}) AS BIGINT) + {shift}", x=balanced("+", parts), shift=shift)
    drawn = engine.step("clusters/draw", cells=cells, key=key, rows=space.table, draws=DRAWS)
    even, heavy, costly, usual, outlying = _odds(space, count, size)
    for at, (mean, factor) in outlying.items():
        z = sql("(({x} - {mean}) * {factor})", x=cells[at], mean=mean, factor=factor)
        squares.append(sql("coalesce({z} * {z}, 0e0)" if at in space.gaps else "{z} * {z}", z=z))
    far = balanced("+", [usual, *squares])
    odds = sql("{even} + w * ({heavy} + {costly} * ({far}))", even=even, heavy=heavy, costly=costly, far=far)
    return subquery(engine.step("clusters/sample", cells=cells, odds=odds, drawn=drawn, draws=DRAWS))


def _continuous(space: Space) -> list[int]:
    """A few columns that probably tell the rows apart by themselves."""
    fractional = [at for at, x in enumerate(space.numbers) if any(end % 1 for end in x.feature.range)]
    return [at for at in fractional if at not in space.gaps][:3]


class _Term(NamedTuple):
    """A column's part in a key: `(value - low) * factor`, or `missing`."""

    at: int
    low: float
    factor: float
    missing: float | None


def _key(space: Space, keys: list[int]) -> tuple[list[_Term], int]:
    """One random projection of the row, which is far cheaper than a hash of each cell, and its shift."""
    rng = random.Random(space.training.seed)
    ranges = [number.feature.range for number in space.numbers]
    ranges += [(0.0, float(size)) for size in space.matching.sizes]
    reach, terms = 2.0**60 / space.width, []
    for at in keys:
        low, high = ranges[at]
        factor, missing = (1 + rng.random()) * reach / max(high - low, 1e-250), -reach * rng.random()
        terms.append(_Term(at, low, factor, missing if at in space.gaps else None))
    return terms, 2**61 + int(rng.random() * DRAWS)  # a key is then positive


class _Odds(NamedTuple):
    """They are `even + w * (heavy + costly * far)`, where `far` is `usual` plus the `outlying` squares."""

    even: float
    heavy: float
    costly: float
    usual: Any
    outlying: dict[int, tuple[float, float]]
    """The mean and the factor of each such column."""


def _odds(space: Space, count: int, size: int) -> _Odds:
    """Mostly by weight, partly by cost about the mean, and a little for just being a different row."""
    shares = [x.variance * x.feature.present / space.training.count for x in space.numbers]
    spread, usual, outlying = sum(shares), 1.0, {}
    for at, number in enumerate(space.numbers):
        reach = max(abs(end - number.mean) for end in number.feature.range)
        # A column without outliers adds its average, which costs the scan nothing.
        if spread and reach * number.factor > _OUTLYING * spread**0.5:
            outlying[at] = number.mean, number.factor / spread**0.5
            usual -= shares[at] / spread
    each = size / space.weight
    return _Odds(0.1 * size / count, 0.6 * each, 0.3 * each, usual, outlying)
