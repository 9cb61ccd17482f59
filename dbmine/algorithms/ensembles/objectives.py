"""Choose an ensemble's loss, and bring the target and the weights to the scale that it is grown on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.algorithms.ensembles.encoding import Coded, Encoder
from dbmine.algorithms.ensembles.tree_sum import Link
from dbmine.backends.gradients import Examples, FloatArray, Loss, Objective
from dbmine.columns.roles import aggregate
from dbmine.columns.targets import Target
from dbmine.columns.types import NUMBERS, family
from dbmine.engines.fragments import Sql, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error

OFFSET = "margin_offset"
"""The name under which the dataset carries the offset."""

_FOR_NUMBERS = {
    "squared": Objective.SQUARED,
    "absolute": Objective.QUANTILE,
    "quantile": Objective.QUANTILE,
    "poisson": Objective.POISSON,
    "tweedie": Objective.TWEEDIE,
}
_METRICS = {
    "log": "log_loss",
    "squared": "rmse",
    "absolute": "mae",
    "quantile": "pinball_loss",
    "poisson": "poisson_deviance",
    "tweedie": "tweedie_deviance",
}


@dataclass(frozen=True)
class Task:
    """The model's margin is `centre + scale * margin`, for the margin that is grown on `y` and `w`."""

    target: Target
    loss_name: str
    loss: Loss
    link: Link
    y: Sql
    w: Sql
    offset: Sql | None
    base: FloatArray
    priors: FloatArray
    """Each class's share of the weight."""
    centre: float = 0.0
    scale: float = 1.0
    mean_weight: float = 1.0

    @property
    def metric(self) -> str:
        return _METRICS[self.loss_name]

    def reported(self, mean_loss: float) -> float:
        """A mean loss as its `metric`, in the target's own units."""
        factors = {"absolute": 2 * self.scale, "quantile": self.scale}
        if self.link == "log":
            factors = {"poisson": 2 * math.exp(self.centre), "tweedie": 2 * math.exp(self.centre / 2)}
        squared = self.loss_name == "squared"
        return _short(
            self.scale * math.sqrt(mean_loss) if squared else factors.get(self.loss_name, 1) * mean_loss
        )

    def examples(self, rows: Sql, count: float, coded: list[Coded]) -> Examples:
        features = [each.feature for each in coded]
        return Examples(rows, math.ceil(count), features, self.y, self.w, self.offset, self.loss, self.base)


def with_implied_task(source: Table, options: Mapping[str, Any]) -> dict[str, Any]:
    """A loss for numbers means regression, where small counts would otherwise be taken for classes."""
    for_numbers = options.get("loss") in _FOR_NUMBERS or options.get("quantile") is not None
    for_numbers = for_numbers and family(source.schema[source.find(options["target"])]) in NUMBERS
    return (
        {**options, "task": "regress"}
        if for_numbers and options.get("task") in (None, "auto")
        else {**options}
    )


def check_loss(target: Target, loss: str, quantile: float | None, has_offset: bool) -> str:
    """The loss's name, with "auto" decided."""
    if loss == "auto":
        loss = "log" if target.classifies else "squared" if quantile is None else "quantile"
    if target.classifies and loss != "log":
        raise Error(
            f'the loss "{loss}" needs a number, but {target.name} has classes. Use "log", or leave loss out.'
        )
    if loss == "log" and not target.classifies:
        raise Error(
            f'the loss "log" needs classes, but {target.name} is taken as a number. Set task to "classify".'
        )
    if quantile is not None and loss != "quantile":
        raise Error(
            f'quantile has no meaning for the loss "{loss}". Set loss to "quantile", or leave it out.'
        )
    if has_offset and len(target.classes) > 2:
        raise Error(f"an offset needs a number or two classes, but {target.name} has {len(target.classes)}.")
    return loss


