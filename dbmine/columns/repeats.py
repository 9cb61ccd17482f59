"""Whole-number weights as repeated rows, for what takes rows one by one: folds, batches, neighbours."""

from dataclasses import replace

from dbmine.columns.dataset import Training
from dbmine.columns.draws import SMALL
from dbmine.columns.roles import aggregate
from dbmine.engines.fragments import alias, cast, name, sql


def frequency_total(training: Training) -> int | None:
    """The number of rows that the weights stand for, if there are weights and all are whole numbers."""
    if not training.weighted:
        return None
    figures = [sql("sum(w)"), sql("count(CASE WHEN w <> floor(w) THEN 1 END)")]
    total, fractions = training.cached(
        ("frequencies", training.rows), lambda: aggregate(training.engine, training.rows, figures)
    )
    return None if fractions else int(total)


def repeated(training: Training, most: int | None = None) -> Training:
    """Each row as many times as its whole-number weight, while that makes a small table.

    In a larger one a row's weight is too small a part to matter, and it stays a weight. With `most`,
    such a row is repeated too, but only so many times.
    """
    total = frequency_total(training)
    if total is None or (total > SMALL and most is None):
        return training
    engine = training.engine
    times = name("w") if total <= SMALL or most is None else sql("least(w, {most})", most=most)
    columns = [alias(cast(1, "DOUBLE"), "w") if each == name("w") else each for each in training.columns]
    rows = engine.materialise(engine.step("columns/repeat", columns=columns, times=times, rows=training.rows))
    return replace(training, weighted=False, _cache={}).subset(sql("TRUE"), rows)
