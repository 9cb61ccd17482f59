"""Correct a classifier's probabilities by how it fares on rows that it was not trained on.

This is Platt's scaling (1999) for any number of classes, on the logarithm of a score plus a floor. A tiny
floor suits overconfident probabilities, and a large one the shares of a vote, so held-out rows choose it too.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dbmine.call import Call
from dbmine.columns.dataset import Training
from dbmine.columns.decisions import Calibration, Floats
from dbmine.columns.draws import rough_sample
from dbmine.columns.folds import among, k_folds
from dbmine.columns.repeats import repeated
from dbmine.engines.fragments import name, sql
from dbmine.errors import Error
from dbmine.models.fitted import Fitted, probability_columns
from dbmine.models.scoring import scored

Model = TypeVar("Model", bound=Fitted)

_FOLDS = 3
_SAMPLE, _ENOUGH_HELD_OUT = 15_000, 2000
_FEWEST_ROWS, _FEWEST_TO_DOUBT = 100, 500
_FLOORS = (1e-9, 1e-4, 1e-2, 0.1, 1.0)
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
    call: Call, model: Model, training: Training, wanted: bool | None, decides: bool = True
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
    calibration = min((fit_calibration(held, floor) for floor in _FLOORS), key=held.log_loss)
    if not (wanted or held.clearly_gains(calibration)):
        return model
    if not wanted:
        call.note(
            "Held-out rows did not bear out the raw probabilities, so they are calibrated. "
            "To keep them, set calibrate to false."
        )
    calibration = replace(calibration, decides=bool(wanted) or decides)
    return replace(model, about=replace(model.about, target=replace(target, calibration=calibration)))


def fit_calibration(held: HeldOut, floor: float) -> Calibration:
    """Minimise the log loss over the slope and the intercepts, by Newton's method."""
    logs = np.log(held.scores + floor)
    scale = max(float(logs.std()), 1e-9)
    x, weight = logs / scale, held.weight[:, None]

    def at(point: Floats) -> Calibration:
        return Calibration(floor, float(point[0]) / scale, tuple(point[1:].tolist()))

    def cost(point: Floats) -> float:
        return held.log_loss(at(point)) + _RIDGE * float(point @ point) / 2

    priors = np.log(held.weight @ held.truth + 0.5)
    point = start = np.array([_LEAST_SLOPE, *(priors - priors.mean())])
    for _ in range(_NEWTON_STEPS):
        rates = at(point).rates(held.scores)
        errors, mass = weight * (rates - held.truth), weight * rates
        away = x - (rates * x).sum(axis=1, keepdims=True)
        gradient = np.array([np.vdot(errors, x), *errors.sum(axis=0)]) + _RIDGE * point
        hessian = np.diag([np.vdot(mass, away**2), *mass.sum(axis=0)]) + _RIDGE * np.eye(len(point))
        hessian[0, 1:] = hessian[1:, 0] = (mass * away).sum(axis=0)
        hessian[1:, 1:] -= mass.T @ rates
        step, before = np.linalg.solve(hessian, gradient), cost(point)
        if step @ gradient < 1e-9:
            break
        while cost(point - step) > before and np.abs(step).max() > 1e-9:
            step /= 2
        point = point - step
    return at(point if point[0] > _LEAST_SLOPE else start)


def _held_out(call: Call, training: Training) -> HeldOut | None:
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


def _scores(model: Fitted, test: Training, labels: list[str]) -> tuple[Floats, NDArray[np.intp], Floats]:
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
