"""How far weights, or copies of rows, overstate the evidence in a table (Kish 1965)."""

import numpy as np

from dbmine.columns.copies import has_true_copies
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.dataset import Dataset
from dbmine.engines.fragments import sql

_TALLIED = 0.8
"""A weighted table whose features take fewer different values than this share of its rows holds counts."""


def unit_weights(training: Dataset) -> Numbers | None:
    """What one independent observation of each class weighs: sum(w^2) / sum(w). None if that is 1.

    The shape is (n_classes,), or (1,) for a continuous target.
    """
    engine, rows, features = training.engine, training.rows, [f.value for f in training.features]
    if not training.weighted:
        if not training.cached("true copies", lambda: has_true_copies(training)):
            return None
        query = "(SELECT y, sum(w) AS w FROM {rows} AS source GROUP BY {features}, y)"
        rows = sql(query, rows=rows, features=features)
    elif training.frequencies:
        query = "SELECT count(*) FROM (SELECT DISTINCT {features} FROM {rows} AS source) AS cells"
        if engine.one(sql(query, features=features, rows=rows))[0] < _TALLIED * training.count:
            return None
    by_class = sql("GROUP BY y ORDER BY y" if training.classifies else "")
    found = engine.fetch(sql("SELECT sum(w * w) / sum(w) FROM {rows} AS units {by}", rows=rows, by=by_class))
    return np.ravel(found)
