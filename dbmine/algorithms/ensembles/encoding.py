"""Turn a dataset's columns into the byte codes that an ensemble is grown on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.algorithms.ensembles.terms import DATE_PARTS, PAIRS, Term, operand
from dbmine.backends.gradients import N_CODES, Binned, Examples, FloatArray, Tabled
from dbmine.backends.memory.gradients import HeldRows
from dbmine.columns.copies import has_true_copies
from dbmine.columns.counting.codes import Categories, code_name, encode
from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate
from dbmine.columns.sampling import DRAWS, SMALL, copies_are_rare, drawn, drawn_by_content
from dbmine.columns.types import Value
from dbmine.engines.fragments import Sql, alias, cast, name, sql, subquery
from dbmine.errors import Error
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder

N_PARTS = 7
"""A row's target statistics come from the other parts. It is a prime, so that parts cut across folds."""
MAX_CATEGORIES = 10_000
"""Of a column's categories, the commonest so many are told apart."""
FEW_CATEGORIES = 12
"""A column with more than these also gets statistics."""

_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 4_000_000
_COPIED_SHARE = 0.2
"""A larger sample of stored rows is quicker to filter out each time than to copy."""
_BINS, _FEWEST_BINS, _ALL_BINS = N_CODES - 1, 63, 2**15
"""For one column, and for all together: a short, wide table has fewer, so that a histogram stays in cache."""
_NAMED_CATEGORIES, _COMMON_ROWS = 32, 20
_LISTED = 8
_MOST_REPEATS = 1e6


@dataclass(frozen=True)
class Coded:
    """A term, and how its codes are found."""

    term: Term
    feature: Binned | Tabled
    n_bins: int
    categories: tuple[Value, ...] = ()
    """For a split by category: those of the codes from 1. The last code is for any other."""


