"""One pass over the rows for a linear model: its loss, gradient and curvature at given weights.

One row of weights is a regression, or the log odds of the second of two classes. Otherwise there is a row
for each class. DuckDB streams blocks to BLAS. A remote engine, or `execution="sql"`, sums by aggregates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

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
    engine, rows = training.engine, encoded(training, encoding, training.rows)
    rows = rows if basis is None else _mixed(rows, encoding, basis)
    held = call.execution == "memory" or training.count <= engine.resources.rows_within(
        8 * row_cells(encoding)
    )
    if not call.streams or (repeated and encoding.categories and not held):
        rows = engine.materialise(sql("SELECT * FROM {rows} AS encoded", rows=rows))
    if call.streams:
        return _Streamed(training, encoding, rows, repeated and held).sums
    return Aggregated(engine, encoding, rows, training.classifies).sums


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


class _Streamed:
    def __init__(self, training: Dataset, encoding: Encoding, rows: Sql, hold: bool) -> None:
        self._engine, self._encoding, self._rows = training.engine, encoding, rows
        self._classifies, resources = training.classifies, training.engine.resources
        classes = len(training.target.classes) if training.target else 0
        slots = encoding.width - encoding.dense
        # Adding up each block's Gram matrix must not cost more than making it.
        self._size = max(
            resources.batch_rows(20 * (row_cells(encoding) + classes)), 2048, 4 * encoding.dense, 16 * slots
        )
        self._held = (
            [Block.of(encoding, b) for b in batches(self._engine, rows, self._size)] if hold else None
        )

    def sums(self, weights: Floats, curved: bool) -> Sums:
        return reduce(Sums.__add__, self._each(lambda block: self._block_sums(block, weights, curved)))

    def _each(self, work: Callable[[Block], Sums]) -> Iterator[Sums]:
        if self._held is not None:
            return self._engine.resources.map(work, self._held)
        stream = batches(self._engine, self._rows, self._size)
        return self._engine.resources.map(lambda batch: work(Block.of(self._encoding, batch)), stream)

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
