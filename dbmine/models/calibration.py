"""Correct a classifier's probabilities by how it fares on rows that it was not trained on.

This is beta calibration (Kull, Silva Filho and Flach 2017) with a floor under each logarithm. A tiny floor
suits overconfident probabilities, and a large one the shares of a vote, so held-out rows choose it too.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.decisions import Calibration, Floats
from dbmine.columns.folds import Folds, among, k_folds, rough_folds
from dbmine.columns.repeats import repeated
from dbmine.columns.samples import fair_rows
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


class Scores(NamedTuple):
    """Held-out rows. One line may stand for several that have the same scores and class."""

    scores: Floats
    """Shape (n_lines, n_classes). The others have shape (n_lines,)."""
    classes: NDArray[np.intp]
    weight: Floats
    rows: Floats


Scorer: TypeAlias = Callable[[Dataset, Folds], Iterable[Scores]]
"""From a sample and its folds, the raw probabilities of each pair's test rows."""


@dataclass(frozen=True)
class HeldOut:
    scores: Floats
    """The raw probabilities, shape (n_rows, n_classes)."""
    truth: NDArray[np.bool_]
    """Each row's class, one-hot, in the same shape."""
    weight: Floats
    """Shape (n_rows,), with a mean of 1."""
    rows: Floats | None = None
    """If given, each stands for so many like rows, whose weights it adds up."""

    def log_loss(self, calibration: Calibration) -> float:
        return float(-self.weight @ np.log(np.maximum(calibration.rates(self.scores)[self.truth], 1e-300)))

    def clearly_gains(self, calibration: Calibration) -> bool:
        """Whether the Brier score falls by more than twice its standard error."""
        before, after = (
            ((rates - self.truth) ** 2).sum(axis=1) for rates in (self.scores, calibration.rates(self.scores))
        )
        rows = np.ones(len(before)) if self.rows is None else self.rows
        gains = self.weight / rows * (before - after)
        mean = np.average(gains, weights=rows)
        return bool(mean > max(2 * np.sqrt(rows @ (gains - mean) ** 2) / rows.sum(), 1e-4))


