"""Actual and predicted classes in a scratch table, and the tables that are made from them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from dbmine.call import Call
from dbmine.columns.targets import MAX_CLASSES, Target, constant
from dbmine.columns.types import Column, Value, label, plain
from dbmine.engines.fragments import Sql, balanced, name, sql
from dbmine.errors import Error, plural, quoted
from dbmine.models import metrics
from dbmine.models.metrics import Confusion, Point, Ranking

_CURVE_POINTS = 1000
_MOST_PAIRS = 2 * MAX_CLASSES**2

ByGroup: TypeAlias = Mapping[int, Sequence[Sequence[Any]]]
"""A table's rows for each group's number."""


@dataclass(frozen=True)
class Scores:
    """A table of `g` (a group's number), `actual`, `predicted` and their rows `n`."""

    table: Sql
    label: str
    actual: Column
    probabilities: bool = True
    """Whether it has each class's probability, from `p0`."""
    log_odds: bool = False
    """Whether it has their log odds too, from `r0`, to order the rows where probabilities round to 0 or 1."""
    skipped_if: str | None = None
    """Why `actual` may be NULL, if not only that it is in the source."""


def note_skipped(call: Call, source: str, reason: str, rows: int, known: int) -> None:
    if not known:
        raise Error(f"{source} has no rows" + (f" to measure: in every one, {reason}." if rows else "."))
    if rows > known:
        call.note(f"{plural(rows - known, 'row')} skipped ({reason}).")


class Outcomes:
    """Each public method gives the table of its name, as `EVALUATIONS` lists them."""

    def __init__(self, call: Call, target: Target, scores: Scores) -> None:
        self._call, self._engine, self._target, self._scores = call, call.engine, target, scores
        counted = self._engine.fetch(
            self._engine.step("evaluation/confusion", outcomes=scores.table, limit=_MOST_PAIRS)
        )
        if len(counted) == _MOST_PAIRS:
            raise Error(
                f'"{target.name}" has too many different values here to be classes, or too many groups.'
            )
        known = [(group, plain(a), plain(p), rows) for group, a, p, rows in counted if a is not None]
        reason = scores.skipped_if or f"{target.name} is NULL"
        note_skipped(call, scores.label, reason, sum(row[3] for row in counted), sum(row[3] for row in known))
        actual, predicted = (self._labels({row[at] for row in known}) for at in (1, 2))
        self._spellings = {each: [x for x in actual if actual[x] == each] for each in target.labels}
        self._counts: dict[int, Confusion] = defaultdict(Confusion)
        for group, value, answer, rows in known:
            self._counts[group].add(actual[value], predicted[answer], rows)
        if unseen := sorted({*actual.values()} - {*target.labels}):
            call.note(
                f"{target.name} has classes that the model never saw, and so gets wrong: {quoted(unseen)}."
            )
        if target.positive is None:  # stored before models had one
            sizes = [sum(counts.actual[each] for counts in self._counts.values()) for each in target.labels]
            self._target = target.with_positive(sizes)

    @property
    def positive(self) -> str | None:
        return None if self._target.positive is None else self._target.labels[self._target.positive]

    def metrics(self) -> ByGroup:
        found: dict[int, dict[str, Ranking]] = defaultdict(dict)
        if self._scores.probabilities:
            ranked = self._per_class(
                "evaluation/ranking", self._target.labels, ranks=True, epsilon=metrics.LEAST_PROBABILITY
            )
            for (group, each), (sums,) in ranked.items():
                found[group][each] = Ranking(*sums)
            self._note_if_none_is_flagged()
        return {g: [*metrics.class_metrics(c, found[g], self.positive)] for g, c in self._counts.items()}

    def confusion(self) -> ByGroup:
        return {g: [(*pair, n) for pair, n in sorted(c.pairs.items())] for g, c in self._counts.items()}

    def roc(self) -> ByGroup:
        return self._curves(metrics.roc, self._target.labels, ranks=True, note="The auc uses them all.")

    def lift(self) -> ByGroup:
        return self._curves(metrics.lift, self._target.labels, ranks=True, note=None)

    def thresholds(self) -> ByGroup:
        return self._curves(metrics.thresholds, self._sought, ranks=False, note="Each is exact.")

    def calibration(self) -> ByGroup:
        found: dict[int, list[tuple[object, ...]]] = defaultdict(list)
        for (group, each), bins in self._per_class(
            "evaluation/calibration", self._sought, ranks=False
        ).items():
            found[group] += [(each, at, int(n), *rest) for at, (_, n, *rest) in enumerate(bins, 1)]
        return found

    @property
    def _sought(self) -> list[str]:
        return self._target.labels if self.positive is None else [self.positive]

    def _note_if_none_is_flagged(self) -> None:
        sought, counts = self.positive, self._counts.values()
        if sought is None or any(each.predicted[sought] for each in counts):
            return
        if any(each.actual[sought] for each in counts):
            self._call.note(
                f'No row is predicted as "{sought}". To flag the likeliest rows, give a lower threshold: '
                'details "thresholds" lists the choices.'
            )

    def _labels(self, values: Iterable[Value]) -> dict[Value, str]:
        """Each value's class, even if it was read as another type."""
        positions = {value: self._target.position(value) for value in values}
        return {x: label(x if at is None else self._target.classes[at]) for x, at in positions.items()}

    def _per_class(
        self, step: str, labels: Sequence[str], ranks: bool, **holes: float
    ) -> dict[tuple[int, str], list[list[float]]]:
        """Run a step on the thresholds of some classes. Gives its sorted rows for each group and class."""
        if not self._scores.probabilities:
            raise Error("that table is made from probabilities. Name their column in probability.")
        queries, classes = [], self._target.labels
        for at in map(classes.index, labels):
            spelt = [constant(self._scores.actual, value) for value in self._spellings[classes[at]]]
            thresholds = self._engine.step(
                "evaluation/thresholds",
                probability=name(f"p{at}"),
                score=name(f"r{at}" if ranks and self._scores.log_odds else f"p{at}"),
                is_class=sql("actual IN ({spelt})", spelt=spelt) if spelt else sql("FALSE"),
                outcomes=self._scores.table,
            )
            queries.append(self._engine.step(step, position=at, thresholds=thresholds, **holes))
        found = defaultdict(list)
        for at, group, *figures in sorted(self._engine.fetch(balanced("UNION ALL", queries))):
            found[group, classes[at]].append(figures)
        return found

    def _curves(
        self,
        table: Callable[[Sequence[Point]], Iterator[tuple[object, ...]]],
        labels: Sequence[str],
        ranks: bool,
        note: str | None,
    ) -> ByGroup:
        """The positive class comes first.

        Thresholds are thinned by recall too, since a rare class may lie wholly in the first few rows.
        """
        by_recall = 0 if ranks else _CURVE_POINTS // 2
        steps = {"row_steps": _CURVE_POINTS - by_recall, "recall_steps": by_recall}
        found: dict[int, list[tuple[object, ...]]] = defaultdict(list)
        curves = self._per_class("evaluation/curve", labels, ranks, **steps)
        for (group, each), points in sorted(curves.items(), key=lambda curve: curve[0][1] != self.positive):
            if self._counts[group].actual[each] or not ranks:
                found[group] += [(each, *row) for row in table([Point(*point[:-1]) for point in points])]
            if note and points[0][-1] > _CURVE_POINTS:
                self._call.note(f"Each curve is thinned to {_CURVE_POINTS:,} points at most. {note}")
        return found
