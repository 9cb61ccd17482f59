"""From a tree's paths to a short list of rules, judged on a bounded sample of the rows.

Each path sheds the tests that it does as well without (Quinlan 1993, chapter 5). The rules are put in the
order of their pessimistic error, and one is kept only if the list would make more errors without it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from dbmine.algorithms.trees.methods.c45.nodes import LinkedNode
from dbmine.algorithms.trees.methods.c45.pruning import Pessimist
from dbmine.algorithms.trees.methods.c45.rule_list import Term
from dbmine.algorithms.trees.splits.multiway import first_best
from dbmine.backends.memory.held_rows import HeldRows
from dbmine.columns.counting.counts import Flags, Numbers
from dbmine.columns.counting.inputs import MISSING

_LEAST_SAVING = 1.5
"""The errors that a rule must save to be worth reading."""


class _Test(NamedTuple):
    column: int
    kind: Literal["above", "up_to", "category"]
    key: int


class _Draft(NamedTuple):
    error_rate: float
    label: int
    tests: tuple[_Test, ...]


class Simplifier:
    def __init__(self, rows: HeldRows, n_classes: int, pessimist: Pessimist) -> None:
        self._rows, self._n_classes, self._pessimist = rows, n_classes, pessimist
        self._weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight

    def rules(self, root: LinkedNode) -> list[tuple[Term, ...]]:
        """The terms of each rule in order, without the last rule, which has none."""
        found = (
            self._generalised(tests, _heaviest(np.array(leaf.classes)))
            for leaf, tests in _paths(root)
            if tests
        )
        drafts = sorted({draft for draft in found if draft})
        return [self._terms(draft.tests) for draft in self._needed(self._useful(drafts))]

    def _generalised(self, tests: Sequence[_Test], label: int) -> _Draft | None:
        """Drop the test whose loss most lowers the pessimistic error, for as long as that does not rise."""
        fails = np.array([~self._meets(test) for test in tests])
        failed, kept = fails.sum(axis=0, dtype=np.int16), list(range(len(tests)))
        while True:
            near = np.flatnonzero(failed <= 1)
            weights = np.array([self._weight[near], self._weight[near] * (self._rows.y[near] != label)])
            covered = weights @ (failed[near] == 0)
            rate = self._error_rate(covered)
            rates = [self._error_rate(covered + more) for more in fails.take(near, axis=1)[kept] @ weights.T]
            if len(kept) == 1 or min(rates) > rate:
                return _Draft(rate, label, tuple(sorted(tests[at] for at in kept))) if covered[0] else None
            failed -= fails[kept.pop(rates.index(min(rates)))]

    def _useful(self, drafts: Sequence[_Draft]) -> list[_Draft]:
        """Those whose class is the commonest among the rows that no better rule has taken."""
        free, kept = np.arange(len(self._weight)), []
        for draft in drafts:
            covered = self._covered(draft, free)
            classes = self._classes(free[covered])
            if classes[draft.label] > 0 and classes[draft.label] >= classes.max() - 1e-6:
                kept.append(draft)
                free = free[~covered]
        return kept

    def _needed(self, drafts: Sequence[_Draft]) -> list[_Draft]:
        """From the last to the first, those that do better on their rows than the rules after them."""
        every, y = np.arange(len(self._weight)), self._rows.y
        owner = np.full(len(y), len(drafts))
        for at in reversed(range(len(drafts))):
            owner[self._covered(drafts[at], every)] = at
        left = self._classes(np.flatnonzero(owner == len(drafts))) + 1e-6 * self._classes(every) / len(y)
        guess, kept = np.full(len(y), _heaviest(left)), []
        least = min(_LEAST_SAVING, self._weight.sum() / 100)
        for at, draft in reversed(list(enumerate(drafts))):
            own = np.flatnonzero(owner == at)
            if self._weight[own] @ ((y[own] == draft.label).astype(int) - (y[own] == guess[own])) >= least:
                kept.append(draft)
                guess[self._covered(draft, every)] = draft.label
        return kept[::-1]

    def _meets(self, test: _Test, rows: Numbers | slice = slice(None)) -> Flags:
        keys = self._rows.keys[test.column][rows]
        if test.kind == "category":
            met: Flags = keys == test.key
        else:
            met = keys > test.key if test.kind == "above" else (keys <= test.key) & (keys != MISSING)
        return met

    def _covered(self, draft: _Draft, rows: Numbers) -> Flags:
        places = np.arange(len(rows))
        for test in draft.tests:
            places = places[self._meets(test, rows[places])]
        return np.bincount(places, minlength=len(rows)) > 0

    def _classes(self, rows: Numbers) -> Numbers:
        return np.bincount(self._rows.y[rows], self._weight[rows], self._n_classes)

    def _error_rate(self, covered: Numbers) -> float:
        weight, wrong = covered.tolist()
        return round(self._pessimist.errors(weight, wrong) / weight, 9) if weight else 1.0  # type: ignore[no-any-return]

    def _terms(self, tests: Sequence[_Test]) -> tuple[Term, ...]:
        values: dict[int, dict[str, object]] = {}
        for column, kind, key in tests:
            input = self._rows.inputs[column]
            (values.setdefault(column, {})[kind],) = input.values(np.array([key]), np.array([False]))
        return tuple(Term(column, **ends) for column, ends in values.items())  # type: ignore[arg-type]


def _heaviest(classes: Numbers) -> int:
    return int(first_best(classes, 1e-9 * classes.max()))


def _paths(root: LinkedNode) -> Iterator[tuple[LinkedNode, list[_Test]]]:
    """Each leaf with its tests. A bound replaces the one on the same side above it."""
    pending: list[tuple[LinkedNode, list[_Test]]] = [(root, [])]
    while pending:
        node, path = pending.pop()
        if not node.condition:
            yield node, path
            continue
        feature, categorical, keys, *_ = node.condition
        if categorical:
            tests = [_Test(feature, "category", key) for key in keys]
        else:
            tests = [_Test(feature, "up_to", keys[0]), _Test(feature, "above", keys[0])]
        for child, test in zip(node.children, tests, strict=True):
            pending.append((child, [*(old for old in path if old[:2] != test[:2]), test]))
