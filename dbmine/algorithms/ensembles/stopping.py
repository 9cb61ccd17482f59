"""Follow the held-out loss, to choose the number of rounds and the scale of the margins."""

import math
from collections.abc import Sequence

from dbmine.backends.gradients import GradientRows

PATIENCE = 60
"""The rounds that are tried beyond the best."""

_LEAST_FALL = 3e-4
_LEAST_LOG_LOSS_FALL = 5e-5
"""A round counts as better if it lowers the loss by that share, and a log loss also by this much."""
_SCALE_STEP = 1.03
_SCALE_PRICE = 1.01
"""The margins are rescaled only if that lowers the loss by more than this factor."""


class EarlyStopping:
    """A classifier often goes on ranking better after it has grown overconfident. So each round is judged
    with the margins at their best scale, which is then kept (Berta et al., 2025).
    """

    def __init__(self, folds: Sequence[tuple[GradientRows, list[float], int]], calibrates: bool) -> None:
        """Each fold has its rows, the list that their losses are appended to, and their number."""
        self._folds, self._calibrates, self._tried_scale = folds, calibrates, 1.0
        self.losses: list[float] = []
        self.best, self.scale, self.least = 0, 1.0, math.inf

    def update(self) -> None:
        """Take in the rounds that have been grown since the last time."""
        done = len(self.losses)
        for losses in zip(*(own[done:] for _, own, _ in self._folds), strict=True):
            self.losses.append(self._mean(losses))
            self._consider(self.losses[-1], 1.0)
        if self._calibrates and len(self.losses) > done:
            scales = (self._tried_scale / _SCALE_STEP, self._tried_scale * _SCALE_STEP)
            loss, self._tried_scale = min(
                (self._mean([rows.mean_loss(s) for rows, _, _ in self._folds]), s) for s in scales
            )
            self._consider(loss * _SCALE_PRICE, self._tried_scale)

    def _consider(self, loss: float, scale: float) -> None:
        if not self.best or loss < self.least * (1 - _LEAST_FALL) - self._calibrates * _LEAST_LOG_LOSS_FALL:
            self.best, self.scale, self.least = len(self.losses), scale, loss

    def _mean(self, losses: Sequence[float]) -> float:
        sizes = [size for _, _, size in self._folds]
        return math.fsum(loss * size for loss, size in zip(losses, sizes, strict=True)) / sum(sizes)
