"""What one pass over the rows gives a linear model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dbmine.algorithms.learners.encoding import Floats


@dataclass(frozen=True)
class Sums:
    """The Hessian is the Kronecker product of `mixing` and `gram`: exactly so for one row of weights."""

    loss: float
    """The log loss, or half the squared error."""
    gradient: Floats
    gram: Floats
    """X X', with each row weighted by its curvature. Empty unless it was asked for."""
    mixing: Floats
    """The covariance of the class indicators, summed over the rows. Its trace is `gram[0, 0]`."""

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.loss + other.loss,
            self.gradient + other.gradient,
            self.gram + other.gram,
            self.mixing + other.mixing,
        )

    def changed(self, change: Floats) -> Sums:
        """The sums of other inputs, of which the dense ones are `change` times these."""
        gradient, gram, dense = self.gradient.copy(), self.gram.copy(), len(change)
        gradient[:, :dense] = gradient[:, :dense] @ change.T
        if gram.size:
            gram[:dense] = change @ gram[:dense]
            gram[:, :dense] = gram[:, :dense] @ change.T
        return Sums(self.loss, gradient, gram, self.mixing)


Pass: TypeAlias = Callable[[Floats, bool], Sums]
"""From the weights, and whether the curvature is wanted."""

NOTHING: Floats = np.empty((0, 0))
