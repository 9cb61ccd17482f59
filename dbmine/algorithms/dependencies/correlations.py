"""Pearson's correlation between ordered columns, each pair over the rows that have both values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbmine.call import Call
from dbmine.columns.counting.bins import Floats
from dbmine.columns.counting.states import States
from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate
from dbmine.engines.fragments import Sql, alias, sql
from dbmine.engines.resources import one_blas_thread

_ROUNDING = 1e-12
_CORRELATION = "regr_sxy({b}, {a}) / nullif(sqrt(regr_sxx({b}, {a}) * regr_syy({b}, {a})), 0)"
"""Unlike corr(), it is NULL on every engine if either column does not vary."""


def correlations(call: Call, training: Dataset, states: Sequence[States], target: int | None) -> Floats:
    """Every pair, or at least those with the target, (n_features, n_features). NaN where undefined."""
    features = training.features
    ordered = [
        at for at, f in enumerate(features) if not f.categorical and -1e150 < f.range[0] < f.range[1] < 1e150
    ]
    found = np.full((len(features), len(features)), np.nan)
    if len(ordered) < 2 or target not in (None, *ordered):
        return found
    values = {at: _centred(states[at]) for at in ordered}
    if training.engine.in_process and target is None and call.execution != "sql":
        gaps = [at for at, column in enumerate(ordered) if states[column].missing]
        found[np.ix_(ordered, ordered)] = _by_products(training, list(values.values()), gaps)
    else:
        pairs = [(a, b) for a in ordered for b in ordered if a < b and target in (None, a, b)]
        aggregates = [sql(_CORRELATION, a=values[a], b=values[b]) for a, b in pairs]
        for (a, b), value in zip(pairs, aggregate(training.engine, training.rows, aggregates), strict=True):
            found[a, b] = found[b, a] = np.nan if value is None else value
    return found.clip(-1, 1)


def _centred(states: States) -> Sql:
    """Near its median and within 1 of it, so that sums of squares neither cancel nor overflow."""
    low, high = states.feature.range
    centre = states.means[len(states.means) // 2] if states.means else low
    return sql("(({x} - {centre}) * {scale})", x=states.feature.number, centre=centre, scale=1 / (high - low))


def _by_products(training: Dataset, values: list[Sql], gaps: list[int]) -> Floats:
    """Matrix products of streamed batches, which are far quicker than an aggregate for each pair."""

    def sums(batch: pa.RecordBatch) -> Floats:
        """For each pair, over the rows that have the second: the rows, x, x squared, and the product."""
        x = np.array([column.to_numpy(zero_copy_only=False) for column in batch.columns])
        present, holes = np.ones_like(x), np.isnan(x[gaps])
        present[gaps], x[gaps] = ~holes, np.where(holes, 0, x[gaps])
        found = np.empty((4, len(x), len(x)))
        for at, power in enumerate([present, x, x * x]):
            found[at] = power.sum(axis=1, keepdims=True)
            found[at][:, gaps] = power @ present[gaps].T
        found[3] = x @ x.T
        return found

    cells = [alias(value, f"v{at}") for at, value in enumerate(values)]
    query = sql("SELECT {cells} FROM {rows} AS source", cells=cells, rows=training.rows)
    resources = training.engine.resources
    batches = training.engine.batches(query, max(resources.batch_rows(24 * len(values)), 4 * len(values)))
    with one_blas_thread():
        rows, first, second, products = np.asarray(sum(resources.map(sums, batches)))
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = second - first**2 / rows
        spread = np.sqrt(np.where(squares > _ROUNDING * second, squares, np.nan))
        return np.asarray((products - first * first.T / rows) / spread / spread.T)
