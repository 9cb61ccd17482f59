"""The column that a supervised model predicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.decisions import Calibration, Decision, Floats
from dbmine.columns.types import NUMBERS, Column, Value, convert, family, label, plain
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, cast, join, literal, sql
from dbmine.errors import Error, plural, quoted

MAX_CLASSES = 1000
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Target:
    """`classes` are in the byte order of their labels, and empty for regression."""

    name: str
    type: str
    classes: tuple[Value, ...] = ()
    positive: int | None = None
    """Of exactly two classes, the position of the one sought."""
    decision: Decision = field(default_factory=Decision)
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if self.positive is not None and (len(self.classes) != 2 or self.positive not in (0, 1)):
            raise ValueError(f"the positive class of {self.name} is not one of two classes")
        if self.calibration and len(self.calibration.intercepts) != len(self.classes):
            raise ValueError("the calibration does not match the classes")
        self.decision.check(len(self.classes))

    @property
    def classifies(self) -> bool:
        return bool(self.classes)

    @property
    def column(self) -> Column:
        return Column(self.name, self.type, self.classifies)

    @property
    def labels(self) -> list[str]:
        return [label(value) for value in self.classes]

    def position(self, value: Value) -> int | None:
        """Where a value is among the classes, even if one of the two was read as another type."""
        if label(value) in self.labels:
            return self.labels.index(label(value))
        kind = family(self.type)
        if kind == "text" and not isinstance(value, str):
            kind = "boolean" if isinstance(value, bool) else "float"
        wanted = convert(value, kind)
        same = (at for at, known in enumerate(self.classes) if convert(known, kind) == wanted)
        return None if wanted is None else next(same, None)

    def index(self, key: Value, option: str) -> int:
        """The position of the class that an option's key names."""
        if (position := self.position(key)) is not None:
            return position
        raise Error(f'{option} names "{key}", which is not a class of {self.name}: {quoted(self.labels)}.')

    def with_positive(self, totals: Sequence[float], named: Value | None = None) -> "Target":
        """Of two classes, mark the one named; or else true, 1 or yes; or else the rarer by `totals`."""
        if len(self.classes) != 2:
            if named is None:
                return self
            raise self._not_two_classes("positive")
        if named is not None:
            return replace(self, positive=self.index(named, "positive"))
        return replace(
            self, positive=int(totals[1] < totals[0]) if self.affirmative is None else self.affirmative
        )

    @property
    def affirmative(self) -> int | None:
        """The position of the one class that is true, 1 or yes."""
        truths = [convert(value, "boolean") for value in self.classes]
        words = [each.strip().lower() in ("true", "1", "yes") for each in self.labels]
        # A lone "t" or "y" means yes only beside "f" or "n".
        marks = truths if set(truths) == {True, False} else words
        return marks.index(True) if marks.count(True) == 1 else None

    def with_threshold(self, threshold: float) -> "Target":
        if len(self.classes) != 2:
            raise self._not_two_classes("threshold")
        positive = self.affirmative if self.positive is None else self.positive
        if positive is None:
            raise Error(
                f"threshold needs a positive class of {self.name}, which an older model lacks. Retrain it."
            )
        return replace(self, positive=positive, decision=replace(self.decision, threshold=threshold))

    def _not_two_classes(self, option: str) -> Error:
        found = plural(len(self.classes), "class", "classes") if self.classifies else "numbers"
        return Error(f"{option} needs a target of two classes, and {self.name} has {found}.")

    def with_class_weights(
        self, totals: Sequence[float], given: str | Mapping[str, float] | None
    ) -> "Target":
        """From the option `class_weight`. "balanced" is inverse to `totals`, the weight of each class."""
        if given is None:
            return self
        if not self.classifies:
            raise Error(
                f'class_weight needs classes, but {self.name} is taken as a number. Set task to "classify".'
            )
        if isinstance(given, str):
            weights = tuple(sum(totals) / (len(totals) * total) for total in totals)
        else:
            named = {self.index(key, "class_weight"): weight for key, weight in given.items()}
            weights = tuple(named.get(at, 1.0) for at in range(len(totals)))
        if not all(0 < weight < 1e150 for weight in weights):
            raise Error(
                "every class_weight must be a finite number above 0. To drop a class, filter it in a query."
            )
        return replace(self, decision=replace(self.decision, class_weights=weights))

    @property
    def decides_on_rates(self) -> bool:
        """Whether the decision reads the calibrated probabilities, and not the raw scores."""
        return self.calibration is not None and (self.calibration.decides or not self.decision.plain)

    def rates(self, scores: Floats) -> Floats:
        """The probabilities for a model's raw ones. Both are (n_rows, n_classes)."""
        return self.calibration.rates(scores) if self.calibration else scores

    def decide(self, scores: Floats) -> NDArray[np.intp]:
        """The position of the class to predict from a model's raw probabilities, (n_rows, n_classes)."""
        return self.decision.choose(self.rates(scores) if self.decides_on_rates else scores, self.positive)

    def code(self, value: Sql) -> Sql:
        """SQL for a cleaned value's position among the classes."""
        whens = [
            sql("WHEN {label} THEN {at}", label=constant(self.column, found), at=at)
            for at, found in enumerate(self.classes)
        ]
        return sql("CASE {value} {whens} END", value=value, whens=join(" ", whens))

    def amount(self, value: Sql) -> Sql:
        """SQL for a cleaned value as the DOUBLE that a regression predicts."""
        return cast(cast(value, "INTEGER") if family(self.type) == "boolean" else value, "DOUBLE")


