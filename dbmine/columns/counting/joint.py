"""Contingency tables of some columns' joint states against every other column.

They are counted by GROUP BY, or with `bincount` on rows in memory: a search asks for thousands of tables,
and on a small source planning each query would cost far more than the counting. In the engine,
neighbouring columns are packed into one small integer, a block, so that one GROUP BY serves them all.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from dbmine.call import Call
from dbmine.columns.counting.bins import Floats
from dbmine.columns.counting.codes import Bins, Ints, code_name, code_type, encode
from dbmine.columns.counting.states import States
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.sampling import DRAWS, drawn
from dbmine.columns.types import Column
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, join, name, sql

_MEMORY_ROWS, _REMOTE_CELLS = 100_000, 5_000_000
_SAMPLE_CELLS = 500_000
_FEW_ROWS = 2500
"""Too few to be worth merging or sampling."""
_BLOCK_CELLS = 256


@dataclass(frozen=True)
class Layout:
    """The number of states of each column. A level is one state of one column, numbered across them all."""

    sizes: tuple[int, ...]

    @cached_property
    def starts(self) -> Ints:
        """Each column's first level, and then the number of levels, (n_columns + 1,)."""
        return np.cumsum([0, *self.sizes])

    @cached_property
    def blocks(self) -> list[range]:
        """The columns of each block."""
        firsts = [0]
        for column in range(1, len(self.sizes)):
            if self.cells(range(firsts[-1], column + 1)) > _BLOCK_CELLS:
                firsts.append(column)
        return list(map(range, firsts, [*firsts[1:], len(self.sizes)]))

    @cached_property
    def codes_by_level(self) -> tuple[Ints, Ints]:
        """The codes that hold each level in turn, numbered across all blocks, and where each level starts."""
        codes, first = [], 0
        for block in self.blocks:
            own = np.arange(first, first := first + self.cells(block)).reshape(
                [self.sizes[at] for at in block]
            )
            codes += [np.moveaxis(own, axis, 0).reshape(size, -1) for axis, size in enumerate(own.shape)]
        lengths = np.repeat([each.shape[1] for each in codes], self.sizes)
        return np.concatenate([each.ravel() for each in codes]), lengths.cumsum() - lengths

    def cells(self, columns: Iterable[int]) -> int:
        return math.prod(self.sizes[column] for column in columns)

    def strides(self, columns: Sequence[int]) -> dict[int, int]:
        """What each column's state counts for in their joint cell. The last column varies fastest."""
        return {column: self.cells(columns[at + 1 :]) for at, column in enumerate(columns)}

    def span(self, blocks: range) -> range:
        """The columns of a run of blocks."""
        return range(self.blocks[blocks[0]].start, self.blocks[blocks[-1]].stop)


@dataclass(frozen=True)
class JointCounts(ABC):
    layout: Layout

    @abstractmethod
    def crosstab(self, columns: Sequence[int], blocks: range) -> Floats:
        """The weight in each joint cell of `columns` at each level of `blocks`, (n_cells, n_levels)."""


