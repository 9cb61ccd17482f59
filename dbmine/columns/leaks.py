"""Note the columns that give the target away, which usually means that they were filled in after it.

Each column's values fall into fixed cells, and the target is counted by cell. A leak either leaves
almost none of the loss of guessing without it, or is one-sided: it has a value for one class only.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbmine.arrays import run_starts
from dbmine.call import Call
from dbmine.columns.features import Feature
from dbmine.columns.leak_cells import Counted, counted_in_engine, counted_in_memory
from dbmine.columns.snapshot import Snapshot
from dbmine.columns.targets import Target
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql, subquery
from dbmine.errors import quoted

_EVIDENCE = 10
"""The fewest rows, beyond what chance explains, that a finding rests on."""
_ROWS_PER_RULE = 4
_STRAY_SHARE, _MOST_STRAYS = 0.02, 50
_FEWEST_SCREENED = 2000


def note_leaks(
    call: Call,
    rows: Sql,
    count: int,
    features: Sequence[Feature],
    target: Target,
    class_rows: Sequence[float] = (),
    snapshot: Snapshot | None = None,
) -> None:
    """`rows` has `y` and the features, in at most `count` rows. Their weights are ignored.

    Knowing the rows of each class saves a scan. `rows` need not have the features `held_in` the snapshot.
    """
    features = [feature for feature in features if feature.present]
    if len(target.classes) == 1 or not features or count < _EVIDENCE:
        return
    engine = call.engine
    check: _Check
    if target.classifies:
        check = _ClassCheck(target, None, count, np.array(class_rows or _class_rows(engine, rows, target)))
    else:
        aggregates = sql("avg(y), var_pop(y) * count(*)")
        mean, baseline = engine.one(
            sql("SELECT {aggregates} FROM {rows} AS source", aggregates=aggregates, rows=rows)
        )
        check = _NumberCheck(target, mean or 0.0, baseline or 0.0)

    def suspects(size: int) -> Iterator[tuple[Sequence[Feature], Counted, NDArray[np.intp]]]:
        """Counts of the first rows, with the features that they do not clear."""
        held = [f for f in features if held_in(snapshot, f)]
        first = engine.step("leaks/some_rows", rows=rows, size=size, share=size / count)
        others = [f for f in features if not held_in(snapshot, f)]
        counts = counted_in_engine(
            engine, subquery(first) if size < count else rows, size, others, check.mean
        )
        for some, counted in chain(
            counted_in_memory(snapshot, size, held, check.mean) if snapshot else (), counts
        ):
            yield some, counted, np.flatnonzero(check.may_leak(some, counted))

    places = {feature.name: at for at, feature in enumerate(features)}
    # More rows never lower a loss, so a few rows clear most features.
    # A remote engine may read the whole table for each try, so there the first is one that seldom fails.
    margins = (1.25, 4) if engine.in_process else (1.75, 5)
    for size in sorted({max(math.ceil(x * check.loss_left * count), _FEWEST_SCREENED) for x in margins}):
        if size < count / 2:
            features = [some[at] for some, _, left in suspects(size) for at in left]
    found = {
        some[at].name: check.finding(some[at], _own(c, at))
        for some, c, left in suspects(count)
        for at in left
    }
    findings = defaultdict(list)
    for column in sorted(filter(found.get, found), key=places.__getitem__):
        findings[found[column]].append(column)
    for finding, names in findings.items():
        each, they = (" each", "they are") if names[1:] else ("", "it is")
        call.note(
            f"{quoted(names)}{each} {finding}, which may be a leak. "
            f"Use exclude if {they} not known before the outcome."
        )


def held_in(snapshot: Snapshot | None, feature: Feature) -> bool:
    return snapshot is not None and not feature.categorical and snapshot.holds([feature])


def _own(counted: Counted, at: int) -> Counted:
    """One feature's lines, as if it were the only one."""
    lines = slice(*np.searchsorted(counted["feature"], [at, at + 1]))
    return {key: column[lines] - at * (key == "feature") for key, column in counted.items()}


@dataclass(frozen=True)
class _Check(ABC):
    target: Target
    mean: float | None
    """The target's, if it is a number."""
    loss_left: ClassVar[float]
    """The share of the loss of guessing without it that a leak may leave."""

    @abstractmethod
    def may_leak(self, features: Sequence[Feature], counted: Counted) -> NDArray[np.bool_]:
        """For each, False only if the counts of some rows rule out a finding on all of them."""

    @abstractmethod
    def finding(self, feature: Feature, counted: Counted) -> str | None:
        """What the counts of all the rows show, if they show a leak."""

    @property
    def predicts(self) -> str:
        return f"alone predicts {self.target.name} almost perfectly"


