"""Measures of dependence from cross tabulations: of one column against many at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.counting.bins import Floats, x_log_x
from dbmine.columns.counting.codes import Ints

_EVIDENCE = 5


@dataclass(frozen=True)
class Crosstabs:
    """Contingency tables side by side: the states of one column, a, against those of each partner, b."""

    counts: Floats
    """(n_states of a, n_levels of all the partners)."""
    starts: Ints
    """Each table's first level. Every measure is (n_tables,)."""

    @cached_property
    def rows(self) -> Floats:
        return self._each(self._b_margins)

    @cached_property
    def freedom(self) -> Floats:
        return np.maximum(self._a_states - 1, 0) * np.maximum(self._b_states - 1, 0)

    @property
    def scattered(self) -> NDArray[np.bool_]:
        """Whether either column has a different value on most rows, which makes any table look strong."""
        return (np.maximum(self._a_states, self._b_states) > self.rows / 2) & (self.rows > 20)

    @property
    def mutual_information(self) -> Floats:
        margins = x_log_x(self._a_margins).sum(axis=0) + self._each(x_log_x(self._b_margins))
        cells = self._each(x_log_x(self.counts).sum(axis=0))
        return _ratio(np.maximum(cells - margins + x_log_x(self.rows), 0), self.rows) * (self.freedom > 0)

    @cached_property
    def phi_squared(self) -> Floats:
        """Pearson's chi-square, per row."""
        by_a = self._each(self._squares * _ratio(1.0, self._b_margins))
        return np.where(self.freedom > 0, np.maximum(_ratio(by_a, self._a_margins).sum(axis=0) - 1, 0), 0)

    @property
    def cramers_v(self) -> Floats:
        return _root(self.phi_squared, np.minimum(self._a_states, self._b_states) - 1)

    @property
    def adjusted_v(self) -> Floats:
        """Cramér's V less what chance gives a table of its size (Bergsma, 2013)."""
        steps = np.minimum(self._a_states, self._b_states) - 1
        excess = self.phi_squared - _ratio(self.freedom, self.rows - 1)
        return _root(excess, steps - _ratio(steps**2, self.rows - 1))

    @property
    def p_value(self) -> Floats:
        from scipy.special import chdtrc

        return np.where(
            self.freedom > 0, chdtrc(np.maximum(self.freedom, 1), self.phi_squared * self.rows), 1
        )

    @property
    def a_determines(self) -> Floats:
        agreeing = _ratio(self._each(self._squares), self._a_margins).sum(axis=0)
        return self._mu(agreeing, self._a_states, self._each(self._b_margins**2))

    @property
    def b_determines(self) -> Floats:
        agreeing = self._each(_ratio(self._squares.sum(axis=0), self._b_margins))
        return self._mu(agreeing, self._b_states, (self._a_margins**2).sum(axis=0))

    def _mu(self, agreeing: Floats, groups: Floats, squared_margins: Floats) -> Floats:
        """Piatetsky-Shapiro and Matheus, 1993: 1 for a function, and on average 0 for unrelated columns.

        It compares how often rows of one group disagree with how often they would by chance.
        """
        rows = self.rows
        by_chance = (rows - groups) * _ratio(rows**2 - squared_margins, rows * (rows - 1))
        shown = (by_chance > 0) & ((by_chance >= _EVIDENCE) | (groups <= rows / 2))
        return np.where(shown, np.clip(1 - _ratio(rows - agreeing, by_chance), 0, 1), 0)

    def _each(self, by_level: Floats) -> Floats:
        return np.add.reduceat(by_level, self.starts, axis=-1)

    @cached_property
    def _squares(self) -> Floats:
        return self.counts**2

    @cached_property
    def _a_margins(self) -> Floats:
        return self._each(self.counts)

    @cached_property
    def _b_margins(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    @cached_property
    def _a_states(self) -> Floats:
        return np.asarray(np.sign(self._a_margins).sum(axis=0))

    @cached_property
    def _b_states(self) -> Floats:
        return self._each(np.sign(self._b_margins))


def _ratio(above: Floats | float, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(below), where=below > 0)


def _root(above: Floats, below: Floats) -> Floats:
    return np.sqrt(np.clip(_ratio(above, below), 0, 1))