@dataclass(frozen=True)
class _InMemory(JointCounts):
    states: Sequence[Ints]
    """For each column, (n_rows,)."""
    weights: Floats | None

    @classmethod
    def of_rows(cls, layout: Layout, training: Dataset, states: Sequence[States]) -> _InMemory:
        """Numbers are binned here, since planning that in SQL costs more than a few rows do."""
        bins = {at: each.coding for at, each in enumerate(states) if isinstance(each.coding, Bins)}
        listed = {at: each.coding for at, each in enumerate(states) if at not in bins}
        values = [alias(coding.feature.exact, f"c{at}") for at, coding in bins.items()]
        query = encode(training.engine, training.rows, {**listed}, [*values, name("w")])
        found, columns = training.engine.arrays(query), []
        for at, each in enumerate(states):
            code = found.pop(f"c{at}")
            if at in bins:
                code = (np.searchsorted(bins[at].cuts, np.ma.getdata(code)) + 1) * ~np.ma.getmaskarray(code)
            columns.append(np.asarray(code - (not each.missing), np.int64))
        return cls(layout, columns, np.asarray(found["w"], np.float64) if training.weighted else None)

    @classmethod
    def of_blocks(cls, layout: Layout, engine: Engine, query: Sql) -> _InMemory:
        found = engine.arrays(query)
        columns = [
            np.asarray(found[f"c{at}"], np.int64) // stride % layout.sizes[column]
            for at, block in enumerate(layout.blocks)
            for column, stride in layout.strides(block).items()
        ]
        return cls(layout, columns, None if (found["w"] == 1).all() else np.asarray(found["w"], np.float64))

    def crosstab(self, columns: Sequence[int], blocks: range) -> Floats:
        sizes, cells = self.layout.sizes, self.layout.cells(columns)
        cell = self._cell(columns)
        offset = cache(lambda size: cell * size)

        def counted(codes: Iterable[tuple[Ints, int]]) -> Floats:
            tables = [np.bincount(offset(n) + code, self.weights, cells * n) for code, n in codes]
            return np.concatenate([table.reshape(cells, -1) for table in tables], axis=1, dtype=np.float64)

        # A pass for each block is quicker than one for each column, unless its table is larger than the rows.
        if cells * _BLOCK_CELLS > 2 * len(cell) or len(blocks) < len(self.layout.blocks):
            return counted((self.states[at], sizes[at]) for at in self.layout.span(blocks))
        codes, firsts = self.layout.codes_by_level
        return np.add.reduceat(counted(self._blocks).take(codes, axis=1), firsts, axis=1)

    @cached_property
    def _blocks(self) -> list[tuple[Ints, int]]:
        """Each block's codes, and how many there can be."""
        return [(self._cell(block), self.layout.cells(block)) for block in self.layout.blocks]

    def _cell(self, columns: Sequence[int]) -> Ints:
        sizes = [self.layout.sizes[at] for at in columns]
        return np.asarray(np.ravel_multi_index([self.states[at] for at in columns], sizes))


@dataclass(frozen=True)
class _InEngine(JointCounts):
    engine: Engine
    table: Sql
    """It has the blocks `c0`... If its rows were merged, it also has `w` and the single states `s0`..."""
    merged: bool

    def crosstab(self, columns: Sequence[int], blocks: range) -> Floats:
        layout, engine, cells = self.layout, self.engine, self.layout.cells(columns)
        w, weight = (name("w"), sql("sum(w)")) if self.merged else (sql("1"), sql("count(*)"))
        holes = {"cell": self._cell(columns), "w": w, "weight": weight, "rows": self.table}
        each = [engine.step("joint/count_block", block=at, code=code_name(at), **holes) for at in blocks]
        codes = [sql("CAST({code} AS BIGINT) * 65536 + {at}", code=code_name(at), at=at) for at in blocks]
        query = engine.step("joint/count_blocks", each=balanced("UNION ALL", each), codes=codes, **holes)
        found = engine.arrays(query)
        order = np.argsort(found["block"], kind="stable")
        block, cell, code = (np.asarray(found[key], np.int64)[order] for key in ("block", "cell", "code"))
        weights, tables = np.asarray(found["weight"], np.float64)[order], []
        for at in blocks:
            part = slice(*np.searchsorted(block, [at, at + 1]))
            for column, stride in layout.strides(layout.blocks[at]).items():
                size = layout.sizes[column]
                keys = cell[part] * size + code[part] // stride % size
                tables.append(np.bincount(keys, weights[part], cells * size).reshape(cells, size))
        return np.hstack(tables)

    def _cell(self, columns: Sequence[int]) -> Sql:
        if isinstance(columns, range) and columns in self.layout.blocks:
            return code_name(self.layout.blocks.index(columns))
        terms = [
            sql("CAST({state} AS INTEGER) * {stride}", state=name(f"s{column}"), stride=stride)
            for column, stride in self.layout.strides(columns).items()
        ]
        return join(" + ", terms)


def by_row(call: Call, training: Dataset, states: Sequence[States]) -> JointCounts:
    """For a few tables of unweighted rows, each by a whole block."""
    layout, engine = Layout(tuple(each.size for each in states)), training.engine
    if _in_memory(call, training.count, layout):
        return _InMemory.of_rows(layout, training, states)
    return _InEngine(layout, engine, engine.materialise(_packed(training, states, layout, [])), merged=False)


