"""Score a family, a child with its parents, and with it every family that is one parent away."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from dbmine.columns.counting.bins import Floats, x_log_x
from dbmine.columns.counting.joint import JointCounts

Score: TypeAlias = Literal["bic", "bdeu", "log_likelihood"]
Parents: TypeAlias = tuple[int, ...]

MAX_TABLE = 50_000
"""Cells in one probability table, counting one more state in each column for an unknown value."""

_PRIOR_ROWS = 1.0


@dataclass(frozen=True)
class Family:
    score: float
    gains: Floats
    """The change in score from dropping each column if it is a parent, or else adding it, (n_columns,)."""
    counts: Floats
    """An axis for each parent, and then the child's."""


class Families:
    """One count gives a family and all its neighbours, and none is counted twice."""

    def __init__(self, joint: JointCounts, kind: Score) -> None:
        self._joint, self._kind = joint, kind
        self.sizes = np.array(joint.layout.sizes)
        self._known: dict[tuple[int, Parents], Family] = {}

    def __call__(self, child: int, parents: Parents) -> Family:
        if (child, parents) not in self._known:
            self._known[child, parents] = self._count(child, parents)
        return self._known[child, parents]

    def _count(self, child: int, parents: Parents) -> Family:
        sizes, starts, members = self.sizes, self._joint.layout.starts, [*parents, child]
        every = range(len(self._joint.layout.blocks))
        table = self._joint.crosstab(members, every).reshape(-1, sizes[child], starts[-1])
        counts = table[:, :, : starts[1]].sum(axis=2).reshape(sizes[members])
        own = family_score(counts, self._kind)
        by_level = _by_level(table, len(table) * sizes.repeat(sizes), counts.sum(), self._kind)
        gains = np.add.reduceat(by_level, starts[:-1]) - own
        gains[np.prod(sizes[members] + 1) * (sizes + 1) > MAX_TABLE] = -np.inf
        gains[child] = -np.inf
        for axis, parent in enumerate(parents):
            gains[parent] = family_score(counts.sum(axis=axis), self._kind) - own
        return Family(own, gains, counts)


def family_score(counts: Floats, kind: Score) -> float:
    table = counts.reshape(-1, counts.shape[-1], 1)
    return float(_by_level(table, np.array([len(table)]), counts.sum(), kind)[0])


def _by_level(counts: Floats, configurations: Floats, rows: float, kind: Score) -> Floats:
    """From (n_parent_cells, n_states, n_levels) to each level's part of its family's score, (n_levels,)."""
    cells, states, _ = counts.shape
    scores: Floats
    if kind == "bdeu":
        from scipy.special import gammaln

        prior = _PRIOR_ROWS / configurations
        scores = (gammaln(counts + prior / states) - gammaln(prior / states)).sum(axis=(0, 1))
        scores -= (gammaln(counts.sum(axis=1) + prior) - gammaln(prior)).sum(axis=0)
    else:
        scores = x_log_x(counts).sum(axis=(0, 1)) - x_log_x(counts.sum(axis=1)).sum(axis=0)
    if kind == "bic":
        scores -= cells * (states - 1) * math.log(max(rows, 1)) / 2
    return scores
