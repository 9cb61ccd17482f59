"""Correct a classifier's probabilities by how it fares on rows that it was not trained on.

This is beta calibration (Kull, Silva Filho and Flach 2017) with a floor under each logarithm. A tiny floor
suits overconfident probabilities, and a large one the shares of a vote, so held-out rows choose it too.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.decisions import Calibration, Floats
from dbmine.columns.folds import among, k_folds
from dbmine.columns.repeats import repeated
from dbmine.columns.sampling import rough_sample
from dbmine.columns.targets import probability_columns
from dbmine.engines.fragments import name, sql
from dbmine.errors import Error
from dbmine.models.fitted import Fitted
from dbmine.models.scoring import scored

Model = TypeVar("Model", bound=Fitted)

_FOLDS = 3
_SAMPLE, _ENOUGH_HELD_OUT = 15_000, 2000
_FEWEST_ROWS, _FEWEST_TO_DOUBT = 100, 500
_FLOORS = (1e-8, 1e-4, 1e-2, 0.1, 1.0)
_RIDGE = 0.1
"""On the intercepts and the standardised slope. It keeps them finite where held-out rows are all right."""
_LEAST_SLOPE = 1e-3
"""Scores that say nothing still keep their order."""
_NEWTON_STEPS = 40
_PREFIX = "_dm_"


@dataclass(frozen=True)
class HeldOut:
    scores: Floats
    """The raw probabilities, shape (n_rows, n_classes)."""
    truth: NDArray[np.bool_]
    """Each row's class, one-hot, in the same shape."""
    weight: Floats
    """Shape (n_rows,), with a mean of 1."""

    def log_loss(self, calibration: Calibration) -> float:
        return float(-self.weight @ np.log(np.maximum(calibration.rates(self.scores)[self.truth], 1e-300)))

    def clearly_gains(self, calibration: Calibration) -> bool:
        """Whether the Brier score falls by more than twice its standard error."""
        before, after = (
            ((rates - self.truth) ** 2).sum(axis=1) for rates in (self.scores, calibration.rates(self.scores))
        )
        gains = self.weight * (before - after)
        return bool(gains.mean() > max(2 * gains.std() / np.sqrt(len(gains)), 1e-4))


def calibrated(
    call: Call, model: Model, training: Dataset, wanted: bool | None, decides: bool = True
) -> Model:
    """The model with true rates, by running the call's trainer again on parts of a bounded sample.

    If `wanted` is None the model changes only where held-out rows clearly call for it, and unless the
    calibration `decides`, it then keeps the predictions that its algorithm defines.
    """
    target = model.about.target
    assert target
    if wanted and not target.classifies:
        raise Error(f"calibrate is for the probabilities of classes, and {target.name} is taken as a number.")
    if wanted is False or len(target.classes) < 2:
        return model
    with training.engine.scope():
        training = repeated(training)
        fewest = _FEWEST_ROWS if wanted or decides else _FEWEST_TO_DOUBT
        held = _held_out(call, training) if training.count >= fewest else None
    if held is None:
        if wanted:
            call.note("There are too few rows to calibrate the probabilities on.")
        return model
    calibration = fit_calibration(held)
    if not (wanted or held.clearly_gains(calibration)):
        return model
    if not wanted:
        call.note(
            "Held-out rows did not bear out the raw probabilities, so they are calibrated. "
            "To keep them, set calibrate to false."
        )
    calibration = replace(calibration, decides=bool(wanted) or decides)
    return replace(model, about=replace(model.about, target=replace(target, calibration=calibration)))


def fit_calibration(held: HeldOut) -> Calibration:
    """The best floor for all classes, and then for each of two apart."""
    classes = held.scores.shape[1]
    best = min((_with_floors(held, (floor,) * classes) for floor in _FLOORS), key=held.log_loss)
    for at in (0, 1) if classes == 2 else ():
        others = [(*best.floors[:at], x, *best.floors[at + 1 :]) for x in _FLOORS if x != best.floors[at]]
        best = min([best, *(_with_floors(held, floors) for floors in others)], key=held.log_loss)
    return best


