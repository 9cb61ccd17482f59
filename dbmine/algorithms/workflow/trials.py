"""Train and evaluate on the folds of one dataset, which is profiled and dealt once for all the models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dbmine.algorithms.ensembles.objectives import OFFSET, with_implied_task
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import FOLD_LABEL, Folds, among
from dbmine.columns.preparation import prepare
from dbmine.columns.roles import aggregate
from dbmine.columns.sampling import drawn_by_content, drawn_by_entity
from dbmine.engines.fragments import sql
from dbmine.engines.tables import Rows, Table
from dbmine.errors import Error
from dbmine.models.evaluation import amount, evaluate_model
from dbmine.models.fitted import Fitted
from dbmine.models.scoring import scored


def shared_dataset(call: Call, source: Table, options: Mapping[str, Any]) -> Dataset:
    """With the columns that a trainer may read beside its features: an offset, or its own folds."""
    named = {OFFSET: options.get("offset"), FOLD_LABEL: options.get("folds")}
    return prepare(
        call,
        source,
        with_implied_task(source, options),
        {use: x for use, x in named.items() if isinstance(x, str)},
    )


class Trials:
    def __init__(self, call: Call, training: Dataset, folds: Folds) -> None:
        if training.time and not folds.forward:
            raise Error(
                f'the time "{training.time}" has fewer than two values, so there is no future to test on.'
            )
        if folds.forward or folds.grouped:
            call.note(f"Validation: {folds.description}.")
        self._call, self._training, self._pairs = call, training, folds.pairs
        self._table = call.engine.materialise(sql("SELECT * FROM {rows} AS dealt", rows=folds.rows))
        sizes = dict(
            call.engine.fetch(
                sql("SELECT fold, count(*) FROM {rows} AS dealt GROUP BY fold", rows=self._table)
            )
        )
        self.folds = [
            at
            for at, pair in enumerate(folds.pairs)
            if sizes.keys() & pair.train and sizes.keys() & pair.test
        ]
        """Those with rows on both sides, counted from 0."""
        if not self.folds:
            raise Error(
                "no fold has rows both to train and to test on. Give fewer folds, or leave out key or time."
            )
        for at in sorted({*range(len(folds.pairs))} - {*self.folds}):
            call.note(f"Fold {at + 1} is left out, as it has no rows to train or to test on.")
        self.sizes = {at: sum(sizes.get(x, 0) for x in folds.pairs[at].test) for at in self.folds}
        """The rows that each holds out."""
        self._sides: dict[tuple[int, ...], Dataset] = {}

    def without(self, fold: int) -> Dataset:
        """The rows to train on."""
        return self._side(self._pairs[fold].train)

    def held_out(self, fold: int) -> Table:
        return self._side(self._pairs[fold].test).as_source("a fold")

    def halves(self, fold: int) -> list[Table]:
        """The held-out rows in two parts, or in one if they are all of one key."""
        test = self._side(self._pairs[fold].test)
        drawn = (drawn_by_entity if test.keys else drawn_by_content)(test)
        rows = test.engine.materialise(sql("SELECT * FROM {rows} AS drawn", rows=drawn))
        parts = (test.subset(sql("draw % 2 = {half}", half=half), rows) for half in (0, 1))
        return [part.as_source("a fold") for part in parts if part.count]

    def metrics(self, model: Fitted, rows: Table) -> Rows:
        """What `evaluate` gives."""
        with self._call.engine.scope():
            return evaluate_model(replace(self._call, notes=[]), model, rows, None)

    def pinball_loss(self, model: Fitted, rows: Table, quantile: float) -> float:
        """Of a model that predicts this quantile."""
        engine, target = self._call.engine, model.about.target
        assert target
        gap = sql("({y} - _dm_prediction)", y=amount(engine, rows, target.name))
        loss = sql("avg(greatest({q} * {gap}, ({q} - 1) * {gap}))", q=quantile, gap=gap)
        with engine.scope():
            return float(aggregate(engine, scored(engine, model, rows, ["prediction"], "_dm_"), [loss])[0])

    def _side(self, folds: tuple[int, ...]) -> Dataset:
        if folds not in self._sides:
            self._sides[folds] = self._training.subset(among(folds), self._table)
        return self._sides[folds]
