"""From a classifier's scores to true rates, and from those to a class.

`models/plans/plan.py` writes these same formulas in SQL.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

_TIE = 1e-12
"""Sums that tie differ by rounding, so each class is valued this share less than the one before."""


@dataclass(frozen=True)
class Calibration:
    """A correction learnt on held-out rows: softmax(slope * ln(score + floor) + intercept), by class."""

    floors: tuple[float, ...]
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]
    decides: bool = True
    """False if the class of the highest raw score is still the prediction, as the algorithm defines it."""

    def __post_init__(self) -> None:
        terms = (self.floors, self.slopes, self.intercepts)
        if len({*map(len, terms)}) > 1 or not np.isfinite(terms).all() or min(self.floors) <= 0:
            raise ValueError("the calibration is not consistent")

    def rates(self, scores: Floats) -> Floats:
        """Both are (n_rows, n_classes), and each row adds up to 1."""
        logs = np.log(scores + self.floors) * self.slopes + self.intercepts
        odds: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Decision:
    """Which class to predict, given the probabilities. With nothing set, it is the likeliest."""

    class_weights: tuple[float, ...] = ()
    """Each multiplies the cost of mistaking a row of its class."""
    costs: tuple[tuple[float, ...], ...] = ()
    """The cost of taking each true class (a row) for each class (a column)."""
    threshold: float | None = None
    """Predict the positive class where its probability is at least this, whatever the weights and costs."""

    @property
    def plain(self) -> bool:
        return not self.class_weights and not self.costs and self.threshold is None

    def check(self, classes: int) -> None:
        sizes = [len(each) for each in (self.class_weights, self.costs) if each] + [*map(len, self.costs)]
        if any(size != classes for size in sizes) or not all(weight > 0 for weight in self.class_weights):
            raise ValueError("the weights or costs do not match the classes")

    def losses(self, classes: int) -> Floats:
        """What each mistake costs, weights included, shape (n_classes, n_classes)."""
        costs = np.array(self.costs) if self.costs else 1 - np.eye(classes)
        return costs * np.array(self.class_weights)[:, None] if self.class_weights else costs

    def worths(self, classes: int) -> Floats:
        """Without costs: the prediction has the greatest probability times worth, shape (n_classes,)."""
        weights = np.array(self.class_weights or [1.0] * classes)
        return weights / weights.max() * (1 - _TIE * np.arange(classes))  # type: ignore[no-any-return]

    @cached_property
    def payoffs(self) -> Floats:
        """With costs: the prediction has the greatest `probabilities @ payoffs`. Shaped like `losses`."""
        losses = self.losses(len(self.costs))
        return -losses / losses.max() * (1 + _TIE * np.arange(len(losses)))  # type: ignore[no-any-return]

    def choose(self, probabilities: Floats, positive: int | None) -> NDArray[np.intp]:
        """The position of each row's class. `probabilities` is (n_rows, n_classes). The first wins a tie."""
        if self.threshold is not None and positive is not None:
            return np.where(probabilities[:, positive] >= self.threshold, positive, 1 - positive)
        if self.costs:
            return (probabilities @ self.payoffs).argmax(axis=1)  # type: ignore[no-any-return]
        return (probabilities * self.worths(probabilities.shape[1])).argmax(axis=1)  # type: ignore[no-any-return]
