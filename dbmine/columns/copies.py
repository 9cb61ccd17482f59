"""Tell copies of a row, as a join leaves behind, from rows that are alike by chance.

A validation that parts true copies tests on rows that it trained on. One that holds chance likenesses
together never tests a model on values that it has seen, which is as wrong the other way.
"""

import math
from collections.abc import Callable

from dbmine.columns.dataset import Dataset
from dbmine.columns.sampling import copies_are_rare, rough_sample, variety
from dbmine.engines.fragments import Sql, balanced, name, sql

_SAMPLE = 100_000
_FEW = 0.02
"""Copies in a smaller share of the rows than this cannot move a score."""
_BEYOND_CHANCE = 20
_AGREEMENT = 0.8


def has_true_copies(training: Dataset) -> bool:
    """Whether rows agree on every feature far more often than chance explains, and then on the target too."""
    if not training.features or copies_are_rare(training):
        return False
    engine, share = training.engine, min(1.0, _SAMPLE / training.count)
    with engine.scope():
        rows = rough_sample(training, _SAMPLE, training.features)  # the quick keys have just failed
        if share < 1:
            rows = engine.materialise(sql("SELECT * FROM {rows} AS sampled", rows=rows))

        def equal_pairs(*column_sets: list[Sql]) -> list[list[float]]:
            queries = [
                engine.step("columns/equal_pairs", position=at, rows=rows, columns=columns)
                for at, columns in enumerate(column_sets)
            ]
            return [sums for _, *sums in sorted(engine.fetch(balanced("UNION ALL", queries)))]

        return are_true_copies(training, equal_pairs, share)


def are_true_copies(
    training: Dataset, equal_pairs: Callable[..., list[list[float]]], share: float = 1
) -> bool:
    """For each set of columns, `equal_pairs` counts the pairs that agree, and their rows, in a `share`."""
    every = [feature.value for feature in training.features]
    ((copies, paired),) = equal_pairs(every)
    if paired < _FEW * share * training.count or not all(halves := _halves(training)):
        return False
    found = equal_pairs(*halves, *([[*every, name("y")], [name("y")]] if training.target else []))
    # The sample takes a row's copies all or not at all, and other pairs only if it takes both rows.
    all_pairs = training.count * (training.count - 1)
    left, right, *with_target = (
        (min(pairs, copies) / share + max(pairs - copies, 0) / share**2) / all_pairs for pairs, _ in found
    )
    alike = copies / share / all_pairs
    whole, same_target = with_target or (alike, 0)
    agree = 1 - whole / alike <= (1 - _AGREEMENT) * (1 - same_target)
    return bool(alike >= _BEYOND_CHANCE * left * right and agree)


def _halves(training: Dataset) -> tuple[list[Sql], list[Sql]]:
    """By chance, rows agree on both halves of the features about as often as the product of each's chance.

    Halves allow for features that depend on each other. A measurement seldom repeats, so it is in both.
    """
    ordered = [feature for feature in training.features if not feature.categorical]
    measured = [feature.value for feature in ordered if variety(feature) == math.inf][:1]
    others = [feature.value for feature in training.features if feature.value not in measured]
    return measured + others[::2], measured + others[1::2]