def calibrated(
    call: Call,
    model: Model,
    training: Dataset,
    wanted: bool | None,
    decides: bool = True,
    scorer: Scorer | None = None,
) -> Model:
    """The model with true rates, from parts of a bounded sample. By default the call's trainer runs on them.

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
        held = (
            _held_out(training, scorer or partial(_retrained, call, len(target.classes)))
            if training.count >= fewest
            else None
        )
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
    centres, n_slopes = np.average(logs, 0, held.rows), sharing.shape[1]
    variances = np.average((logs - centres) ** 2, 0, held.rows)
    sharing /= np.maximum(np.sqrt(variances @ sharing / sharing.sum(axis=0)), 1e-3)
    x = (logs - centres)[:, :, None] * sharing  # standardised, shape (n_rows, n_classes, n_slopes)

    def evaluated(point: Floats) -> tuple[Floats, float]:
        """The rates and the cost."""
        margins = x @ point[:n_slopes] + point[n_slopes:]
        margins -= np.logaddexp.reduce(margins, axis=1, keepdims=True)
        return np.exp(margins), _RIDGE * float(point @ point) / 2 - float(held.weight @ margins[held.truth])

    least = np.array([_LEAST_SLOPE] * n_slopes + [-np.inf] * len(floors))
    priors = np.log(held.weight @ held.truth + 0.5)
    point = np.concatenate([least[:n_slopes], priors - priors.mean()])
    rates, cost = evaluated(point)
    for _ in range(_NEWTON_STEPS):
        errors, mass = weight * (rates - held.truth), weight * rates
        away = x - rates[:, None] @ x
        gradient = np.append(errors.ravel() @ x.reshape(-1, n_slopes), errors.sum(axis=0)) + _RIDGE * point
        hessian, moved = (
            np.diag(np.append(np.zeros(n_slopes), mass.sum(axis=0)) + _RIDGE),
            mass[..., None] * away,
        )
        hessian[:n_slopes, :n_slopes] += moved.reshape(-1, n_slopes).T @ away.reshape(-1, n_slopes)
        hessian[n_slopes:, :n_slopes] = moved.sum(axis=0)
        hessian[:n_slopes, n_slopes:] = hessian[n_slopes:, :n_slopes].T
        hessian[n_slopes:, n_slopes:] -= mass.T @ rates
        step, free, before = np.zeros(len(point)), (point > least) | (gradient < 0), cost
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        if step @ gradient < 1e-8:
            break
        while (found := evaluated(np.maximum(point - step, least)))[1] > before and np.abs(step).max() > 1e-9:
            step /= 2
        point, (rates, cost) = np.maximum(point - step, least), found
    slopes = sharing @ point[:n_slopes]
    return Calibration(floors, tuple(slopes.tolist()), tuple((point[n_slopes:] - slopes * centres).tolist()))


def _held_out(training: Dataset, scorer: Scorer) -> HeldOut | None:
    """Out-of-fold probabilities, from as few folds as give enough rows."""
    engine, target = training.engine, training.target
    assert target
    whole = training
    if training.count > _SAMPLE:
        training = training.subset(sql("TRUE"), fair_rows(training, _SAMPLE))
    if training.count < _FEWEST_ROWS:
        return None
    folds = (rough_folds if training.count > _ENOUGH_HELD_OUT else k_folds)(training, _FOLDS)
    # Forward in time, the last fold's model is most like the final one.
    n_folds = 1 + max(fold for pair in folds.pairs for fold in pair.train + pair.test)
    pairs = folds.pairs[-math.ceil(_ENOUGH_HELD_OUT * n_folds / training.count) :]
    if not (parts := [*scorer(training, replace(folds, pairs=pairs))]):
        return None
    found, classes, weight, counts = map(np.concatenate, zip(*parts, strict=True))
    assert training.target
    known = np.array([*map(target.labels.index, training.target.labels)])  # the sample may lack a class
    scores, classes = np.zeros((len(found), len(target.classes))), known[classes]
    scores[:, known] = found
    if not folds.forward:  # a sample knows the rate of a rare class far less well than the whole table does
        query = sql("SELECT sum(w) FROM {rows} AS source GROUP BY y ORDER BY y", rows=whole.rows)
        weight = weight * np.ravel(engine.fetch(query))[classes] / np.bincount(classes, weight)[classes]
    truth = classes[:, None] == np.arange(len(target.classes))
    return HeldOut(scores, truth, weight * (counts.sum() / weight.sum()), counts)


def _retrained(call: Call, n_classes: int, sample: Dataset, folds: Folds) -> Iterator[Scores]:
    table = sample.engine.materialise(sql("SELECT * FROM {rows} AS dealt", rows=folds.rows))
    for pair in folds.pairs:
        train, test = (sample.subset(among(side), table) for side in (pair.train, pair.test))
        assert sample.target and train.target
        if train.count and test.count:
            options = {**call.parameters, "calibrate": False}
            if len(train.target.classes) < n_classes:
                options.pop("costs", None)  # they may name a class that this fold lacks
            source = replace(train, group=True).as_source("a fold")
            yield _scores(call.train(call.function, source, options), test, sample.target.labels)


def _scores(model: Fitted, test: Dataset, labels: list[str]) -> Scores:
    """Probabilities, classes and weights in the order of `labels`, some of which either side may lack."""
    trained = model.about.target
    assert trained and test.target
    columns = probability_columns(trained)
    source = test.as_source("a fold", _PREFIX)
    cells = [name(_PREFIX + column) for column in ("y", "w", *columns)]
    rows = scored(test.engine, model, source, columns, _PREFIX)
    query = "SELECT count(*) AS n, {cells} FROM {rows} AS scored GROUP BY {cells} ORDER BY {cells}"
    counts, classes, weight, *found = test.engine.arrays(sql(query, cells=cells, rows=rows)).values()
    scores = np.zeros((len(classes), len(labels)))
    scores[:, [*map(labels.index, trained.labels)]] = np.column_stack(found)
    classes = np.array([*map(labels.index, test.target.labels)])[classes.astype(np.intp)]
    return Scores(scores, classes, weight * counts, counts.astype(np.float64))
