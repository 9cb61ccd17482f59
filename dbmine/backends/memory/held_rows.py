"""Encoded rows as arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from dbmine.backends.partition import Encoding
from dbmine.columns.counting.codes import Ints, encode, sort_keys
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.inputs import MISSING, Input
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql

T = TypeVar("T")


class Ranking(NamedTuple):
    """Some ordered features' rows, sorted. Arrays but the first have shape (n_lanes, n_rows)."""

    feature: Ints
    rank: Ints
    """By row, its position once sorted."""
    key: Ints
    """By rank, as is `code`."""
    code: Numbers | None


@dataclass(frozen=True)
class HeldRows:
    engine: Engine
    inputs: Sequence[Input]
    keys: Ints
    """Shape (n_features, n_rows)."""
    codes: Mapping[int, Numbers]
    """By feature, if they were fetched."""
    y: Numbers
    weight: Numbers | None
    fold: Numbers | None = None

    @classmethod
    def fetch(cls, engine: Engine, rows: Sql, encoding: Encoding, binned: bool) -> HeldRows:
        query = encode(engine, rows, encoding.mappers(binned), encoding.carried, encoding.foreign)
        return cls.of(engine, encoding, engine.arrays(query))

    @classmethod
    def of(cls, engine: Engine, encoding: Encoding, columns: dict[str, Numbers]) -> HeldRows:
        """From the columns of encoded rows, which are let go as they are read."""
        inputs, y = encoding.inputs, np.asarray(columns["y"], np.int64 if encoding.n_classes else np.float64)
        codes = {i.position: np.asarray(columns[key]) for i in inputs if (key := f"c{i.position}") in columns}
        keys = np.empty((len(inputs), len(y)), np.int64)

        def read(features: Sequence[Input]) -> None:
            for input in features:
                values, own = columns.pop(input.key_column), keys[input.position]
                sort_keys(np.asarray(values), own)
                if (missing := np.ma.getmask(values) if input.exact else values == 0).any():
                    own[missing] = MISSING

        list(engine.resources.map(read, in_blocks(engine, inputs, len(y))))
        weight = np.asarray(columns["w"], np.float64) if "w" in columns else None
        return cls(engine, inputs, keys, codes, y, weight, columns.get("fold"))

    def take(self, rows: Ints) -> HeldRows:
        """Without the codes of exact inputs."""
        codes = {at: codes.take(rows) for at, codes in self.codes.items() if not self.inputs[at].exact}
        weight = None if self.weight is None else self.weight.take(rows)
        return HeldRows(
            self.engine, self.inputs, self.keys.take(rows, axis=1), codes, self.y.take(rows), weight
        )

    @cached_property
    def rankings(self) -> list[Ranking]:
        """Of the features that lack no value, and of the others. To send rows down a tree needs neither."""
        ordered = np.array([not input.categorical for input in self.inputs])
        lacking = self.keys.min(axis=1) == MISSING
        kinds = [np.flatnonzero(ordered & (lacking == kind)) for kind in (False, True)]
        return [self._ranked(features) for features in kinds if len(features)]

    def _ranked(self, features: Ints) -> Ranking:
        rank, key = np.empty((2, len(features), len(self.y)), np.int64)
        code = np.empty(key.shape, np.int16) if any(i.exact and i.mapper for i in self.inputs) else None

        def sort(lanes: Sequence[int]) -> None:
            for lane in lanes:
                order = (keys := self.keys[features[lane]]).argsort()
                rank[lane, order], key[lane] = np.arange(len(order)), keys.take(order)
                if code is not None:
                    code[lane] = np.searchsorted(self.inputs[features[lane]].code_keys, key[lane])

        list(self.engine.resources.map(sort, in_blocks(self.engine, range(len(features)), len(self.y))))
        return Ranking(features, rank, key, code)


def in_blocks(engine: Engine, features: Sequence[T], n_records: int) -> list[Sequence[T]]:
    """Features to work on together: enough to spread numpy's overhead, few enough for the cache."""
    size = engine.resources.batch_rows(40 * n_records)
    return [features[at : at + size] for at in range(0, len(features), size)]


def in_pieces(engine: Engine, query: Sql, sizes: Sequence[int]) -> Iterator[dict[str, Numbers]]:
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
            yield {
                column: np.ma.MaskedArray(values.fill_null(0).to_numpy(), values.is_null().to_numpy())
                for column, values in zip(table.column_names, table.slice(0, size).columns, strict=True)
            }
