"""The passes that grow an ensemble: add trees to the margins, draw a sample, and sum its gradients by bin.

A gradient and its hessian are rounded to integers and packed as `gradient * 2**32 + hessian`. So a cell of a
histogram costs one addition, and sums do not depend on row order, threads or engine (Shi et al., 2022).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.engines.fragments import Sql

Codes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
IntArray: TypeAlias = NDArray[np.int64]
FloatArray: TypeAlias = NDArray[np.float64]
Records: TypeAlias = NDArray[Any]

N_CODES = 256
"""A feature's code is a byte. Code 0 is a missing value."""
UNIFORM = 2**32
"""A row's random number for a tree is `bag * salt % UNIFORM`."""


class Objective(IntEnum):
    SQUARED = 0
    QUANTILE = 1
    LOGISTIC = 2
    SOFTMAX = 3
    POISSON = 4
    TWEEDIE = 5
    """With a variance power of 1.5."""
    ONE_HOT = 6
    """Squared error on each class's indicator, whose gain is the fall in Gini impurity."""


@dataclass(frozen=True)
class Loss:
    objective: Objective
    n_outputs: int = 1
    quantile: float = 0.5

    def of(self, y: NDArray[Any], margins: NDArray[Any]) -> NDArray[Any]:
        """Each row's loss: half its deviance, for counts. `margins` is (..., n_outputs, n_rows)."""
        margin = margins[..., 0, :]
        match self.objective:
            case Objective.QUANTILE:
                loss = np.maximum(self.quantile * (y - margin), (self.quantile - 1) * (y - margin))
            case Objective.LOGISTIC:
                loss = np.maximum(margin, 0) - y * margin + np.log(1 + np.exp(-np.abs(margin)))
            case Objective.SOFTMAX:
                below = margins - margins.max(axis=-2, keepdims=True)
                own = np.take_along_axis(below, y[..., None, :].astype(np.int64), axis=-2)[..., 0, :]
                loss = np.log(np.exp(below).sum(axis=-2)) - own
            case Objective.POISSON:
                loss = np.exp(np.minimum(margin, 30)) - y + y * (np.log(np.maximum(y, 1e-30)) - margin)
            case Objective.TWEEDIE:
                root = np.exp(np.clip(margin, -60, 60) / 2)
                loss = 2 * (root - np.sqrt(y)) ** 2 / root
            case _:
                loss = (margin - y) ** 2
        return np.asarray(loss)


@dataclass(frozen=True)
class Binned:
    """A DOUBLE whose code is 1 more than the number of `cuts` below it."""

    value: Sql
    cuts: FloatArray


@dataclass(frozen=True)
class Tabled:
    """A category's number, whose code is `codes[part, number]`. A single line serves every part."""

    value: Sql
    codes: Codes


@dataclass(frozen=True)
class Examples:
    """Rows to boost on. `rows` can follow FROM, and has a `draw`, a `bag` and a `part`."""

    rows: Sql
    count: int
    """About how many there are."""
    features: Sequence[Binned | Tabled]
    target: Sql
    weight: Sql
    offset: Sql | None
    loss: Loss
    base: FloatArray
    """The margin that every row starts at, shape (n_outputs,)."""


@dataclass(frozen=True)
class CodedTree:
    """Split `k` parts the node `parent[k]` into the nodes `2k + 1`, on the left, and `2k + 2`."""

    parent: IntArray
    feature: IntArray
    goes_right: Flags
    """Shape (n_splits, N_CODES)."""
    values: FloatArray
    """What a row that ends in a node adds to its margins, shape (n_nodes, n_outputs)."""


class Draw(NamedTuple):
    """Which rows a tree gets, and how their gradients become integers.

    A row's chance is `hypot(rate * gradient, floor)`, and its weight is divided by that. With a `bootstrap`,
    its weight is instead multiplied by how many of these limits its random number reaches.
    """

    salt: int
    rate: float
    floor: float
    bootstrap: IntArray
    gradient_scale: float
    hessian_scale: float
    width: float
    """For a quantile, the residual below which the hessian stops growing."""
    channel: IntArray
    """The channel of the histograms that each output is added to, shape (n_outputs,)."""
    sign: IntArray
    """What each output's gradient is multiplied by there, 1 or -1."""
    counted: bool
    """Whether a last channel counts the rows."""

    @property
    def n_channels(self) -> int:
        return int(self.channel.max()) + 1 + self.counted


class Totals(NamedTuple):
    """Of a sample. Packed sums are sound only if the last two are below 2**31."""

    among: int
    """The rows that it was drawn from."""
    rows: int
    gradients: int
    """The sum of their absolute values."""
    hessians: int


class Wave(NamedTuple):
    """A step in growing a tree: part the rows of some nodes, then make the histograms of some."""

    splits: IntArray
    """A line for each: the node, its feature and its left child. The right one is numbered next."""
    goes_right: Flags
    """Shape (n_splits, N_CODES)."""
    nodes: IntArray
    columns: IntArray
    """The features that are wanted of each node, shape (n_nodes, n_columns)."""


class GradientSample(ABC):
    """The rows that one tree is grown on, partitioned among its nodes."""

    @abstractmethod
    def draw(self, draw: Draw) -> Totals:
        """Take a new sample at the present margins, with every row in node 0."""

    @abstractmethod
    def histograms(self, wave: Wave, out: IntArray) -> None:
        """Fill `out`, shape (n_nodes, n_columns, n_bins, n_channels), with packed sums."""

    def unshared(self, n_columns: int) -> tuple[NDArray[Any], ...] | None:
        """Its arrays, for a kernel to run the waves on, if they are in memory and for one thread."""
        return None

    @abstractmethod
    def sums(self, nodes: IntArray) -> IntArray:
        """Every output's packed sum in some nodes, shape (n_nodes, n_outputs)."""


class GradientRows(ABC):
    """Encoded rows, each with a margin for every output."""

    n_rows: int
    """Those that a sample is drawn from."""
    concurrent = False
    """Whether its passes may run on other threads than the caller's."""

    def rotate(self) -> None:  # noqa: B027
        """If only a window of the rows is held, move on to the next."""

    @abstractmethod
    def add(self, tree: CodedTree) -> None:
        """Add a tree to the margins."""

    @abstractmethod
    def mean_loss(self, scale: float = 1.0) -> float:
        """The weighted mean loss, with the margins multiplied by `scale`."""

    @abstractmethod
    def sample(self, n_nodes: int) -> GradientSample:
        """Room for a sample, to be drawn anew for each tree of up to so many nodes."""


def circular_runs(flags: Flags) -> list[tuple[int, int]]:
    """The first and last code of each run of set flags. If the first is the greater, it wraps round."""
    edges = np.flatnonzero(flags != np.concatenate([flags[-1:], flags[:-1]])).tolist()
    edges = edges[1:] + edges[:1] if flags[-1] else edges  # so that the first is where a run starts
    return [(first, (stop - 1) % len(flags)) for first, stop in zip(edges[::2], edges[1::2], strict=True)]
