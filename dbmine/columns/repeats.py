"""Whole-number weights as repeated rows, for what takes rows one by one: folds, batches, neighbours."""

from dataclasses import replace

from dbmine.columns.dataset import Training
from dbmine.columns.draws import SMALL
from dbmine.engines.fragments import alias, cast, name, sql


def repeated(training: Training, most: int | None = None) -> Training:
    """Each row as many times as its whole-number weight, while that makes a small table.

    In a larger one a row's weight is too small a part to matter, and it stays a weight. With `most`,
    such a row is repeated too, but only so many times.
    """
    if not training.frequencies or (training.size > SMALL and most is None):
        return training
    engine = training.engine
    times = name("w") if training.size <= SMALL or most is None else sql("least(w, {most})", most=most)
    columns = [alias(cast(1, "DOUBLE"), "w") if each == name("w") else each for each in training.columns]
    rows = engine.materialise(engine.step("columns/repeat", columns=columns, times=times, rows=training.rows))
    return replace(training, weighted=False, _cache={}).subset(sql("TRUE"), rows)