def by_distinct_row(
    call: Call, training: Dataset, states: Sequence[States]
) -> tuple[JointCounts, Callable[[], JointCounts]]:
    """For many tables by any columns, which repay merging the equal rows first.

    Gives all the rows, and a function that draws a bounded sample of them, the same under every `execution`.
    """
    layout, engine = Layout(tuple(each.size for each in states)), training.engine
    if training.count <= _FEW_ROWS and _in_memory(call, training.count, layout):
        held = _InMemory.of_rows(layout, training, states)
        return held, lambda: held
    unpacked = [
        alias(
            cast(sql("{c} // {s} % {n}", c=code_name(at), s=stride, n=layout.sizes[column]), "SMALLINT"),
            f"s{column}",
        )
        for at, block in enumerate(layout.blocks)
        for column, stride in layout.strides(block).items()
    ]
    blocks = [code_name(at) for at in range(len(layout.blocks))]
    packed = _packed(training, states, layout, [name("w")])
    weight = sql("sum(w)" if training.weighted else "CAST(count(*) AS DOUBLE)")
    table = engine.materialise(
        engine.step("joint/distinct_rows", blocks=blocks, columns=unpacked, weight=weight, packed=packed)
    )
    rows, total = engine.one(sql("SELECT count(*), sum(w) FROM {table} AS merged", table=table))

    @cache
    def fetched() -> JointCounts:
        query = sql("SELECT {blocks}, w FROM {table} AS merged", blocks=blocks, table=table)
        return _InMemory.of_blocks(layout, engine, query)

    exact = fetched() if _in_memory(call, rows, layout) else _InEngine(layout, engine, table, merged=True)
    if rows <= max(_SAMPLE_CELLS // len(states), _FEW_ROWS):
        return exact, fetched
    return exact, lambda: _sample(replace(training, rows=table, count=rows), layout, float(total))


def _in_memory(call: Call, rows: int, layout: Layout) -> bool:
    if call.execution != "auto":
        return call.execution == "memory"
    engine, columns = call.engine, len(layout.sizes)
    most = engine.resources.rows_within(16 * columns) if engine.in_process else _REMOTE_CELLS // columns
    return rows <= min(most, _MEMORY_ROWS)


def _sample(merged: Dataset, layout: Layout, total: float) -> JointCounts:
    """A sample whose weights add up to about its number of rows, or to the `total` weight if that is less."""
    keys = [
        Feature(Column(f"c{at}", "INTEGER", False), code_name(at), merged.count, 0, layout.cells(block))
        for at, block in enumerate(layout.blocks)
    ]
    threshold = total / max(_SAMPLE_CELLS // len(layout.sizes), 1000)
    query = merged.engine.step(
        "joint/sample",
        blocks=[key.value for key in keys],
        drawn=drawn(replace(merged, features=keys, target=None)),
        threshold=threshold,
        unit=max(threshold, 1.0),
        draws=float(DRAWS),
    )
    return _InMemory.of_blocks(layout, merged.engine, query)


def _packed(training: Dataset, states: Sequence[States], layout: Layout, carry: list[Sql]) -> Sql:
    """A query that gives each block under its `code_name`."""
    blocks = []
    for at, block in enumerate(layout.blocks):
        strides = layout.strides(block)
        terms = [sql("{code} * {stride}", code=code_name(c), stride=stride) for c, stride in strides.items()]
        # Code 0 is for a missing value, so the states of a column that has none are one less than its codes.
        shift = sum(stride for column, stride in strides.items() if not states[column].missing)
        cell = sql("{terms} - {shift}", terms=join(" + ", terms), shift=shift)
        blocks.append(alias(cast(cell, code_type(layout.cells(block))), f"c{at}"))
    coded = encode(training.engine, training.rows, {at: each.coding for at, each in enumerate(states)}, carry)
    return sql("SELECT {cells} FROM ({coded}) AS coded", cells=[*blocks, *carry], coded=coded)
