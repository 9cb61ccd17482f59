"""A clustering as stored data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dbmine.columns.types import Column, Value
from dbmine.models.fitted import Fitted

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Scale:
    """Distances are measured on `(value - origin) * factor`."""

    origin: float
    factor: float


@dataclass(frozen=True)
class Mismatch:
    cost: float
    frequencies: tuple[tuple[Value | None, float], ...] = ()
    """Under the chi-square dissimilarity, each category with the weight of its training rows."""


@dataclass(frozen=True)
class Center:
    means: tuple[float, ...]
    """For each numeric input, in the units of `Feature.number`."""
    modes: tuple[Value | None, ...]
    """For each categorical input."""


@dataclass(frozen=True)
class Trait:
    """A number's mean, or a category's share, in a segment and in all the rows."""

    column: str
    category: Value | None
    inside: float
    overall: float
    effect: float


@dataclass(frozen=True)
class Segment:
    size: int
    weight: float
    cost: float
    center: Center
    traits: tuple[Trait, ...]


@dataclass(frozen=True)
class Merge:
    """The segments are nodes 1 to k, and each merge makes the next node."""

    left: int
    right: int
    height: float


@dataclass(frozen=True)
class Trial:
    k: int
    cost: float
    silhouette: float | None
    smallest_share: float
    eligible: bool | None = None
    """False if nearly all the weight was in one cluster. Format 1 did not record it."""


@dataclass(frozen=True)
class StoredClustering(Fitted):
    scales: tuple[Scale, ...]
    mismatches: tuple[Mismatch, ...]
    gamma: float | None
    segments: tuple[Segment, ...]
    overall: Center
    """The centre of all the rows, which is the baseline in an evaluation."""
    merges: tuple[Merge, ...]
    trials: tuple[Trial, ...]
    iterations: int
    silhouette: float | None = None
    """Of the finished model. Format 1 kept it in the chosen trial."""
    labels: tuple[str, ...] = ()
    """A name for each segment, or none."""

    def __post_init__(self) -> None:
        centers = [self.overall, *(segment.center for segment in self.segments)]
        shapes = {(len(self.scales), len(self.mismatches)), *((len(c.means), len(c.modes)) for c in centers)}
        if shapes != {(len(self.numbers), len(self.categories))} or not self.about.inputs:
            raise ValueError("its centers do not match its inputs")
        k, names = len(self.segments), {column.name for column in self.about.inputs}
        if not k or not all(s.weight > 0 and {t.column for t in s.traits} <= names for s in self.segments):
            raise ValueError("its segments are empty, or describe other columns")
        if len(self.labels) not in (0, k):
            raise ValueError("its labels do not match its segments")
        if not all(0 < side <= k + at for at, m in enumerate(self.merges) for side in (m.left, m.right)):
            raise ValueError("its hierarchy is not a tree")
        if not all(weight > 0 for mismatch in self.mismatches for _, weight in mismatch.frequencies):
            raise ValueError("a category has no weight")

    @property
    def numbers(self) -> list[Column]:
        return [column for column in self.about.inputs if not column.categorical]

    @property
    def categories(self) -> list[Column]:
        return [column for column in self.about.inputs if column.categorical]

    @property
    def weight(self) -> float:
        return sum(segment.weight for segment in self.segments)
