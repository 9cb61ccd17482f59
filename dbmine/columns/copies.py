"""Tell copies of a row, as a join leaves behind, from rows that are alike by chance.

A validation that parts true copies tests on rows that it trained on. One that holds chance likenesses
together never tests a model on values that it has seen, which is as wrong the other way.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate
from dbmine.columns.sampling import copies_are_rare, rough_sample, variety
from dbmine.engines.fragments import Sql, balanced, name, sql

_SAMPLE = 100_000
_FEW = 0.02
"""Copies in a smaller share of the rows than this cannot move a score."""
_BEYOND_CHANCE = 20
_STANDARD_ERRORS = 4
_MOSTLY, _ALWAYS = 0.2, 0.001
"""How often copies may disagree, as a share of how often any two rows do."""
_MANY_COPIES = 100
"""Values that so many rows share are those of a price list, unless the rows always agree."""


class Alike(NamedTuple):
    """A row of `columns/equal_pairs`."""

    pairs: float = 0
    paired: float = 0
    sets: int = 0
    agreement: float = 1


def with_target(training: Dataset, columns: Sequence[Sql]) -> list[Sql]:
    return [*dict.fromkeys([*columns, *([name("y")] if training.target else [])])]


def has_true_copies(training: Dataset) -> bool:
    """Whether rows agree on every feature in a way that chance cannot explain, and then on the target too."""
    if not training.features or copies_are_rare(training):
        return False
    engine, share = training.engine, min(1.0, _SAMPLE / training.count)
    with engine.scope():
        rows = rough_sample(training, _SAMPLE, training.features)  # the quick keys have just failed
        if share < 1:
            rows = engine.materialise(sql("SELECT * FROM {rows} AS sampled", rows=rows))
        sampled = aggregate(engine, rows, [sql("count(*)")])[0] if share < 1 else None

        def equal_pairs(*column_sets: list[Sql]) -> list[Alike]:
            queries = [
                engine.step(
                    "columns/equal_pairs",
                    position=at,
                    rows=rows,
                    columns=own,
                    with_target=with_target(training, own),
                )
                for at, own in enumerate(column_sets)
            ]
            return [Alike(*sums) for _, *sums in sorted(engine.fetch(balanced("UNION ALL", queries)))]

        return are_true_copies(training, equal_pairs, share, sampled)


def are_true_copies(
    training: Dataset, equal_pairs: Callable[..., list[Alike]], share: float = 1, sampled: int | None = None
) -> bool:
    """`equal_pairs` counts for each set of columns, perhaps in a `share` of so many `sampled` rows."""
    every = [feature.value for feature in training.features]
    (copies,) = equal_pairs(every)
    if copies.paired < _FEW * share * training.count:
        return False
    all_pairs = training.count * (training.count - 1)
    alike, tolerance = copies.pairs / share / all_pairs, _MOSTLY
    if copies.paired > _MANY_COPIES * copies.sets:
        tolerance = _ALWAYS

    def chance(found: Alike) -> float:
        """That two rows agree. A sample takes all of a row's copies or none, and other rows one by one."""
        return (
            min(found.pairs, copies.pairs) / share + max(found.pairs - copies.pairs, 0) / share**2
        ) / all_pairs

    disagreement = 0.0
    if copies.agreement < 1:
        (same_target,) = equal_pairs([name("y")])
        disagreement = (1 - copies.agreement) / max(1 - chance(same_target), 1e-9)
    if disagreement > tolerance:
        return False
    if disagreement <= _ALWAYS and _too_even(sampled or training.count, copies):
        return True
    ordered = [feature for feature in training.features if not feature.categorical]
    measured = [feature.value for feature in ordered if variety(feature) == math.inf][:1]
    if measured and copies.sets >= _BEYOND_CHANCE * share:
        # A measurement has many values. Unlike a price, it settles the other features.
        if not (others := [column for column in every if column not in measured]):
            return True
        own, rest = equal_pairs(measured, others)
        if (
            1 - alike / chance(own) <= tolerance * max(1 - chance(rest), 1e-6)
            and (1 - tolerance) * copies.sets <= own.sets
        ):
            return True
    # By chance, rows agree on both halves of the features about as often as the product of each's chance.
    # Halves allow for features that depend on each other.
    halves = equal_pairs(every[::2], every[1::2]) if every[1:] else []
    return bool(halves) and alike >= _BEYOND_CHANCE * math.prod(map(chance, halves))


def _too_even(rows: int, copies: Alike) -> bool:
    """Whether the pairs are spread over more rows than any chance would spread them, as in a doubled table.

    By chance, a row's likes are a Poisson number or a mixture of such, so that some have many and some none.
    """
    by_chance = -rows * math.expm1(-copies.pairs / rows)
    room = min(copies.pairs, rows) - by_chance
    return copies.paired - by_chance > max(0.9 * room, _STANDARD_ERRORS * math.sqrt(3 * room + 3))
