"""Whole-number weights as repeated rows, for what takes rows one by one: folds, batches, neighbours."""

from dataclasses import replace

from dbmine.columns.dataset import Dataset
from dbmine.columns.sampling import SMALL
from dbmine.engines.fragments import alias, cast, name, sql

_FEW_ROWS, _PARTS = 2000, 20


def repeated(training: Dataset, most: int | None = None) -> Dataset:
    """Each row as many times as its whole-number weight, while that makes a small table.

    Past that, a few rows of large counts are each cut into parts, so that every fold has its share of them,
    and many rows stay as they are. With `most`, a row is always repeated, but only up to so many times.
    """
    if not training.frequencies:
        return training
    whole = training.size <= SMALL
    if not (whole or most or training.count <= _FEW_ROWS):
        return training
    engine, weighted = training.engine, not (whole or most)
    times = name("w") if whole else sql("least(w, {most})", most=most or _PARTS)
    weight = sql("floor((w + copy - 1) / {times})", times=times) if weighted else cast(1, "DOUBLE")
    columns = [alias(weight, "w") if each == name("w") else each for each in training.columns]
    rows = engine.materialise(engine.step("columns/repeat", columns=columns, times=times, rows=training.rows))
    copies = replace(training, weighted=weighted, _cache={}).subset(sql("TRUE"), rows)
    return replace(copies, stream=training.stream)  # no row was chosen
