"""What training saw of each feature, and how the rows to be scored depart from it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dbmine.columns.dataset import Dataset
from dbmine.columns.deciles import Frequencies, decile_counts
from dbmine.columns.features import Feature, from_number
from dbmine.columns.types import NUMBERS, Column, Family, Value, convert, label, plain

_MOST_CATEGORIES, _ALL_CATEGORIES = 1000, 50_000
"""Kept for one column, and for all together."""
_FEW = 0.01
"""A smaller share of strange values is not worth a note."""
_MORE_MISSING = 0.2
_FAR = 0.5
"""Beyond either end of the training range by this share of its width."""


@dataclass(frozen=True)
class Seen:
    """One feature in training."""

    name: str
    missing: float
    """The share of the rows."""
    range: tuple[float, float] | None = None
    """In the units of `Feature.number`."""
    categories: tuple[Value, ...] = ()
    """The commonest, if there are many."""
    unlisted: float = 0.0
    """The share of the values that are not in `categories`."""
    novelty: float = 0.0
    """The further share to expect outside them in new rows: that of the values seen once (Good 1953)."""
    histogram: Frequencies | None = None
    """Over the `categories`, or else over its own bins."""

    def __post_init__(self) -> None:
        if (own := self.histogram) and len(own.rows) != (len(self.categories) or len(own.cuts) + 1):
            raise ValueError(f'the histogram of "{self.name}" does not have a count for each bin')

    @property
    def landmarks(self) -> tuple[float, ...]:
        """Numbers from one end of the range to the other."""
        cuts = self.histogram.cuts if self.histogram else ()
        return (self.range[0], *cuts, self.range[1]) if self.range else ()

    def departures(self, column: Column, arrived: Family, sample: Sequence[object], of: str) -> Iterator[str]:
        """Notes on a sample of values, where None is missing. `of` names the sample."""
        values, rows = [value for value in sample if value is not None], len(sample)
        missing, chance = 1 - len(values) / rows, 3 * math.sqrt(self.missing * (1 - self.missing) / rows)
        if missing > self.missing + chance + min(_MORE_MISSING, (1 - self.missing) / 2):
            before = f"against {self.missing:.0%} in training"
            yield f'"{column.name}" is missing in {missing:.0%} of {of}, {before}.'
        if self.categories and (new := self._new(column, arrived, values)):
            usual, share = self.unlisted + self.novelty, new.total() / rows
            if share >= usual + 3 * math.sqrt(usual * max(1 - usual, 0) / rows) + _FEW:
                example = min(new, key=lambda value: (-new[value], label(value)))
                yield (
                    f'"{column.name}" has values that training {"seldom or " * (self.unlisted > 0)}never saw '
                    f'in {share:.0%} of {of}, such as "{label(example):.80}".'
                )
        if self.range and (far := self._far(values)) and len(far) >= _FEW * rows:
            low, high, example = (shown(column, x) for x in (*self.range, max(far, key=abs)))
            yield (
                f'"{column.name}" is far outside its training range ({low} to {high}) '
                f"in {len(far) / rows:.0%} of {of}, such as {example}."
            )

    def _new(self, column: Column, arrived: Family, values: Sequence[object]) -> Counter[Value]:
        """A category may have been read as another type, as "01" is as 1."""
        kinds = (arrived, column.family)
        kind: Family = "boolean" if arrived == "boolean" else "float" if {*kinds} & {*NUMBERS} else "text"
        known = {convert(value, kind) for value in self.categories} - {None}
        counted = Counter(values).items()
        return Counter({plain(x): n for x, n in counted if convert(plain(x), kind) not in known})

    def _far(self, values: Sequence[object]) -> list[float]:
        assert self.range
        low, high = self.range
        reach = _FAR * (high - low) + 1e-6 * max(abs(low), abs(high))
        return [x for x in values if isinstance(x, float) and not low - reach <= x <= high + reach]


def seen_in(training: Dataset) -> tuple[Seen, ...]:
    """From the profile and the tally of texts. Only numbers that are named in `categorical` are read."""
    labelled = [f for f in training.features if f.categorical and f.column.family != "boolean"]
    most = max(min(_MOST_CATEGORIES, _ALL_CATEGORIES // max(len(labelled), 1)), 20)
    counts = _text_counts(training, most)
    for feature in labelled:
        if feature.column.family != "text":
            query = training.engine.step(
                "columns/values", value=feature.value, weight=1, rows=training.rows, limit=most + 1
            )
            if len(found := training.engine.fetch(query)) <= most:
                counts[feature.name] = {plain(value): rows for value, rows, _ in found}
    return tuple(_seen(feature, training.count, counts.get(feature.name)) for feature in training.features)


def seen_with_deciles(training: Dataset) -> tuple[Seen, ...]:
    """What a model keeps. The numbers' histograms cost a scan, unless bins have drawn a sample already."""
    binned = [
        f for f in training.features if f.present and (f.column.family == "boolean" or not f.categorical)
    ]
    deciles = decile_counts(training, binned)
    return tuple(
        replace(seen, histogram=deciles.get(seen.name, seen.histogram)) for seen in seen_in(training)
    )


def _text_counts(training: Dataset, most: int) -> dict[str, dict[Value, int]]:
    counts: dict[str, dict[Value, int]] = defaultdict(dict)
    for tally in training.tallies.values():
        if tally.listed is not None:
            for column in tally.columns:
                commonest = sorted(tally.totals(column), key=lambda line: -line[1])[:most]
                counts[column] = {value: rows for value, rows, _ in commonest}
            continue
        query = training.engine.step("columns/commonest_texts", tally=tally.table, most=most)
        for position, value, rows in training.engine.fetch(query):
            counts[tally.columns[position]][value] = int(rows)
    return counts


def _seen(feature: Feature, rows: int, counts: dict[Value, int] | None) -> Seen:
    missing = max(1 - feature.present / rows, 0.0)
    if counts and (present := feature.present):
        unlisted = max(1 - sum(counts.values()) / present, 0.0)
        # Where only the commonest are listed, each may owe its place to one lucky row.
        novelty = sum(n == 1 or unlisted > 0 for n in counts.values()) / present
        values = tuple(sorted(counts, key=label))
        histogram = Frequencies(tuple(int(counts[value]) for value in values))
        return Seen(feature.name, missing, None, values, unlisted, novelty, histogram)
    ordered = not feature.categorical and feature.present and all(map(math.isfinite, feature.range))
    return Seen(feature.name, missing, feature.range if ordered else None)


def shown(column: Column, number: float) -> str:
    value = from_number(column, number) if math.isfinite(number) else number
    return value if isinstance(value, str) else f"{value:,.10g}"