def task_for(encoder: Encoder, loss_name: str, quantile: float | None = None) -> Task:
    training, rows = encoder.training, encoder.rows
    target = training.target
    assert target is not None
    offset, w = None, sql("(w / {one})", one=encoder.row_weight) if training.weighted else name("w")
    if OFFSET in training.carried:
        offset = sql("coalesce(CAST({offset} AS DOUBLE), 0)", offset=name(OFFSET))
        most = 1e150 if loss_name in ("squared", "absolute", "quantile") else 100
        if aggregate(encoder.engine, rows, [sql("max(abs({offset}))", offset=offset)])[0] > most:
            raise Error(
                f"the offset holds a value beyond {most:g}, such as the logarithm of 0. Leave those rows out."
            )
    if target.classifies:
        return _for_classes(encoder, target, w, offset)
    loss = Loss(_FOR_NUMBERS[loss_name], quantile=quantile or 0.5)
    if loss_name in ("poisson", "tweedie"):
        return _for_counts(encoder, target, loss_name, loss, w, offset)
    y = sql("(y - {offset})", offset=offset) if offset else name("y")
    mean_weight = encoder.mean_weight / encoder.row_weight
    centre, scale = _centre_and_scale(encoder, loss, y, w)
    y = sql("(({y} - {centre}) / {scale})", y=y, centre=centre, scale=scale)
    return Task(
        target, loss_name, loss, "identity", y, w, None, np.zeros(1), np.ones(0), centre, scale, mean_weight
    )


def _for_classes(encoder: Encoder, target: Target, w: Sql, offset: Sql | None) -> Task:
    query = "SELECT y, sum({w}), sum({w} * {offset}) FROM {rows} AS source GROUP BY y"
    found = encoder.engine.fetch(sql(query, w=w, offset=offset or 0, rows=encoder.training.rows))
    _, weights, offsets = np.array(sorted(found), np.float64).T
    priors = np.array([*map(_short, weights / weights.sum())])
    if target.positive is None:
        loss = Loss(Objective.SOFTMAX, len(priors))
        return Task(target, "log", loss, "softmax", name("y"), w, None, np.log(priors), priors)
    log_odds = math.log(priors[target.positive] / priors[1 - target.positive])
    base = np.array([log_odds - _short(offsets.sum() / weights.sum())])
    y = name("y") if target.positive else sql("(1 - y)")
    return Task(target, "log", Loss(Objective.LOGISTIC), "logit", y, w, offset, base, priors)


def _for_counts(
    encoder: Encoder, target: Target, loss_name: str, loss: Loss, w: Sql, offset: Sql | None
) -> Task:
    sums = [sql("sum({w} * {x}) / sum({w})", w=w, x=x) for x in (name("y"), sql("exp({x})", x=offset or 0))]
    least, mean, exposure = aggregate(encoder.engine, encoder.training.rows, [sql("min(y)"), *sums])
    if least < 0 or mean <= 0:
        found = f"holds {least:g}" if least < 0 else "is always 0"
        raise Error(
            f'the loss "{loss_name}" needs a target of 0 or more, but {target.name} {found}. Use "squared".'
        )
    mean, base = _short(mean), np.array([-math.log(_short(exposure))])
    if loss_name == "poisson":  # so that a hessian is still an expected count
        w = sql("({w} * {mean})", w=w, mean=min(mean, 1.0))
    y = sql("(y / {mean})", mean=mean)
    return Task(target, loss_name, loss, "log", y, w, offset, base, np.ones(0), math.log(mean))


def _centre_and_scale(encoder: Encoder, loss: Loss, y: Sql, w: Sql) -> tuple[float, float]:
    """The best constant, and the target's spread about it."""

    def mean_of(x: Sql) -> float:
        mean = sql("sum({w} * {x}) / sum({w})", w=w, x=x)
        return float(aggregate(encoder.engine, encoder.training.rows, [mean])[0])

    if loss.objective == Objective.QUANTILE:
        values, weights = encoder.fetch([y, w])
        centre = float(np.quantile(values, loss.quantile, weights=weights, method="inverted_cdf"))
        away = np.abs(values - centre)
        return centre, _short(np.median(away[away > 0])) if away.any() else 1.0
    centre = mean_of(y)
    scale = _short(math.sqrt(mean_of(sql("({y} - {centre}) * ({y} - {centre})", y=y, centre=centre))))
    if scale <= 1e-13 * abs(centre):
        return float(f"{centre:.13g}"), abs(centre) or 1.0
    return round(centre, 6 - math.floor(math.log10(scale))), scale


def _short(value: float) -> float:
    """Without the last digits of a sum, which depend on the order of the rows."""
    return float(f"{value:.7g}")
