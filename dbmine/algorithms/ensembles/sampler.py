"""Decide how each tree's rows are drawn, and keep their packed sums large but within 32 bits."""

import math
import random
from itertools import accumulate

import numpy as np

from dbmine.algorithms.ensembles.objectives import Task
from dbmine.backends.gradients import UNIFORM, Draw, GradientSample, IntArray, Objective, Totals

_AIM = 2**30 * 0.75
_FLOOR = 0.3
"""The least chance of a row, as a share of the mean chance."""
_MOST_COPIES = 8
_MOST_TRIES = 12


class Sampler:
    """Each draw is scaled by what the one before it found, and is made again if that was far out."""

    def __init__(self, task: Task, n_rows: int, n_channels: int, counted: bool, seed: int) -> None:
        self.random, self._loss, self._n_channels = random.Random(seed), task.loss, n_channels
        self._mean_weight = task.mean_weight
        scale, outputs = _AIM / n_rows, np.arange(task.loss.n_outputs)
        none = np.empty(0, np.int64)
        self._draw = Draw(0, 1.0, 1.0, none, scale, scale, 0.5, outputs, np.ones_like(outputs), counted)
        self._n_drawn = 0

    def by_gradient(self, sample: GradientSample, share: float) -> Draw:
        """About this share of the rows, and above all those that the model gets most wrong."""
        return self._drawn(sample, self._next()._replace(floor=1.0 if share >= 1 else _FLOOR * share), share)

    def bootstrap(self, sample: GradientSample, share: float) -> Draw:
        """Each row a Poisson number of times, with this mean. A sample without a row is drawn again."""
        chances = [math.exp(-share) * share**k / math.factorial(k) for k in range(_MOST_COPIES)]
        limits = [limit for total in accumulate(chances) if (limit := int(total * UNIFORM)) < UNIFORM - 1]
        while True:
            draw = self._drawn(sample, self._next()._replace(bootstrap=np.array(limits, np.int64)), 1.0)
            if self._n_drawn:
                return draw

    def shuffled(self, size: int) -> IntArray:
        return np.argsort([self.random.random() for _ in range(size)])

    def _next(self) -> Draw:
        """Many outputs are added into a few channels with random signs (Iosipoi and Vakhrushev, 2022)."""
        draw = self._draw._replace(salt=int(self.random.random() * 2**30) * 2 + 1)
        if (n_outputs := self._loss.n_outputs) <= self._n_channels:
            return draw
        place = self.shuffled(n_outputs)
        return draw._replace(channel=place % self._n_channels, sign=1 - place // self._n_channels % 2 * 2)

    def _drawn(self, sample: GradientSample, draw: Draw, share: float) -> Draw:
        for tries in range(1, 10 * _MOST_TRIES):
            totals = sample.draw(draw)
            self._draw, self._n_drawn = self._corrected(draw, totals, share), totals.rows
            sums, wanted = (totals.gradients or _AIM, totals.hessians or _AIM), share * totals.among
            apt = min(sums) > _AIM / 8 and (share >= 1 or totals.rows > wanted * 0.7 or draw.rate >= 1e9)
            if max(sums) < 2**31 and (apt or tries >= _MOST_TRIES):
                return draw
            draw = self._draw
        raise AssertionError("the gradients could not be scaled")

    def _corrected(self, draw: Draw, totals: Totals, share: float) -> Draw:
        def scaled(scale: float, total: int) -> float:
            return min(scale * _AIM / total, 1e24) if total else scale

        draw = draw._replace(
            rate=min(draw.rate * (share * totals.among / max(totals.rows, 1)) ** 1.5, 1e9),
            gradient_scale=scaled(draw.gradient_scale, totals.gradients),
            hessian_scale=scaled(draw.hessian_scale, totals.hessians),
        )
        if self._loss.objective != Objective.QUANTILE:
            return draw
        # Keep the width near the median residual, where the mean hessian is this share of the greatest.
        greatest = math.sqrt(self._loss.quantile * (1 - self._loss.quantile)) / draw.width
        mean = _AIM / draw.hessian_scale / totals.among / self._mean_weight
        return draw._replace(width=max(draw.width * min(0.75 * greatest / mean, 1.2), 1e-3))
