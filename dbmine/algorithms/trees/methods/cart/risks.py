"""What pruning weighs: the loss of a node as a leaf, on its own rows and on held-out ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.algorithms.trees.growing.forest import NodeStats
from dbmine.algorithms.trees.splits.criteria import AlteredPriors, Criterion, Impurity
from dbmine.columns.counting.counts import Numbers

_HEDGE = 0.2
"""The overall rates' share in a leaf's, without which one row could cost a pure leaf an infinite loss."""
_RAISED_TO = 0.2
"""Splits weigh a rare outcome as this share of the rows, and so seek most of it before its densest pocket."""


@dataclass(frozen=True)
class Risk:
    criterion: Criterion
    on_error: bool
    """Whether classes are judged by the cost of mistakes, and not by impurity."""
    costs: Numbers | None = None
    """The cost of each true class (a line) taken for each other."""
    priors: Numbers | None = None
    """Given for a rare outcome, which is judged by log loss: its Brier score is mostly noise."""

    @cached_property
    def class_factors(self) -> Numbers | None:
        if self.priors is not None:
            common = self.priors.max()
            return np.where(self.priors == common, (1 - common) / common * (1 / _RAISED_TO - 1), 1.0)
        return None if self.costs is None else self.costs.sum(axis=1) / (len(self.costs) - 1 or 1)

    @property
    def split_criterion(self) -> Criterion:
        return (
            self.criterion
            if self.class_factors is None
            else AlteredPriors(self.criterion, self.class_factors)
        )

    def impurity(self, stats: NodeStats) -> Numbers:
        """Times the weight, with each class weighed as it is in a split."""
        if not isinstance(self.criterion, Impurity):
            return stats.squares
        return self.criterion.impurity(
            (stats.classes if self.class_factors is None else stats.classes * self.class_factors).T
        )

    def of(self, stats: NodeStats) -> Numbers:
        """The loss of each node on its own rows."""
        if not (self.on_error and stats.classes.size):
            return self.impurity(stats)
        return stats.errors if self.costs is None else (stats.classes @ self.costs).min(axis=1)

    def held_out(self, trained: NodeStats, held: NodeStats) -> tuple[Numbers, Numbers]:
        """For each node, the summed loss of its held-out rows, and the sum of their squared losses."""
        if not trained.classes.size:
            return held.squares + held.weight * (held.mean - trained.mean) ** 2, held.fourths
        losses = self._class_losses(trained.classes)
        return (held.classes * losses).sum(axis=1), (held.classes * losses**2).sum(axis=1)

    def _class_losses(self, classes: Numbers) -> Numbers:
        """What a row of each class loses at each node."""
        if self.on_error:
            costs = 1 - np.eye(classes.shape[1]) if self.costs is None else self.costs
            return costs.T[(classes @ costs).argmin(axis=1)]  # type: ignore[no-any-return]
        shares = classes / classes.sum(axis=1, keepdims=True)
        if self.priors is not None:
            return -np.log((1 - _HEDGE) * shares + _HEDGE * self.priors)  # type: ignore[no-any-return]
        return brier_losses(shares)


def brier_losses(shares: Numbers) -> Numbers:
    """Of a row of each class, at nodes with these shares of the classes. Their mean is the Gini index."""
    return 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
