"""Operations on runs, ragged lists and rows of integers, so that no Python loop is per element."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Widths vary with the need, and numpy's stubs cannot follow arithmetic between them.
Ints = NDArray[Any]
Floats = NDArray[Any]
Flags = NDArray[np.bool_]


def run_starts(keys: Ints) -> Flags:
    """Flag each element that differs from the one before it."""
    starts = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def run_lengths(keys: Ints) -> Ints:
    """Measure each run of equal keys."""
    return np.diff(np.flatnonzero(run_starts(keys)), append=len(keys))


def later_in_run(lengths: Ints) -> Ints:
    """Count the elements that follow each one in its run."""
    ends = np.repeat(np.cumsum(lengths), lengths)
    ends -= np.arange(1, len(ends) + 1)
    return ends


def ranges(starts: Ints | int, lengths: Ints) -> Ints:
    """Concatenate `range(start, start + length)` over every start and length."""
    values = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    values += np.arange(len(values))
    return values


def slices(weights: Ints, budget: int) -> Iterator[slice]:
    """Cut a sequence into slices that each weigh at most the budget plus one element."""
    cuts = np.flatnonzero(run_starts((np.cumsum(weights) - weights) // budget))
    for start, stop in pairwise([*cuts.tolist(), len(weights)]):
        yield slice(start, stop)


def pair_keys(first: Ints, second: Ints) -> Ints:
    """Pack two numbers below 2**31 into one that sorts as the pair does."""
    return np.asarray(first.astype(np.int64) << 32 | second)


def row_keys(rows: Ints, below: int) -> NDArray[Any]:
    """Pack each row of numbers from 0 to `below` into one value that sorts as the row does."""
    if rows.shape[1] < 63 and max(below, 2) ** rows.shape[1] < 1 << 63:
        return np.asarray(rows @ below ** np.arange(rows.shape[1], dtype=np.int64)[::-1])
    packed = np.ascontiguousarray(rows, dtype=">u4")
    return packed.view(f"S{4 * rows.shape[1]}").ravel()


def content_keys(columns: Floats) -> Ints:
    """A hash of each row's bits, from doubles of shape (n_columns, n_rows)."""
    keys = np.zeros(columns.shape[1], np.uint64)
    for bits in columns.view(np.uint64):
        keys = (keys ^ (keys >> 29) ^ bits) * 0x9E3779B97F4A7C15
    return keys


def locate(keys: NDArray[Any], wanted: NDArray[Any]) -> Ints:
    """Find each wanted value among sorted keys, giving -1 where it is absent."""
    if not len(keys):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[found] == wanted, found, -1)


def renumbering(kept: Ints, size: int) -> Ints:
    """Map each number below `size` to its place among the kept ones, or to -1."""
    places = np.full(size, -1, dtype=np.int32)
    places[kept] = np.arange(len(kept))
    return places


def stable_order(keys: Ints) -> Ints:
    """Sort non-negative keys in their narrowest type, as numpy's radix sort stops at 16 bits."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


@dataclass(frozen=True)
class Lists:
    """A list of numbers for each owner 0, 1, 2 and so on."""

    offsets: Ints
    values: Ints

    @staticmethod
    def of_lengths(lengths: Ints, values: Ints) -> "Lists":
        return Lists(np.concatenate([[0], np.cumsum(lengths)]), values)

    @staticmethod
    def of_pairs(owners: Ints, values: Ints, size: int) -> "Lists":
        lengths = np.bincount(owners, minlength=size)
        return Lists.of_lengths(lengths, values[np.argsort(owners, kind="stable")])

    @staticmethod
    def of_rows(matrices: list[Ints]) -> "Lists":
        lengths = np.concatenate([np.full(len(rows), rows.shape[1]) for rows in matrices])
        return Lists.of_lengths(lengths, np.concatenate([rows.ravel() for rows in matrices]))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ints:
        """The owner of each value."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    def take(self, owners: Ints) -> "Lists":
        starts = self.offsets[owners]
        lengths = self.offsets[owners + 1] - starts
        return Lists.of_lengths(lengths, self.values[ranges(starts, lengths)])

    def join(self, owners: Ints) -> tuple[Ints, Ints]:
        """Pair each position in `owners` with every value that its owner lists."""
        taken = self.take(owners)
        return taken.owners, taken.values

    def by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """For each length that occurs, give its owners and their lists as the rows of a matrix."""
        lengths = self.lengths
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            owners = np.flatnonzero(lengths == length)
            yield owners, self.values[self.offsets[owners, None] + np.arange(length)]

    def totals(self, per_value: NDArray[Any]) -> Floats:
        """Add up, for each owner, a figure that is given for each possible value."""
        totals: Floats = np.bincount(self.owners, per_value[self.values], len(self.offsets) - 1)
        return totals
