"""Cross-validation of any supervised trainer."""

from typing import TYPE_CHECKING, Annotated, Any

from dbmine.call import Call
from dbmine.declare import Option, Source, table
from dbmine.errors import Error
from dbmine.models.methods import EVALUATIONS

if TYPE_CHECKING:
    from dbmine.columns.training import Training
    from dbmine.engines.tables import Rows, Table

_SHAPE = {"fold": "INTEGER", **EVALUATIONS[None]}
_MAX_FOLDS = 1000
_FOLD = "_dm_fold"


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

    from dbmine.columns.training import prepare
    from dbmine.engines.fragments import name, sql
    from dbmine.engines.tables import Rows

    common = call.options_for(algorithm, source, options)
    if common["name"] is not None:
        raise Error("no model is kept, so leave name out.")
    carry = {"given_fold": folds} if isinstance(folds, str) else {}
    training = prepare(call, source, common, carry)
    dealt, count = _dealt(training, folds)
    # Roles are settled once, on all the rows, so that every fold learns the same task.
    settled: dict[str, Any] = {
        "features": [feature.name for feature in training.features] or None,
        "categorical": [feature.name for feature in training.features if feature.categorical],
        "task": "classify" if training.target and training.target.classifies else "regress",
        "exclude": None,
    }
    if training.target and training.target.positive is not None:
        settled["positive"] = training.target.classes[training.target.positive]
    rows = []
    with call.progress("folds", count) as advance:
        for fold in range(count):
            holes: dict[str, Any] = {
                "columns": [*map(name, dealt.schema)],
                "rows": dealt.sql,
                "fold": name(_FOLD),
            }
            query = "(SELECT {columns} FROM {rows} AS dealt WHERE ({fold} = {at}) = {held})"
            train, test = (
                replace(dealt, sql=sql(query, at=fold, held=held, **holes)) for held in (False, True)
            )
            with call.engine.scope():
                model = call.train(algorithm, train, {**options, **settled})
                rows += [(fold + 1, *row) for row in model.evaluate(replace(call, notes=[]), test, None).rows]
            advance()
    return Rows(_SHAPE, rows)


def _dealt(training: "Training", folds: int | str) -> tuple["Table", int]:
    """The usable rows under their own names again, each with a fold from 0, and the number of folds."""
    from dbmine.columns.draws import folded
    from dbmine.columns.targets import constant
    from dbmine.engines.fragments import alias, join, name, sql
    from dbmine.engines.tables import Table

    engine, target = training.engine, training.target
    assert target is not None
    if isinstance(folds, str):
        rows, fold = training.rows, sql("dense_rank() OVER (ORDER BY given_fold) - 1")
    else:
        rows, fold = folded(training, folds), name("fold")
    classes = [
        sql("WHEN {at} THEN {x}", at=at, x=constant(target.column, x)) for at, x in enumerate(target.classes)
    ]
    cells = {
        **{feature.name: feature.value for feature in training.features},
        **{role.name: name("w") for role in training.roles if role.role == "weight"},
        target.name: sql("CASE y {classes} END", classes=join(" ", classes)) if classes else name("y"),
        _FOLD: fold,
    }
    columns = [alias(value, column) for column, value in cells.items()]
    dealt = engine.materialise(engine.step("columns/select", columns=columns, table=rows, usable=True))
    (count,) = engine.one(
        sql("SELECT count(DISTINCT {fold}) FROM {rows} AS dealt", fold=name(_FOLD), rows=dealt)
    )
    if isinstance(folds, int) and count < folds:
        raise Error(f"there are {training.count:,} usable rows, too few for {folds} folds.")
    if not 2 <= count <= _MAX_FOLDS:
        raise Error(f'"{folds}" names {count:,} folds, and must name from 2 to {_MAX_FOLDS:,}.')
    schema = engine.schema(sql("SELECT * FROM {rows} AS dealt", rows=dealt))
    return Table("a fold", dealt, {column: type for column, type in schema.items() if column != _FOLD}), count
