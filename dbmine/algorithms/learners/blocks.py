"""Encoded rows as bounded numpy blocks, for the dense inner loops on DuckDB."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.call import Call
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql
from dbmine.errors import Error

_FEW_ZEROS = 100_000


@dataclass(frozen=True)
class Block:
    """Each array has a column for each row. `dense` starts with the constant, and `slots` holds positions."""

    width: int
    dense: Floats
    slots: NDArray[np.int32]
    y: NDArray[Any]
    w: Floats

    @classmethod
    def of(cls, encoding: Encoding, batch: pa.RecordBatch, type: DTypeLike = np.float64) -> Block:
        inputs = batch.select([f"z{at}" for at in range(1, encoding.dense)])
        inputs = inputs.add_column(0, "constant", pa.array(np.ones(len(batch), type)))
        dense = inputs.to_tensor(row_major=False).to_numpy().T.astype(type, copy=False)
        slots = np.empty((len(encoding.categories), len(batch)), np.int32)
        for at, (_, span) in enumerate(encoding.slots):
            np.add(batch[f"c{at}"].to_numpy(), span.start, out=slots[at], dtype=np.int32)
        return cls(encoding.width, dense, slots, batch["y"].to_numpy(), batch["w"].to_numpy())

    @classmethod
    def of_numbers(cls, encoding: Encoding, numbers: Floats, y: Floats, w: Floats) -> Block:
        """As `scaling.encoded` would make it, from (n_numbers, n_rows) with NaN, if there is no category."""
        dense, count = np.empty((encoding.dense, len(y))), len(numbers)
        means, scales = np.array([(n.mean, n.scale) for n in encoding.numbers]).reshape(-1, 2).T[..., None]
        dense[0], scaled = 1, dense[1 : 1 + count]
        np.subtract(numbers, means, out=scaled)
        scaled *= 1 / scales
        gappy = [at for at, number in enumerate(encoding.numbers) if number.flagged]
        dense[1 + count :] = missing = np.isnan(numbers[gappy])
        scaled[gappy] = np.where(missing, 0, scaled[gappy])
        return cls(encoding.width, dense, np.empty((0, len(y)), np.int32), y, w)

    def take(self, rows: NDArray[np.intp]) -> Block:
        dense, slots = self.dense.take(rows, axis=1), self.slots.take(rows, axis=1)
        return Block(self.width, dense, slots, self.y[rows], self.w[rows])

    def split(self, size: int) -> Iterator[Block]:
        for start in range(0, len(self.y), size):
            part = slice(start, start + size)
            yield Block(self.width, self.dense[:, part], self.slots[:, part], self.y[part], self.w[part])

    def matrix(self) -> Floats:
        """X itself, with its categories one-hot encoded."""
        if not len(self.slots):
            return self.dense
        matrix = np.zeros((self.width, len(self.y)), self.dense.dtype)
        matrix[: len(self.dense)] = self.dense
        matrix[self.slots, np.arange(len(self.y))] = 1
        return matrix

    def scores(self, weights: Floats) -> Floats:
        """weights @ X"""
        if self._full is not None:
            return weights @ self._full
        scores: Floats = weights[:, : len(self.dense)] @ self.dense
        scores += (self._one_hot @ weights.T).T
        return scores

    def products(self, values: Floats) -> Floats:
        """values @ X.T"""
        if self._full is not None:
            return values @ self._full.T
        products: Floats = values @ self._one_hot
        products[:, : len(self.dense)] = values @ self.dense.T
        return products

    def gram(self, weight: Floats) -> Floats:
        """X @ diag(weight) @ X.T"""
        inputs = self.dense if self._full is None else self._full
        rooted, dense = inputs if (weight == 1).all() else inputs * np.sqrt(weight), len(inputs)
        if self._full is not None:
            return rooted @ rooted.T
        weighted = self._sparse(np.repeat(weight, len(self.slots)))
        gram: Floats = (weighted.T @ self._one_hot).toarray()
        gram[:dense] = self.dense @ weighted
        gram[:, :dense] = gram[:dense].T
        gram[:dense, :dense] = rooted @ rooted.T
        return gram

    @cached_property
    def _full(self) -> Floats | None:
        """X, unless it has enough zeros to repay a sparse matrix, and the import of its library."""
        return self.matrix() if (self.width - len(self.dense)) * len(self.y) <= _FEW_ZEROS else None

    @cached_property
    def _one_hot(self) -> Any:
        return self._sparse(np.ones(self.slots.size))

    def _sparse(self, cells: Floats) -> Any:
        from scipy.sparse import csr_array

        starts = np.arange(len(self.y) + 1, dtype=np.int32) * len(self.slots)
        return csr_array((cells, self.slots.T.ravel(), starts), shape=(len(self.y), self.width))


def row_cells(encoding: Encoding) -> int:
    return encoding.dense + len(encoding.categories) + 2


def batches(engine: Engine, rows: Sql, size: int) -> Iterator[pa.RecordBatch]:
    return engine.batches(sql("SELECT * FROM {rows} AS encoded", rows=rows), size)


def require_batches(call: Call) -> None:
    if not call.engine.in_process:
        raise Error(
            f"it needs the rows themselves, so it trains on DuckDB only, and not on {call.engine.dialect}. "
            "Train it on a copy in DuckDB: the saved model then scores on any engine."
        )
    if not call.streams:
        raise Error('it needs the rows themselves, which execution="sql" keeps in the engine. Use "auto".')
