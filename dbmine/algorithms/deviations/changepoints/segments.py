"""Figures for all the segments of a series at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbmine.algorithms.series.grids import Flags, Floats, Ints


@dataclass(frozen=True)
class Segments:
    sizes: Ints
    """None is 0."""

    @classmethod
    def between(cls, positions: list[int], size: int) -> Self:
        return cls(np.diff([0, *positions, size]))

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.sizes.cumsum() - self.sizes)

    def count(self, flags: Flags) -> Ints:
        return self.totals(flags.astype(np.float64)).astype(np.int64)

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / self.sizes

    def centred(self, values: Floats) -> Floats:
        return values - self.means(values).repeat(self.sizes)

    def deviations(self, values: Floats) -> Floats:
        return np.sqrt(self.totals(self.centred(values) ** 2) / np.maximum(self.sizes - 1, 1))

    def slopes(self, times: Floats, values: Floats) -> Floats:
        away = self.centred(times)
        return self.totals(away * self.centred(values)) / (self.totals(away * away) + 1e-300)

    def residuals(self, times: Floats, values: Floats, sloped: bool) -> Floats:
        """About each segment's mean, or its line."""
        left = self.centred(values)
        return left - self.centred(times) * self.slopes(times, values).repeat(self.sizes) if sloped else left
