"""Train and evaluate on the folds of one dataset, which is profiled and dealt once for all the models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dbmine.algorithms.ensembles.objectives import OFFSET, with_implied_task
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import FOLD_LABEL, Folds, among
from dbmine.columns.preparation import prepare
from dbmine.engines.fragments import sql
from dbmine.engines.tables import Rows, Table
from dbmine.errors import Error
from dbmine.models.evaluation import evaluate_model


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
            call.note(f"The folds: {folds.description}.")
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
        self._sides: dict[int, list[Table]] = {}

    def metrics(self, algorithm: str, options: Mapping[str, Any], fold: int) -> Rows:
        """What `evaluate` gives on a fold, for a model that was trained without it."""
        if fold not in self._sides:
            sides = self._pairs[fold].train, self._pairs[fold].test
            self._sides[fold] = [
                self._training.subset(among(x), self._table).as_source("a fold") for x in sides
            ]
        train, test = self._sides[fold]
        with self._call.engine.scope():
            model = self._call.train(algorithm, train, options)
            return evaluate_model(replace(self._call, notes=[]), model, test, None)
