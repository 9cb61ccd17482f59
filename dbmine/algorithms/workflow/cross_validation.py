"""Cross-validation of any supervised trainer."""

from typing import TYPE_CHECKING, Annotated, Any

from dbmine.call import Call
from dbmine.declare import Option, Source, table
from dbmine.errors import Error
from dbmine.models.methods import EVALUATIONS

if TYPE_CHECKING:
    from dbmine.columns.dataset import Training
    from dbmine.columns.folds import Folds
    from dbmine.engines.tables import Rows, Table

_SHAPE = {"fold": "INTEGER", **EVALUATIONS[None]}
_MAX_FOLDS = 1000


@table(lambda _: _SHAPE)
def cross_validate(
    call: Call,
    algorithm: Annotated[str, Option("A supervised trainer, such as cart. Its options are taken too.")],
    source: Source,
    *,
    folds: Annotated[
        int | str, Option("How many folds, or a column that names them.", low=2, high=_MAX_FOLDS)
    ] = 5,
    **options: Any,
) -> "Rows":
    """Train on all folds but one and evaluate on that one, for each fold in turn."""
    from dataclasses import replace

    from dbmine.columns.folds import FOLD_LABEL, among
    from dbmine.columns.training import prepare
    from dbmine.engines.fragments import sql
    from dbmine.engines.tables import Rows

    common = call.options_for(algorithm, source, options)
    if common["name"] is not None:
        raise Error("no model is kept, so leave name out.")
    # Roles and the task are settled once, on all the rows, and every fold is a part of this one dataset.
    training = prepare(call, source, common, {FOLD_LABEL: folds} if isinstance(folds, str) else None)
    dealt = _dealt(call, source, training, folds)
    table = call.engine.materialise(sql("SELECT * FROM {rows} AS dealt", rows=dealt.rows))
    rows = []
    with call.progress("folds", len(dealt.pairs)) as advance:
        for number, pair in enumerate(dealt.pairs, 1):
            train, test = (training.subset(among(side), table) for side in (pair.train, pair.test))
            if not (train.count and test.count):
                call.note(f"Fold {number} is left out, as it has no rows to train or to test on.")
                continue
            with call.engine.scope():
                model = call.train(algorithm, train.as_source("a fold"), options)
                metrics = model.evaluate(replace(call, notes=[]), test.as_source("a fold"), None)
            rows += [(number, *row) for row in metrics.rows]
            advance()
    return Rows(_SHAPE, rows)


def _dealt(call: Call, source: "Table", training: "Training", folds: int | str) -> "Folds":
    from dbmine.columns.folds import given_folds, k_folds
    from dbmine.columns.types import Column

    if isinstance(folds, str):
        column = source.find(folds)
        dealt = given_folds(training, Column(column, source.schema[column], True))
    elif training.count < folds:
        raise Error(f"there are {training.count:,} usable rows, too few for {folds} folds.")
    else:
        dealt = k_folds(training, folds)
    if training.time and not dealt.forward:
        raise Error(
            f'the time "{training.time}" has fewer than two values, so there is no future to test on.'
        )
    if dealt.forward or dealt.grouped:
        call.note(f"The folds: {dealt.description}.")
    return dealt