class Encoder:
    """Holds the rows as numbers: `n<column>` or the category's `c<column>`, then `y`, `w`, `draw` and `part`.

    `rows` also has whatever the dataset carries, such as its `fold`.
    """

    def __init__(self, training: Dataset, folded: Dataset | None = None, bagged: bool = False) -> None:
        """`folded` is the same rows with their folds. If `bagged`, a key's rows, or copies, share a `bag`."""
        self._bagged = bagged
        self.training, self.engine = training, training.engine
        self.inputs = [feature.column for feature in training.features]
        if not self.inputs:
            raise Error("there is no column to learn from. Name some in features.")
        self.weights = {
            at: _commonest(training.categories(feature))
            for at, feature in enumerate(training.features)
            if feature.categorical
        }
        self.rows = self.numbered(folded or training)
        self._stored = not (self.engine.in_process and training.count > SMALL and copies_are_rare(training))
        if self._stored:
            self.rows = self.engine.materialise(sql("SELECT * FROM {rows} AS numbered", rows=self.rows))
        size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // max(len(self.inputs), 1), 2_000))
        self.sample_share = min(1.0, size / training.count)
        self.sample = self._sample()

    def numbered(self, training: Dataset) -> Sql:
        """These or other rows of the same columns, in the form of `rows`."""
        features = self.training.features
        mappers = {at: Categories(features[at], tuple(weights)) for at, weights in self.weights.items()}
        numbers = [alias(f.number, f"n{at}") for at, f in enumerate(features) if not f.categorical]
        keyed = "entity" in training.carried
        group = sql("coalesce(abs(entity % 2147483646) + 1, draw)" if keyed else "draw")
        part = alias(cast(sql("{group} % {parts}", group=group, parts=N_PARTS), "INTEGER"), "part")
        bag = alias(sql("{x} + 1", x=group if self._bagged else name("draw")), "bag")
        carried = [*numbers, *map(name, ["y", "w", "draw", *training.carried]), part, bag]
        copied = (
            self._bagged and not keyed and training.cached("true copies", lambda: has_true_copies(training))
        )
        rows = drawn_by_content(training) if copied else drawn(training)
        return subquery(encode(self.engine, rows, {**mappers}, carried, listed=_LISTED))

    @cached_property
    def mean_weight(self) -> float:
        mean = aggregate(self.engine, self.training.rows, [sql("avg(w)")])[0] if self.training.weighted else 1
        return float(f"{mean:.7g}")

    @cached_property
    def row_weight(self) -> float:
        """The weight that counts as one row: 1 for whole numbers, which are repeats, and else the mean."""
        if not self.training.weighted:
            return 1.0
        fraction, most = aggregate(self.engine, self.training.rows, [sql("max(w - floor(w))"), sql("max(w)")])
        return self.mean_weight if fraction or most > _MOST_REPEATS else 1.0

    def _sample(self) -> Sql:
        """A bounded sample of `rows`, which are its rows of the lowest `draw`."""
        if self.sample_share == 1:
            return self.rows
        query = "SELECT * FROM {rows} AS whole WHERE draw < {limit}"
        rows = sql(query, rows=self.rows, limit=int(DRAWS * self.sample_share))
        return (
            subquery(rows)
            if self._stored and self.sample_share > _COPIED_SHARE
            else self.engine.materialise(rows)
        )

    def columns(self, plain: Collection[int] = ()) -> list[Coded]:
        """Every column, and the parts of each date that is not listed as `plain`."""
        terms = [
            Term(kind, (at,))  # type: ignore[arg-type]
            for at, column in enumerate(self.inputs)
            if not column.categorical
            for kind in ["number", *(() if at in plain else DATE_PARTS.get(column.family, ()))]
        ]
        # A node's search costs as much for a bin as its histogram does for a row.
        n_bins = min(_BINS, max(_FEWEST_BINS, max(_ALL_BINS, self.training.size) // max(len(terms), 1)))
        coded = [*self.binned(terms, n_bins), *(self._by_category(at) for at in self.weights)]
        return sorted(coded, key=lambda each: each.term.columns)

    def binned(self, terms: Sequence[Term], n_bins: int) -> list[Coded]:
        """Numbers in bins of about equal size."""
        values = [self._value(term) for term in terms]
        *found, weights = self.fetch([*values, name("w")])

        def cuts_of(column: NDArray[Any]) -> FloatArray:
            counts = weights[~np.ma.getmaskarray(column)] if self.training.weighted else None
            return bin_cuts(np.ma.compressed(column), n_bins, counts)

        cuts = self.engine.resources.map(cuts_of, found)
        return [
            Coded(term, Binned(x, own), len(own) + 2)
            for term, x, own in zip(terms, values, cuts, strict=True)
        ]

    def fetch(self, values: Sequence[Sql]) -> list[NDArray[Any]]:
        """Some values of the sample's rows."""
        cells = [alias(value, f"v{at}") for at, value in enumerate(values)]
        query = sql("SELECT {cells} FROM {rows} AS sampled", cells=cells, rows=self.sample)
        return [*self.engine.arrays(query).values()]

    def draw_limit(self, size: int) -> int:
        """About so many of the sample's rows have a lower `draw`."""
        return int(DRAWS * min(self.sample_share, size / self.training.count))

    def held_sample(
        self, examples: Callable[[Sql, float, list[Coded]], Examples], coded: list[Coded], size: int
    ) -> HeldRows:
        """About so many of the sample's rows, in memory."""
        rows = sql(
            "(SELECT * FROM {rows} AS sampled WHERE draw < {limit})",
            rows=self.sample,
            limit=self.draw_limit(size),
        )
        return HeldRows(self.engine, examples(rows, min(size, self.training.count), coded), size)

    def _value(self, term: Term) -> Sql:
        numbers = [name(f"n{at}") for at in term.columns]
        if term.kind == "number":
            return numbers[0]
        operands = [nodes.verbatim(number.text) for number in numbers]
        derived = term.derived(self.inputs, [*map(operand, operands)] if term.kind in PAIRS else operands)
        return Sql(ExpressionBuilder().text_of(derived))

    def _by_category(self, column: int) -> Coded:
        """Only a column's common categories are split by name: the others would be learnt by heart."""
        weights = np.array([*self.weights[column].values()])
        rows = weights / self.row_weight
        common = np.sort(np.argsort(-rows, kind="stable")[:_NAMED_CATEGORIES])
        if len(weights) > FEW_CATEGORIES:
            common = common[rows[common] >= _COMMON_ROWS]
        codes = np.full((1, len(weights) + 2), len(common) + 1, np.uint8)
        codes[0, 0], codes[0, common + 1] = 0, np.arange(1, len(common) + 1)
        every = [*self.weights[column]]
        categories = tuple(every[at] for at in common)
        return Coded(
            Term("category", (column,)), Tabled(code_name(column), codes), len(common) + 2, categories
        )


def for_new_rows(coded: Sequence[Coded]) -> list[Coded]:
    """With the statistics of all the training rows, and not those of the other parts."""
    return [
        replace(each, feature=Tabled(each.feature.value, each.feature.codes[-1:]))
        if isinstance(each.feature, Tabled)
        else each
        for each in coded
    ]


def bin_cuts(values: NDArray[Any], n_bins: int, counts: FloatArray | None = None) -> FloatArray:
    """Cuts with few digits, for bins of about equal size. A very common value counts as one bin."""
    if counts is None:
        different, sizes = np.unique(values, return_counts=True)
    else:
        different, place = np.unique(values, return_inverse=True)
        sizes = np.bincount(place, counts)
    tops = np.arange(len(different) - 1)
    if len(different) > n_bins:
        most = sizes.sum() / n_bins
        for _ in range(4):
            most = np.minimum(sizes, most).sum() / n_bins
        running = np.minimum(sizes, most).cumsum()
        tops = np.unique(np.searchsorted(running, running[-1] * np.arange(1, n_bins) / n_bins))
        tops = tops[tops < len(different) - 1]
    return _short_between(different[tops].astype(np.float64), different[tops + 1].astype(np.float64))


def _short_between(below: FloatArray, above: FloatArray) -> FloatArray:
    """Finite numbers of few digits near the middles, with below <= cut < above."""
    with np.errstate(all="ignore"):  # beside an infinity the cut is NaN, and is not taken
        half = (above - below) / 2
        digits = -np.floor(np.log10(half))
        middle, shift = below + half, 10.0 ** abs(digits)
        cut = np.where(digits > 0, np.rint(middle * shift) / shift, np.rint(middle / shift) * shift) + 0.0
    lowest = np.where(below > -np.inf, below, np.minimum(-1e300, np.nextafter(above, -np.inf)))
    return np.where((below <= cut) & (cut < above), cut, lowest)


def _commonest(weights: dict[Value, float]) -> dict[Value, float]:
    rounded = {
        value: float(np.float32(weight)) for value, weight in weights.items()
    }  # sums vary in the last bits
    kept = set(sorted(rounded, key=lambda value: -rounded[value])[:MAX_CATEGORIES])
    return {value: weight for value, weight in rounded.items() if value in kept}