def _with_floors(held: HeldOut, floors: tuple[float, ...]) -> Calibration:
    """Minimise the log loss by Newton's method. Two classes have a slope each, and more share one."""
    logs, weight = np.log(held.scores + floors), held.weight[:, None]
    sharing = np.eye(2) if len(floors) == 2 else np.ones((len(floors), 1))
    sharing /= np.maximum(np.sqrt(logs.var(axis=0) @ sharing / sharing.sum(axis=0)), 1e-3)
    centres, n_slopes = logs.mean(axis=0), sharing.shape[1]
    x = (logs - centres)[:, :, None] * sharing  # standardised, shape (n_rows, n_classes, n_slopes)

    def at(point: Floats) -> Calibration:
        slopes = sharing @ point[:n_slopes]
        return Calibration(
            floors, tuple(slopes.tolist()), tuple((point[n_slopes:] - slopes * centres).tolist())
        )

    def cost(point: Floats) -> float:
        return held.log_loss(at(point)) + _RIDGE * float(point @ point) / 2

    least = np.array([_LEAST_SLOPE] * n_slopes + [-np.inf] * len(floors))
    priors = np.log(held.weight @ held.truth + 0.5)
    point = np.concatenate([least[:n_slopes], priors - priors.mean()])
    for _ in range(_NEWTON_STEPS):
        rates = at(point).rates(held.scores)
        errors, mass = weight * (rates - held.truth), weight * rates
        away = x - np.einsum("nk,nks->ns", rates, x)[:, None]
        gradient = np.concatenate([np.einsum("nk,nks->s", errors, x), errors.sum(axis=0)]) + _RIDGE * point
        mixed = np.einsum("nk,nks->ks", mass, away)
        hessian = _RIDGE * np.eye(len(point)) + np.block(
            [
                [np.einsum("nk,nks,nkt->st", mass, away, away), mixed.T],
                [mixed, np.diag(mass.sum(axis=0)) - mass.T @ rates],
            ]
        )
        step, free, before = np.zeros(len(point)), (point > least) | (gradient < 0), cost(point)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if step @ gradient < 1e-8:
            break
        while cost(np.maximum(point - step, least)) > before and np.abs(step).max() > 1e-9:
            step /= 2
        point = np.maximum(point - step, least)
    return at(point)


def _held_out(call: Call, training: Dataset) -> HeldOut | None:
    """Out-of-fold probabilities, from as few folds as give enough rows."""
    engine, target = training.engine, training.target
    assert target
    whole = training
    if training.count > _SAMPLE:
        rows = engine.materialise(
            sql("SELECT * FROM {rows} AS sampled", rows=rough_sample(training, _SAMPLE))
        )
        training = training.subset(sql("TRUE"), rows)
    if training.count < _FEWEST_ROWS:
        return None
    folds = k_folds(training, _FOLDS)
    table = engine.materialise(sql("SELECT * FROM {rows} AS dealt", rows=folds.rows))
    parts: list[tuple[Floats, NDArray[np.intp], Floats]] = []
    for pair in reversed(folds.pairs):  # forward in time, the last fold's model is most like the final one
        train, test = (training.subset(among(side), table) for side in (pair.train, pair.test))
        if train.count and test.count and sum(len(weight) for *_, weight in parts) < _ENOUGH_HELD_OUT:
            options = {**call.parameters, "calibrate": False}
            if train.target and train.target.classes != target.classes:
                options.pop("costs", None)  # they may name a class that this fold lacks
            model = call.train(call.function, train.as_source("a fold"), options)
            parts.append(_scores(model, test, target.labels))
    if not parts:
        return None
    scores, classes, weight = map(np.concatenate, zip(*parts, strict=True))
    if not folds.forward:  # a sample knows the rate of a rare class far less well than the whole table does
        query = sql("SELECT sum(w) FROM {rows} AS source GROUP BY y ORDER BY y", rows=whole.rows)
        weight = weight * np.ravel(engine.fetch(query))[classes] / np.bincount(classes, weight)[classes]
    return HeldOut(scores, classes[:, None] == np.arange(len(target.classes)), weight / weight.mean())


def _scores(model: Fitted, test: Dataset, labels: list[str]) -> tuple[Floats, NDArray[np.intp], Floats]:
    """Probabilities, classes and weights in the order of `labels`, some of which either side may lack."""
    trained = model.about.target
    assert trained and test.target
    columns = probability_columns(trained)
    source = test.as_source("a fold", _PREFIX)
    cells = [name(_PREFIX + column) for column in ("y", "w", *columns)]
    rows = scored(test.engine, model, source, columns, _PREFIX)
    query = sql("SELECT {cells} FROM {rows} AS scored ORDER BY {cells}", cells=cells, rows=rows)
    classes, weight, *found = test.engine.arrays(query).values()
    scores = np.zeros((len(classes), len(labels)))
    scores[:, [*map(labels.index, trained.labels)]] = np.column_stack(found)
    return scores, np.array([*map(labels.index, test.target.labels)])[classes.astype(np.intp)], weight
