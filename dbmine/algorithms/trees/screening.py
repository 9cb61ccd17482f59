"""Keep meaningless columns of many categories from the trees that give each category a branch.

Such a column wins the first split by chance alone, and leaves too few rows in each branch to learn anything.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dbmine.call import Call
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.values import value_counts
from dbmine.columns.dataset import Dataset
from dbmine.columns.seen import seen_in
from dbmine.engines.fragments import sql

_MANY = 100
"""Categories past which a column is tested, and classes past which none is: its table would be too sparse."""
_DEVIATIONS = 4


def without_chance_columns(call: Call, training: Dataset, named: Collection[str]) -> Dataset:
    """Columns that the user `named`, in lower case, always stay."""
    classes = len(training.target.classes) if training.target else 0
    many = {seen.name for seen in seen_in(training) if len(seen.categories) > _MANY}
    tested = [f for f in training.features if f.name in many and f.name.lower() not in named]
    if not tested or not 2 <= classes <= _MANY:
        return training
    reasons = {}
    query = sql("SELECT sum(w), sum(w * w) FROM {rows} AS source GROUP BY y ORDER BY y", rows=training.rows)
    totals, squares = np.array(training.engine.fetch(query)).T[:, :, None]
    for feature, counts in zip(tested, value_counts(training, tested, classes), strict=True):
        rows = counts.weights
        if feature.present < training.count:  # a gap is a category too
            rows = np.hstack([rows, totals - rows.sum(axis=1, keepdims=True)])
        rows = rows if training.frequencies else rows * totals / squares  # Kish's effective number of rows
        if _within_chance(rows):
            reasons[feature.name] = f"its {len(counts.values):,} categories differ no more than by chance"
            call.note(
                f'"{feature.name}" is set aside ({reasons[feature.name]}). To use it, name it in features.'
            )
    if not reasons:
        return training
    return replace(
        training,
        features=[feature for feature in training.features if feature.name not in reasons],
        roles=[
            replace(r, role="ignored", reason=reasons[r.name]) if r.name in reasons else r
            for r in training.roles
        ],
    )


def _within_chance(rows: Numbers) -> bool:
    """By Pearson's chi-square of a table of shape (n_classes, n_categories)."""
    rows = rows[:, rows.sum(axis=0) > 0]
    expected = rows.sum(axis=1, keepdims=True) * rows.sum(axis=0) / rows.sum()
    freedom = (len(rows) - 1) * (rows.shape[1] - 1)
    return bool(((rows - expected) ** 2 / expected).sum() < freedom + _DEVIATIONS * (2 * freedom) ** 0.5)
