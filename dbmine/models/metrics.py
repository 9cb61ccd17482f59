"""A classifier's metrics and tables for one group of rows, from counts that the engine made."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias

LEAST_PROBABILITY = sys.float_info.epsilon
"""In a log loss, as in scikit-learn."""

Metric: TypeAlias = tuple[str, str | None, float | None]
_RATES = ("precision", "recall", "specificity", "f1")


class Confusion:
    """The rows of each pair of an actual and a predicted label."""

    def __init__(self) -> None:
        self.pairs: Counter[tuple[str, str]] = Counter()
        self.actual: Counter[str] = Counter()
        self.predicted: Counter[str] = Counter()
        self.rows = 0

    def add(self, actual: str, predicted: str, rows: int) -> None:
        self.pairs[actual, predicted] += rows
        self.actual[actual] += rows
        self.predicted[predicted] += rows
        self.rows += rows

    def rates(self, label: str) -> dict[str, float | None]:
        """Of one class against the rest."""
        right, actual, predicted = self.pairs[label, label], self.actual[label], self.predicted[label]
        others = self.rows - actual
        return {
            "precision": _share(right, predicted),
            "recall": _share(right, actual),
            "specificity": _share(others - (predicted - right), others),
            "f1": _share(2 * right, actual + predicted),
        }


@dataclass(frozen=True)
class Ranking:
    """A row of `sql/evaluation/ranking.sql`."""

    pairs: float
    precisions: float
    loss: float
    squares: float


@dataclass(frozen=True)
class Point:
    """The rows at one score of a class, and at or above it."""

    reached: float
    threshold: float
    positives: float
    rows: float
    positives_reached: float


def class_metrics(
    counts: Confusion, rankings: Mapping[str, Ranking], positive: str | None
) -> Iterator[Metric]:
    """Overall figures are the `positive` class's, or without one the mean of the classes."""
    labels, rows = sorted(counts.actual.keys() | counts.predicted.keys()), counts.rows
    by_class = {each: {**counts.rates(each), **_ranked(counts, rankings, each)} for each in labels}
    macro = {rate: fmean(by_class[each][rate] or 0 for each in labels) for rate in _RATES}
    shares = [size / rows for size in counts.actual.values()]
    unseen = sum(size for each, size in counts.actual.items() if each not in rankings)
    loss = sum(each.loss for each in rankings.values()) - unseen * math.log(LEAST_PROBABILITY)
    if positive is None:
        overall: dict[str, float | None] = {**macro}
        for area in ("auc", "average_precision"):
            known = [value for each in labels if (value := by_class[each][area]) is not None]
            overall[area] = fmean(known) if known else None
        overall["brier"] = (
            (sum(each.squares for each in rankings.values()) + unseen) / rows if rankings else None
        )
        baseline_brier = 1 - math.fsum(share**2 for share in shares)
    else:
        overall = {**counts.rates(positive), **_ranked(counts, rankings, positive)}
        baseline_brier = counts.actual[positive] * (rows - counts.actual[positive]) / rows**2
    figures = {
        "accuracy": sum(counts.pairs[each, each] for each in labels) / rows,
        "baseline_accuracy": max(shares),
        "balanced_accuracy": fmean(by_class[each]["recall"] or 0 for each in counts.actual),
        "auc": overall["auc"],
        "log_loss": loss / rows if rankings else None,
        "baseline_log_loss": math.fsum(-share * math.log(share) for share in shares),
        **{metric: overall[metric] for metric in (*_RATES, "average_precision", "brier")},
        "baseline_brier": baseline_brier,
        **{f"macro_{rate}": mean for rate, mean in macro.items()},
        "rows": rows,
    }
    yield from ((metric, None, value) for metric, value in figures.items())
    for each, own in by_class.items():
        yield from ((metric, each, value) for metric, value in {**own, "rows": counts.actual[each]}.items())


def roc(points: Sequence[Point]) -> Iterator[tuple[object, ...]]:
    """`points` are by falling score, and the last has reached every row."""
    positives, negatives = points[-1].positives_reached, points[-1].reached - points[-1].positives_reached
    yield math.inf, 0.0, 0.0
    for point in points:
        false_alarms = _share(point.reached - point.positives_reached, negatives)
        yield point.threshold, false_alarms, point.positives_reached / positives


def lift(points: Sequence[Point]) -> Iterator[tuple[object, ...]]:
    """Tenths of the rows by falling score. Tied rows are shared out between tenths."""
    rows, total, before = points[-1].reached, points[-1].positives_reached, 0.0
    for decile in range(1, 11):
        edge = rows * decile / 10
        point = next(point for point in points if point.reached >= edge)
        reached = point.positives_reached - point.positives * (point.reached - edge) / point.rows
        found, gain = reached - before, reached / total
        yield decile, rows / 10, found, 10 * found / rows, 10 * found / total, 10 * gain / decile, gain
        before = reached


def thresholds(points: Sequence[Point]) -> Iterator[tuple[object, ...]]:
    """What predicting the class at each probability, and above it, would give."""
    positives, rows = points[-1].positives_reached, points[-1].reached
    for point in points:
        found, flagged = point.positives_reached, point.reached
        f1 = 2 * found / (positives + flagged)
        yield point.threshold, found / flagged, _share(found, positives), f1, int(flagged), flagged / rows


def _ranked(counts: Confusion, rankings: Mapping[str, Ranking], label: str) -> dict[str, float | None]:
    if (sums := rankings.get(label)) is None:
        return dict.fromkeys(["auc", "average_precision", "brier"])
    positives = counts.actual[label]
    return {
        "auc": _share(sums.pairs, positives * (counts.rows - positives)),
        "average_precision": _share(sums.precisions, positives),
        "brier": sums.squares / counts.rows,
    }


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
