"""Choose the held-out rows that tell boosting when to stop."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dbmine.algorithms.ensembles.encoding import Encoder
from dbmine.algorithms.ensembles.objectives import OFFSET
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.folds import among, hold_out, k_folds
from dbmine.columns.roles import aggregate
from dbmine.columns.types import Column
from dbmine.columns.validation import like
from dbmine.engines.fragments import Sql, name, sql
from dbmine.engines.tables import Table

_SHARE, _FOLDS = 0.2, 5
_ENOUGH_ROWS, _PLENTY_OF_ROWS = 3_000, 100_000
"""Further folds are tested until there are enough held-out rows. More than plenty are not held out."""


@dataclass(frozen=True)
class Holdout:
    """Conditions on the encoder's rows. Those for testing are instead read from `source`, if there is one."""

    training: Sql
    testing: Sql
    n_training: int
    n_testing: int
    source: Sql | None = None


@dataclass(frozen=True)
class Validation:
    holdouts: tuple[Holdout, ...] = ()
    description: str = ""


def held_out(
    call: Call,
    training: Dataset,
    validation: float | Table | None,
    options: Mapping[str, Any],
    offsets: Sequence[Column],
) -> tuple[Encoder, Validation]:
    """The encoded rows, and how they are parted. A table of a few rows has no holdout."""
    if isinstance(validation, Table):
        encoder, every = Encoder(training), sql("TRUE")
        read = [*training.features, *(Feature(column, name(OFFSET), training.count) for column in offsets)]
        other = like(call, replace(training, features=read), validation, options)
        other = replace(other, features=training.features, carried=(OFFSET,) * len(offsets))
        rows = call.engine.materialise(sql("SELECT * FROM {rows} AS numbered", rows=encoder.numbered(other)))
        return encoder, Validation(
            (Holdout(every, every, training.count, other.count, rows),), validation.label
        )
    if training.count < 2 * _FOLDS:
        return Encoder(training), Validation()
    n_folds = min(math.ceil(_ENOUGH_ROWS / (_SHARE * training.count)), _FOLDS)
    if validation is None and n_folds > 1 and not training.time:
        folds = k_folds(training, _FOLDS)
    else:
        folds = hold_out(training, validation or min(_SHARE, _PLENTY_OF_ROWS / training.count))
    encoder = Encoder(training, replace(training, rows=folds.rows, carried=(*training.carried, "fold")))
    sides = [among(side) for pair in folds.pairs[:n_folds] for side in (pair.train, pair.test)]
    counts = aggregate(
        call.engine, encoder.rows, [sql("count(CASE WHEN {side} THEN 1 END)", side=side) for side in sides]
    )
    pairs = zip(sides[::2], sides[1::2], counts[::2], counts[1::2], strict=True)
    holdouts = tuple(Holdout(*pair) for pair in pairs if min(pair[2:]))
    partly = f"{len(holdouts)} folds of " if len(holdouts) < len(folds.pairs) else ""
    return encoder, Validation(holdouts, partly + folds.description)
