"""Encoded rows as arrays."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from dbmine.backends.memory.margins import find_bins
from dbmine.backends.partition import Encoding
from dbmine.columns.counting.codes import Ints, sort_keys
from dbmine.columns.counting.counts import Flags, Numbers, changes
from dbmine.columns.counting.inputs import MISSING, TOP, Input
from dbmine.columns.counting.segments import Segments
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
Columns: TypeAlias = Mapping[str, Numbers]

ROUGH_BINS = 63


@dataclass(frozen=True)
class Ranking:
    """Some ordered features' rows, sorted. Arrays but the first have shape (n_lanes, n_rows)."""

    feature: Ints
    row: Numbers
    key: Ints
    code: Numbers | None

    @cached_property
    def rank(self) -> Ints:
        """By row, its position once sorted."""
        rank = np.empty(self.row.shape, np.int64)
        for lane, row in zip(rank, self.row, strict=True):
            lane[row] = np.arange(len(row))
        return rank

    @cached_property
    def rough(self) -> list[tuple[Numbers, Ints, Flags]]:
        """For each lane: its rows' codes among `RoughBins`, and those bins' `copies` and `single`."""
        found = []
        for row, key in zip(self.row, self.key, strict=True):
            n_missing = int(np.searchsorted(key, MISSING, side="right"))
            values = Segments.starting(changes(key[n_missing:]))
            bin = np.cumsum(changes(values.starts * ROUGH_BINS // max(len(key) - n_missing, 1)))
            code, bins = np.zeros(len(key), np.uint8), Segments.starting(changes(bin))
            code[row[n_missing:]] = values.spread(bin)
            found.append((code, np.append(1, bins.greatest(values.lengths)), np.append(1, bins.lengths) == 1))
        return found


@dataclass(frozen=True)
class HeldRows:
    engine: Engine
    inputs: Sequence[Input]
    keys: Ints
    """Shape (n_features, n_rows)."""
    codes: Mapping[int, Numbers]
    """By feature: of all that are not exact, and of the others too if they are searched by bin."""
    y: Numbers
    weight: Numbers | None
    fold: Numbers | None = None

    @classmethod
    def fetch(cls, engine: Engine, rows: Sql, n_rows: int, encoding: Encoding, binned: bool) -> HeldRows:
        """At most `n_rows`."""
        query = encoding.query(engine, rows, n_rows, binned=False)
        if not (encoding.compiled and engine.in_process):
            return cls.of(engine, encoding, [engine.arrays(query)], n_rows, binned)
        batches = engine.batches(query, engine.resources.batch_rows(8 * len(encoding.inputs)))
        return cls.of(engine, encoding, map(_columns, batches), n_rows, binned)

    @classmethod
    def of(
        cls, engine: Engine, encoding: Encoding, pieces: Iterable[Columns], n_rows: int, binned: bool = False
    ) -> HeldRows:
        """From the columns of at most so many encoded rows, a piece at a time."""
        inputs, keys = encoding.inputs, np.empty((len(encoding.inputs), n_rows), np.int64)
        codes = {
            at: np.empty(n_rows, np.min_scalar_type(mapper.size - 1))
            for at, mapper in encoding.mappers(binned).items()
        }
        y, weight = np.empty(n_rows, np.int32 if encoding.n_classes else np.float64), np.empty(n_rows)
        others = {"y": y, "w": weight, "fold": np.empty(n_rows, np.int32)}
        n_read = 0

        def blocks() -> Iterator[tuple[Columns, slice, Sequence[Input]]]:
            nonlocal n_read
            for columns in pieces:
                rows = slice(n_read, n_read := n_read + len(columns["y"]))
                for column in others.keys() & columns.keys():
                    others[column][rows] = columns[column]
                for block in in_blocks(engine, inputs, len(columns["y"]) // 4):
                    yield columns, rows, block

        def read(job: tuple[Columns, slice, Sequence[Input]]) -> None:
            columns, rows, block = job
            for input in block:
                values, own = columns[input.key_column], keys[input.position, rows]
                sort_keys(np.asarray(values), own)
                if not input.exact:
                    codes[input.position][rows] = values
                elif input.position in codes:
                    cuts = np.append(input.code_keys[1:], np.full(input.width - input.size + 1, TOP))
                    find_bins(own, cuts, codes[input.position][rows])  # type: ignore[arg-type]
                if (missing := np.ma.getmask(values) if input.exact else values == 0).any():
                    own[missing] = MISSING
                    if input.position in codes:
                        codes[input.position][rows][missing] = 0

        list(engine.resources.map(read, blocks()))
        held = cls(
            engine,
            inputs,
            keys,
            codes,
            y,
            weight if encoding.weighted else None,
            others["fold"] if encoding.folded else None,
        )
        return held if n_read == n_rows else held.take(np.arange(n_read), codes)

    def take(self, rows: Ints, coded: Container[int] = ()) -> HeldRows:
        """Without the codes of exact inputs, but for those that are `coded`."""
        codes = {
            at: own.take(rows) for at, own in self.codes.items() if at in coded or not self.inputs[at].exact
        }
        weight, fold = (None if array is None else array.take(rows) for array in (self.weight, self.fold))
        return HeldRows(
            self.engine, self.inputs, self.keys.take(rows, axis=1), codes, self.y.take(rows), weight, fold
        )

    @cached_property
    def rankings(self) -> list[Ranking]:
        """Of the features that lack no value, and of the others. To send rows down a tree needs neither."""
        ordered = np.array([not input.categorical for input in self.inputs])
        lacking = self.keys.min(axis=1) == MISSING
        kinds = [np.flatnonzero(ordered & (lacking == kind)) for kind in (False, True)]
        return [self._ranked(features) for features in kinds if len(features)]

    def _ranked(self, features: Ints) -> Ranking:
        row, key = (np.empty((len(features), len(self.y)), type) for type in (np.uint32, np.int64))
        code = np.empty(key.shape, np.uint16) if any(i.exact and i.mapper for i in self.inputs) else None

        def sort(lanes: Sequence[int]) -> None:
            for lane in lanes:
                order = (keys := self.keys[features[lane]]).argsort()
                row[lane], key[lane] = order, keys.take(order)
                if code is not None:
                    ends = np.searchsorted(key[lane], self.inputs[features[lane]].code_keys, side="right")
                    code[lane] = np.arange(len(ends), dtype=np.uint16).repeat(np.diff(ends, prepend=0))

        list(self.engine.resources.map(sort, in_blocks(self.engine, range(len(features)), len(self.y))))
        return Ranking(features, row, key, code)


def in_blocks(engine: Engine, features: Sequence[T], n_records: int) -> list[Sequence[T]]:
    """Features to work on together: enough to spread numpy's overhead, few enough for the cache."""
    size = engine.resources.batch_rows(40 * n_records)
    return [features[at : at + size] for at in range(0, len(features), size)]


def in_pieces(engine: Engine, query: Sql, sizes: Sequence[int]) -> Iterator[Columns]:
    """A query's rows in pieces of the given sizes."""
    if len(sizes) == 1:
        yield engine.arrays(query)
        return
    import pyarrow as pa

    held, wanted = [], list(reversed(sizes))
    for batch in engine.batches(query, max(sizes)):
        held.append(batch)
        while wanted and sum(map(len, held)) >= wanted[-1]:
            table, size = pa.Table.from_batches(held), wanted.pop()
            held = table.slice(size).to_batches()
            yield _columns(table.slice(0, size))


def _columns(rows: pa.RecordBatch | pa.Table) -> Columns:
    return {
        column: np.ma.MaskedArray(np.asarray(values.fill_null(0)), np.asarray(values.is_null()))
        if values.null_count
        else np.asarray(values)
        for column, values in zip(rows.column_names, rows.columns, strict=True)
    }
