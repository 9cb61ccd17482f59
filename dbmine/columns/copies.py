"""Tell copies of a row, as a join leaves behind, from rows that are alike by chance.

A validation that parts true copies tests on rows that it trained on. One that holds chance likenesses
together never tests a model on values that it has seen, which is as wrong the other way.
"""

import math
from collections.abc import Callable

from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate
from dbmine.columns.sampling import copies_are_rare, rough_sample, variety
from dbmine.engines.fragments import Sql, balanced, name, sql

_SAMPLE = 100_000
_FEW = 0.02
"""Copies in a smaller share of the rows than this cannot move a score."""
_BEYOND_CHANCE = 20
_STANDARD_ERRORS = 4
_AGREEMENT = 0.8
_MANY_COPIES, _AGREEMENT_OF_MANY = 100, 0.999
"""Values that so many rows share, with differing targets, are those of a price list and not of one row."""


def has_true_copies(training: Dataset) -> bool:
    """Whether rows agree on every feature far more often than chance explains, and then on the target too."""
    if not training.features or copies_are_rare(training):
        return False
    engine, share = training.engine, min(1.0, _SAMPLE / training.count)
    with engine.scope():
        rows = rough_sample(training, _SAMPLE, training.features)  # the quick keys have just failed
        if share < 1:
            rows = engine.materialise(sql("SELECT * FROM {rows} AS sampled", rows=rows))
        sampled = aggregate(engine, rows, [sql("count(*)")])[0] if share < 1 else None

        def equal_pairs(*column_sets: list[Sql]) -> list[list[float]]:
            queries = [
                engine.step("columns/equal_pairs", position=at, rows=rows, columns=columns)
                for at, columns in enumerate(column_sets)
            ]
            return [sums for _, *sums in sorted(engine.fetch(balanced("UNION ALL", queries)))]

        return are_true_copies(training, equal_pairs, share, sampled)


def are_true_copies(
    training: Dataset,
    equal_pairs: Callable[..., list[list[float]]],
    share: float = 1,
    sampled: int | None = None,
) -> bool:
    """For each set of columns, `equal_pairs` counts the pairs that agree, and their rows.

    It may do so in a `share` of the rows, which came to so many `sampled`.
    """
    every = [feature.value for feature in training.features]
    ((copies, paired),) = equal_pairs(every)
    if paired < _FEW * share * training.count:
        return False
    even, halves = _too_even(sampled or training.count, copies, paired), _halves(training)
    if not (even or all(halves)):
        return False
    with_targets = [[*every, name("y")], [name("y")]] if training.target else []
    found = equal_pairs(*(half or every for half in halves), *with_targets)
    # The sample takes a row's copies all or not at all, and other pairs only if it takes both rows.
    all_pairs = training.count * (training.count - 1)
    left, right, *with_target = (
        (min(pairs, copies) / share + max(pairs - copies, 0) / share**2) / all_pairs for pairs, _ in found
    )
    alike = copies / share / all_pairs
    whole, same_target = with_target or (alike, 0)
    agreement = _AGREEMENT_OF_MANY if copies > _MANY_COPIES * paired else _AGREEMENT
    agree = 1 - whole / alike <= (1 - agreement) * (1 - same_target)
    return bool((even or alike >= _BEYOND_CHANCE * left * right) and agree)


def _too_even(rows: int, pairs: float, paired: float) -> bool:
    """Whether the pairs are spread over more rows than any chance would spread them, as in a doubled table.

    By chance, a row's likes are a Poisson number or a mixture of such, so that some have many and some none.
    """
    by_chance = -rows * math.expm1(-pairs / rows)
    room = min(pairs, rows) - by_chance
    return paired - by_chance > max(room / 2, _STANDARD_ERRORS * math.sqrt(3 * room + 3))


def _halves(training: Dataset) -> tuple[list[Sql], list[Sql]]:
    """By chance, rows agree on both halves of the features about as often as the product of each's chance.

    Halves allow for features that depend on each other. A measurement seldom repeats, so it is in both.
    """
    ordered = [feature for feature in training.features if not feature.categorical]
    measured = [feature.value for feature in ordered if variety(feature) == math.inf][:1]
    others = [feature.value for feature in training.features if feature.value not in measured]
    return measured + others[::2], measured + others[1::2]
