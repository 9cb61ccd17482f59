"""Cross-tabulate pairs of columns, and list their measures of dependence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.algorithms.dependencies.correlations import correlations
from dbmine.algorithms.dependencies.crosstabs import Crosstabs
from dbmine.call import Call
from dbmine.columns.counting.bins import Floats
from dbmine.columns.counting.joint import JointCounts, Layout, by_row
from dbmine.columns.counting.states import States, commonest, discrete
from dbmine.columns.dataset import Dataset
from dbmine.columns.preparation import prepare
from dbmine.engines.tables import Table
from dbmine.errors import Error, quoted

MAX_COLUMNS = 2000
MAX_VALUES = 1000

_FEW_VALUES = 12
_CELLS_AT_ONCE = 2_000_000
_SYMMETRIC = ("mutual_information", "cramers_v", "adjusted_v", "p_value")


def measure_pairs(
    call: Call, source: Table, options: Mapping[str, Any], target: str | None, bins: int
) -> pa.Table:
    features = options["features"] and [*options["features"], *([target] if target else [])]
    training = prepare(call, source, {**options, "features": features})
    names = [feature.name for feature in training.features]
    if target and target not in names:
        raise Error(f'the target "{target}" is excluded or set aside. Name it in features, with the others.')
    if not 2 <= len(names) <= MAX_COLUMNS:
        raise Error(
            f"it compares 2 to {MAX_COLUMNS:,} usable columns, not {len(names):,}. Name some in features."
        )
    at = names.index(target) if target else None
    states = discrete(training, bins, max(bins, _FEW_VALUES), MAX_VALUES)
    _note_states(call, states, bins)
    statistics = _cross_tabulated(call, training, states, at)
    return _listed(names, {**statistics, "correlation": correlations(call, training, states, at)}, at)


def _note_states(call: Call, states: list[States], bins: int) -> None:
    if binned := [each.feature.name for each in states if each.means]:
        call.note(f"Cut into at most {bins} bins, for all but the correlation: {quoted(binned)}.")
    if many := [each.feature.name for each in states if each.other]:
        call.note(
            f"Only the rows with their {MAX_VALUES:,} commonest values are compared for {quoted(many)}."
        )


def _cross_tabulated(
    call: Call, training: Dataset, states: list[States], target: int | None
) -> dict[str, Floats]:
    """Each measure by a and b. A whole number may be a code, so it is tried as a determinant unbinned too."""
    columns = len(states)
    codes = [at for at, s in enumerate(states) if s.means and s.feature.column.family in ("integer", "date")]
    most = MAX_VALUES if target is not None else min(MAX_VALUES, max(50, _CELLS_AT_ONCE // columns**2))
    views = [*states, *commonest(training, [states[at].feature for at in codes], most)]
    statistics = _Measures(by_row(call, training, views), np.array([each.other for each in views]))
    for block, partners in _batches(statistics.joint.layout, columns, target):
        statistics.add(block, partners)
    determines = statistics.found["determines"]
    determines[codes] = np.fmax(determines[codes], determines[columns:])
    return {key: matrix[:columns, :columns] for key, matrix in statistics.found.items()}


def _batches(layout: Layout, columns: int, target: int | None) -> Iterator[tuple[range, range]]:
    """Each block that holds a wanted column, with runs of blocks to count it against."""
    for at, block in enumerate(layout.blocks):
        if block.start < columns if target is None else target in block:
            first = at if target is None else 0
            for last in range(first, len(layout.blocks)):
                run = range(first, last + 1)
                span = layout.span(run)
                cells = layout.cells(block) * (layout.starts[span.stop] - layout.starts[span.start])
                if cells > _CELLS_AT_ONCE or run.stop == len(layout.blocks):
                    yield block, run
                    first = run.stop


class _Measures:
    """Each measure by a and b, (n_columns, n_columns)."""

    def __init__(self, joint: JointCounts, pooled: NDArray[np.bool_]) -> None:
        self.joint, self._pooled = joint, pooled
        self.found: dict[str, Floats] = defaultdict(lambda: np.full((len(pooled), len(pooled)), np.nan))

    def add(self, block: range, partners: range) -> None:
        layout = self.joint.layout
        counts = self.joint.crosstab(block, partners).reshape(*layout.sizes[block.start : block.stop], -1)
        for axis, column in enumerate(block):
            others = tuple(other for other in range(len(block)) if other != axis)
            self._measure(column, layout.span(partners), counts.sum(axis=others))

    def _measure(self, column: int, span: range, counts: Floats) -> None:
        """The state that pools the rare values is no value of its own, so it determines nothing."""
        partners, found = slice(span.start, span.stop), self.found
        starts = self.joint.layout.starts[span.start : span.stop + 1]
        starts = starts - starts[0]
        states, levels = len(counts) - self._pooled[column], np.ones(starts[-1])
        levels[starts[1:][self._pooled[partners]] - 1] = 0
        found["determines"][column, partners] = Crosstabs(counts[:states], starts[:-1]).a_determines
        found["determines"][partners, column] = Crosstabs(counts * levels, starts[:-1]).b_determines
        tables = Crosstabs(counts[:states] * levels, starts[:-1])
        found["rows"][column, partners] = found["rows"][partners, column] = tables.rows
        for key in _SYMMETRIC:
            statistic = np.where(tables.scattered | (tables.rows == 0), np.nan, getattr(tables, key))
            found[key][column, partners] = found[key][partners, column] = statistic


def _listed(names: list[str], statistics: dict[str, Floats], target: int | None) -> pa.Table:
    wanted = ~np.eye(len(names), dtype=np.bool_)
    if target is not None:
        wanted &= np.arange(len(names)) == target
    a, b = np.nonzero(wanted)
    order = np.lexsort(
        [-np.nan_to_num(statistics[key][a, b]).round(6) for key in ("determines", "adjusted_v")]
    )
    a, b, labels = a[order], b[order], pa.array(names)
    measures = {key: pa.array(matrix[a, b], from_pandas=True) for key, matrix in statistics.items()}
    return pa.table({"a": labels.take(a), "b": labels.take(b), **measures})
