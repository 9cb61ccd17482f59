"""Sums, running sums and searches within each run of an array, for all the runs at once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.counting.codes import Ints


@dataclass(frozen=True)
class Segments:
    """Runs that are not empty, along the last axis of arrays of shape (..., n_entries)."""

    lengths: Ints
    starts: Ints

    @classmethod
    def of_lengths(cls, lengths: Ints) -> Segments:
        return cls(lengths, np.cumsum(lengths) - lengths)

    @classmethod
    def starting(cls, first: NDArray[np.bool_]) -> Segments:
        """From a flag on the first entry of each."""
        starts = np.flatnonzero(first)
        return cls(np.append(starts[1:], first.size)[: len(starts)] - starts, starts)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def lasts(self) -> Ints:
        return self.starts + self.lengths - 1

    @cached_property
    def index(self) -> Ints:
        """The segment of each entry."""
        return self.spread(np.arange(len(self)))

    @cached_property
    def offsets(self) -> Ints:
        """Each entry's place in its segment, from 0."""
        offsets: Ints = np.arange(self.lengths.sum()) - self.spread(self.starts)
        return offsets

    @cached_property
    def counts(self) -> tuple[Ints, Ints]:
        """For each entry, how many there are up to it in its segment, and how many in all."""
        return self.offsets + 1, self.spread(self.lengths)

    def entries(self, segments: Ints) -> Ints:
        """The positions of the entries of some segments, one segment after another."""
        taken = Segments.of_lengths(self.lengths[segments])
        positions: Ints = taken.offsets + taken.spread(self.starts[segments])
        return positions

    def spread(self, each: NDArray[Any]) -> NDArray[Any]:
        """From shape (..., n_segments) to (..., n_entries)."""
        return each.repeat(self.lengths, axis=-1)

    def total(self, entries: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(entries, self.starts, axis=-1)

    def greatest(self, entries: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(entries, self.starts, axis=-1)

    def first(self, flags: NDArray[np.bool_]) -> Ints:
        """The flat position of the first flag in each segment, which must have one."""
        flagged = np.flatnonzero(flags)
        lanes = np.arange(0, flags.size, max(flags.shape[-1], 1)).reshape(*flags.shape[:-1], -1)
        return flagged[np.searchsorted(flagged, lanes + self.starts)]

    def running(self, entries: NDArray[Any]) -> NDArray[Any]:
        """Each entry added to those before it in its segment."""
        # Return to zero at each start, so that a small segment does not inherit a large one's rounding.
        steps = entries.astype(np.result_type(entries, np.int64))
        steps[..., self.starts[1:]] -= self.total(steps)[..., :-1]
        running = np.cumsum(steps, axis=-1, out=steps)
        if entries.dtype.kind == "f":
            running -= self.spread(running[..., self.starts] - entries[..., self.starts])
        return running

    def remaining(self, entries: NDArray[Any]) -> NDArray[Any]:
        """The sum of the entries after each in its segment."""
        backwards = Segments.of_lengths(self.lengths[::-1]).running(entries[..., ::-1])
        return backwards[..., ::-1] - entries  # type: ignore[no-any-return]


def runs(sizes: NDArray[Any], most: float) -> list[slice]:
    """Cut a sequence into runs whose sizes add up to at most `most`, or that have a single entry."""
    ends, parts, start = np.cumsum(sizes), [], 0
    while start < len(sizes):
        stop = max(int(np.searchsorted(ends, ends[start] - sizes[start] + most, side="right")), start + 1)
        parts.append(slice(start, stop))
        start = stop
    return parts
