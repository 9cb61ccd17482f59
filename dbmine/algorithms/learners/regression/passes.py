"""One pass over the rows for a linear model: its loss, gradient and curvature at given weights.

One row of weights is a regression, or the log odds of the second of two classes. Otherwise there is a row
for each class. DuckDB streams blocks to BLAS. A remote engine, or `execution="sql"`, sums by aggregates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Generic, TypeVar

import numpy as np

from dbmine.algorithms.learners.blocks import Block, batches, row_cells
from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.algorithms.learners.losses import cross_entropy
from dbmine.algorithms.learners.regression.aggregates import Aggregated
from dbmine.algorithms.learners.regression.sums import NOTHING, Pass, Sums
from dbmine.algorithms.learners.scaling import encoded
from dbmine.call import Call
from dbmine.columns.counting.codes import code_name
from dbmine.columns.dataset import Dataset
from dbmine.engines.fragments import Sql, alias, balanced, name, sql
from dbmine.errors import Error

T = TypeVar("T")

MAX_WIDTH = 5000
MAX_LEVELS = 1000


def passes(
    call: Call, training: Dataset, encoding: Encoding, repeated: bool, basis: Floats | None = None
) -> Pass:
    """Get ready for one pass over the rows, or for several. `basis` mixes the dense inputs first."""
    if encoding.width > MAX_WIDTH:
        raise Error(
            f"the features encode to {encoding.width:,} inputs, and the limit is {MAX_WIDTH:,}. "
            "Name fewer in features."
        )
    engine, ordered = training.engine, [feature for feature in training.features if not feature.categorical]
    held, size = is_held(call, training, encoding), _block_rows(training, encoding)
    if (snapshot := training.held(ordered)) and not encoding.categories and basis is None:

        def cut_out(rows: slice) -> Block:
            return Block.of_numbers(
                encoding, snapshot.numbers(ordered, rows), snapshot.y[rows], snapshot.w[rows]
            )

        parts = [slice(start, start + size) for start in range(0, training.count, size)]
        return _Streamed(training, lambda: parts, cut_out, repeated and held).sums
    rows = encoded(training, encoding, training.rows)
    rows = rows if basis is None else _mixed(rows, encoding, basis)
    if not call.streams or (repeated and encoding.categories and not held):
        rows = engine.materialise(sql("SELECT * FROM {rows} AS encoded", rows=rows))
    if call.streams:
        stream = partial(batches, engine, rows, size)
        return _Streamed(training, stream, partial(Block.of, encoding), repeated and held).sums
    return Aggregated(engine, encoding, rows, training.classifies).sums


def is_held(call: Call, training: Dataset, encoding: Encoding) -> bool:
    """Whether the blocks of a stream would be kept for later passes."""
    return call.execution == "memory" or training.count <= call.engine.resources.rows_within(
        8 * row_cells(encoding)
    )


def _block_rows(training: Dataset, encoding: Encoding) -> int:
    """Adding up each block's Gram matrix must not cost more than making it."""
    classes = len(training.target.classes) if training.target else 0
    rows = training.engine.resources.batch_rows(20 * (row_cells(encoding) + classes))
    return max(rows, 2048, 4 * encoding.dense, 16 * (encoding.width - encoding.dense))


def _mixed(rows: Sql, encoding: Encoding, basis: Floats) -> Sql:
    cells = [name("y"), name("w"), *map(code_name, range(len(encoding.categories)))]
    for at, factors in enumerate(basis, 1):
        terms = [sql("{a} * {z}", a=factors[k], z=name(f"z{k + 1}")) for k in np.flatnonzero(factors)]
        cells.append(alias(balanced("+", terms), f"z{at}"))
    return sql("(SELECT {cells} FROM {rows} AS encoded)", cells=cells, rows=rows)


def plain_passes(call: Call, training: Dataset, encoding: Encoding) -> Pass:
    """Repeated passes that scale the weights and the sums, which is far less work than scaling the rows."""
    plain = encoding.plain()
    over_rows, change = passes(call, training, plain, repeated=True), plain.change_to(encoding)

    def sums(weights: Floats, curved: bool) -> Sums:
        unscaled = np.hstack([weights[:, : plain.dense] @ change, weights[:, plain.dense :]])
        return over_rows(unscaled, curved).changed(change)

    return sums


class _Streamed(Generic[T]):
    """Sums over the `parts` of the rows, each made into a block on one of the threads."""

    def __init__(
        self, training: Dataset, parts: Callable[[], Iterable[T]], block: Callable[[T], Block], hold: bool
    ) -> None:
        self._map, self._classifies = training.engine.resources.map, training.classifies
        self._parts, self._block = parts, block
        self._held = [*self._map(block, parts())] if hold else None

    def sums(self, weights: Floats, curved: bool) -> Sums:
        work = partial(self._block_sums, weights=weights, curved=curved)
        if self._held is not None:
            return reduce(Sums.__add__, self._map(work, self._held))
        return reduce(Sums.__add__, self._map(lambda part: work(self._block(part)), self._parts()))

    def _block_sums(self, block: Block, weights: Floats, curved: bool) -> Sums:
        scores, w = block.scores(weights), block.w
        if not self._classifies:
            errors = scores - block.y
            return Sums(
                w @ errors[0] ** 2 / 2, block.products(errors * w), block.gram(w), w.sum()[None, None]
            )
        losses, chances, errors = cross_entropy(scores, block.y)
        gradient = block.products(errors * w)
        if not curved:
            return Sums(float(w @ losses), gradient, NOTHING, NOTHING)
        weighted = chances * w
        variances = weighted * (1 - chances)
        mixing = -weighted @ chances.T
        np.fill_diagonal(mixing, variances.sum(axis=1))
        return Sums(float(w @ losses), gradient, block.gram(variances.sum(axis=0)), mixing)