@dataclass(frozen=True)
class _ClassCheck(_Check):
    """The loss is the rows misclassified, against always guessing the commonest class."""

    count: int
    class_rows: NDArray[Any]
    loss_left = 0.05

    def may_leak(self, features: Sequence[Feature], counted: Counted) -> NDArray[np.bool_]:
        sides = [found.any(axis=1) for _, found in self._one_sided(features, counted, False)]
        return reduce(np.logical_or, sides, _errors(counted) <= self.loss_left * self._baseline)

    def finding(self, feature: Feature, counted: Counted) -> str | None:
        """Few rules must make the guesses: with a rule for every row or two, any column fits."""
        order = np.lexsort([counted["y"], -counted["n"], counted["cell"]])
        guesses = counted["y"][order[run_starts(counted["cell"])]]
        rules = guesses if feature.categorical else guesses[run_starts(guesses)]
        evidence = max(_EVIDENCE, _ROWS_PER_RULE * np.sum(rules != self.class_rows.argmax()))
        if _errors(counted)[0] <= self.loss_left * self._baseline and self._baseline >= evidence:
            return self.predicts
        for words, (found,) in self._one_sided([feature], counted, True):
            if found.any():
                return f"{words} almost only where {self.target.name} is {self.target.labels[found.argmax()]}"
        return None

    @property
    def _baseline(self) -> float:
        return float(self.class_rows.sum() - self.class_rows.max())

    def _one_sided(
        self, features: Sequence[Feature], counted: Counted, all_rows: bool
    ) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """For each kind of side, whether it is nearly all one class's rows, (n_features, n_classes).

        Those rows are its hits, and any others on it are strays.
        """
        feature, cell, y, n, totals = (
            *(counted[key] for key in ("feature", "cell", "y", "n")),
            self.class_rows,
        )
        present, slots = np.array([[each.present] for each in features]), feature * len(totals) + y

        def by_class(lines: NDArray[np.bool_] | slice) -> NDArray[Any]:
            return np.bincount(slots[lines], n[lines], len(features) * len(totals)).reshape(len(features), -1)

        every, missing, gappy = by_class(slice(None)), by_class(cell == 0), present < self.count
        sides = [
            _Side("is filled in", (every - missing) * gappy, present * gappy, 0.1),
            _Side("is missing", missing, self.count - present, 0.5),
        ]
        for other in range(2) if len(totals) == 2 else ():
            ranks = (n * (y == other) << 32) + cell
            usual = np.maximum.reduceat(ranks, np.flatnonzero(run_starts(feature))) & 0xFFFFFFFF
            sides.append(
                _Side("varies", every - by_class(cell == usual[feature]), self.count, 0.5, _MOST_STRAYS)
            )
        others = totals.sum() - totals
        for side in sides:
            hits = side.rows if all_rows else np.minimum(totals, side.most_rows)
            allowed = np.minimum(_STRAY_SHARE * hits * others / np.maximum(totals, others), side.most_strays)
            evident = (hits >= side.least_share * totals) & (hits * others >= _EVIDENCE * totals.sum())
            yield side.words, evident & (side.rows.sum(axis=1, keepdims=True) - side.rows <= allowed)


def _errors(counted: Counted) -> NDArray[Any]:
    """Each feature's errors in guessing the commonest class of each of its cells."""
    feature, n = counted["feature"], counted["n"]
    cells = np.flatnonzero(run_starts(counted["cell"]) | run_starts(feature))
    return np.bincount(feature, n) - np.bincount(feature[cells], np.maximum.reduceat(n, cells))


class _Side(NamedTuple):
    """The rows in which a feature has a value, or none, or another than one class's commonest."""

    words: str
    rows: NDArray[Any]
    """As counted, (n_features, n_classes)."""
    most_rows: NDArray[Any] | int
    least_share: float
    """Of a class's rows, for a finding."""
    most_strays: float = math.inf
    """A fixed number lets the first rows clear the sparse columns of a large table."""


@dataclass(frozen=True)
class _NumberCheck(_Check):
    """The loss is the squared error, against always guessing the mean."""

    baseline: float
    loss_left = 0.01

    def may_leak(self, features: Sequence[Feature], counted: Counted) -> NDArray[np.bool_]:
        n, total, squares = (counted[key] for key in ("n", "total", "squares"))
        loss = np.bincount(counted["feature"], squares - total / n * total)
        return loss <= self.loss_left * self.baseline * (1 + 1e-6)

    def finding(self, feature: Feature, counted: Counted) -> str | None:
        """Only cells of several rows are evidence, and each costs a degree of freedom."""
        n, total, squares = (counted[key][counted["n"] > 1] for key in ("n", "total", "squares"))
        rows, freedom = n.sum(), n.sum() - len(n)
        if freedom < _EVIDENCE:
            return None
        baseline = _squared_error(rows, total.sum(), squares.sum())
        fixed = _squared_error(n, total, squares) / freedom <= self.loss_left * baseline / (rows - 1)
        return self.predicts if fixed and baseline > 1e-9 * squares.sum() else None


def _squared_error(n: Any, total: Any, squares: Any) -> float:
    return float(np.sum(squares - total / n * total))


def _class_rows(engine: Engine, rows: Sql, target: Target) -> list[int]:
    found = dict(engine.fetch(sql("SELECT y, count(*) AS n FROM {rows} AS source GROUP BY y", rows=rows)))
    return [found.get(at, 0) for at in range(len(target.classes))]