def constant(column: Column, value: Value) -> Sql:
    """A stored value as a literal that compares equal to the cleaned column."""
    typed = isinstance(value, str) and column.family != "text"
    return cast(literal(value), column.type) if typed else literal(value)


def read_target(
    engine: Engine,
    rows: Sql,
    name: str,
    type: str,
    task: str,
    found: list[tuple[Value, int, float]] | None = None,
) -> tuple[Target, list[float], str]:
    """From rows of `y` and `w`: the target, the weight of each class, and the reason for the task.

    `found` are its `target_values`, if those are known.
    """
    kind = family(type)
    if kind == "other" or (task == "regress" and kind not in (*NUMBERS, "boolean")):
        raise Error(
            f'the target "{name}" is {type}, which cannot be predicted this way. Convert it in a query.'
        )
    if task == "regress" or (task == "auto" and kind in NUMBERS and _plainly_amounts(engine, rows)):
        return Target(name, type), [], "a number" if task == "auto" else "task is regress"
    found = found or target_values(engine, rows)
    classes = tuple(row[0] for row in found)
    if task == "auto" and kind in NUMBERS and not _look_like_classes(kind, classes, sum(r[1] for r in found)):
        return Target(name, type), [], "a number"
    if len(classes) > MAX_CLASSES:
        raise Error(
            f'the target "{name}" has more than {MAX_CLASSES:,} different values, the limit for classes. '
            "Group them, or convert it to a number for regression."
        )
    reason = (
        "task is classify" if task == "classify" else f"{len(classes)} different values, taken as classes"
    )
    return Target(name, type, classes), [row[2] for row in found], reason


def target_values(engine: Engine, rows: Sql) -> list[tuple[Value, int, float]]:
    """The values of `y` in order, each with its rows and weight: all of them, or one more than the limit."""
    query = engine.step("columns/values", value=sql("y"), weight=sql("w"), rows=rows, limit=MAX_CLASSES + 1)
    return sorted(((plain(x), n, float(w)) for x, n, w in engine.fetch(query)), key=lambda row: label(row[0]))


def _plainly_amounts(engine: Engine, rows: Sql) -> bool:
    """Spare a full count when the first rows already show too many values for classes."""
    head = sql("(SELECT y FROM {rows} AS source LIMIT 2000)", rows=rows)
    return bool(engine.one(sql("SELECT count(DISTINCT y) FROM {head} AS head", head=head))[0] > _FEW_CLASSES)


def _look_like_classes(kind: str, values: tuple[Value, ...], rows: int) -> bool:
    numbers = {float(value) for value in values}
    if numbers <= {0, 1} or numbers == {-1, 1}:
        return True
    return kind == "integer" and len(values) <= min(_FEW_CLASSES, rows / 2)


def probability_columns(target: Target) -> list[str]:
    """A column name per class. SQL ignores case in names, so labels that differ only in case are numbered."""
    uses = Counter(text.lower() for text in target.labels)
    taken = {text for text, times in uses.items() if times == 1}
    names = []
    for text in target.labels:
        if uses[text.lower()] > 1:
            text = next(f"{text}_{n}" for n in count(1) if f"{text}_{n}".lower() not in taken)
            taken.add(text.lower())
        names.append(f"probability_{text}")
    return names


def costs_within(
    costs: Mapping[Any, Mapping[Any, float]] | None, target: Target | None
) -> Mapping[Any, Mapping[Any, float]] | None:
    """The option `costs` for some of the rows, without the classes that their target lacks."""
    if not (costs and target):
        return costs
    return {
        true: {taken: cost for taken, cost in line.items() if target.position(taken) is not None}
        for true, line in costs.items()
        if target.position(true) is not None
    }
