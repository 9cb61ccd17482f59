"""Logistic regression by Newton's method. With several classes, L-BFGS corrects an approximate Hessian.

A large table starts from the fit to a sample, which leaves it only a few passes. On a wide table the
curvature costs several times the gradient, so an earlier one is kept for as long as it serves.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbmine.algorithms.learners.blocks import Block, batches, row_cells
from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.algorithms.learners.regression import hessians
from dbmine.algorithms.learners.regression.least_squares import Solution
from dbmine.algorithms.learners.regression.passes import MAX_LEVELS, is_held, plain_passes
from dbmine.algorithms.learners.regression.sums import Pass, Sums
from dbmine.algorithms.learners.scaling import encoded, exact_encoding, total_weight
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate
from dbmine.columns.sampling import rough_sample
from dbmine.engines.fragments import sql

LARGE = 200_000
_HEAVY = 50_000_000
"""A table is large past that many rows, and as much work past this many products in a pass."""
_SAMPLE = 60_000
_SAMPLE_CELLS = 16_000_000
LEAST_L2 = 1e-11
"""For each unit of weight. It keeps the fit to separable classes finite."""
_MAX_PASSES = 400
_MEMORY = 40
_WHOLE_HESSIAN = 1000
_LONGEST_STEP = 30.0
_WIDE, _INPUTS_PER_PASS = 100, 60
_STILL_FAR, _VERY_FAR = 1e-7, 0.05
_SLOW = 0.1
_TIGHT, _LOOSE, _ROUGH = 1e-22, 1e-11, 1e-6
"""The gain in mean log loss still to be had at the end: for a small table, a large one and a sample."""


@dataclass(frozen=True)
class _Point:
    weights: Floats
    sums: Sums
    cost: float
    gradient: Floats


@dataclass(frozen=True)
class _Start:
    weights: Floats
    inverse: hessians.Inverse | None = None
    """One that serves for every step. Otherwise the passes sum the curvature too."""


@dataclass
class _Objective:
    """The log loss plus l2 / 2 times the squared weights, but for the intercepts."""

    over_rows: Pass
    l2: float
    weight: float
    tick: Callable[[], object]
    wide: bool
    patience: int
    """About how many passes for the gradient alone cost as much as one for the curvature too."""
    passes: int = 0
    curved_at: int = 0

    @classmethod
    def of(
        cls,
        call: Call,
        training: Dataset,
        encoding: Encoding,
        l2: float,
        weight: float,
        tick: Callable[[], object],
    ) -> Self:
        patience = (
            encoding.dense // _INPUTS_PER_PASS if is_held(call, training, encoding) and call.streams else 0
        )
        return cls(plain_passes(call, training, encoding), l2, weight, tick, encoding.dense > _WIDE, patience)

    def at(self, weights: Floats, curved: bool) -> _Point:
        sums, slopes = self.over_rows(weights, curved), weights.copy()
        slopes[:, 0] = 0
        self.passes += 1
        self.curved_at = self.passes if curved else self.curved_at
        self.tick()
        cost = sums.loss + self.l2 * float(np.vdot(slopes, slopes)) / 2
        return _Point(weights, sums, cost, sums.gradient + self.l2 * slopes)


def classify(call: Call, training: Dataset, classes: int, l2: float) -> Solution:
    encoding, weight = exact_encoding(call, training, MAX_LEVELS), total_weight(training)
    start = _Start(np.zeros((classes if classes > 2 else 1, encoding.width)))
    if classes == 1:
        note_outcome(call, classes, 0.0)
        return Solution(encoding, start.weights, 0.0, 0)
    large = training.count > LARGE or training.count * row_cells(encoding) > _SAMPLE_CELLS
    tolerance = _LOOSE if large or training.count * start.weights.size > _HEAVY else _TIGHT
    with call.progress("passes") as tick:
        if large:
            start = _from_sample(call, training, encoding, start, l2, tick)
        objective = _Objective.of(call, training, encoding, max(l2, LEAST_L2 * weight), weight, tick)
        weights, loss = _minimise(objective, start, tolerance)
    if objective.passes >= _MAX_PASSES:
        call.note(f"The fit had not quite settled after {_MAX_PASSES} passes. A larger l2 settles sooner.")
    note_outcome(call, classes, loss / weight)
    return Solution(encoding, weights, loss / weight, objective.passes)


def usual_l2(training: Dataset, given: float | None) -> float:
    return float(training.classifies) if given is None else given


def note_outcome(call: Call, classes: int, mean_loss: float) -> None:
    if classes == 1:
        call.note("There is only one class, so the model always predicts it.")
    elif mean_loss < 1e-6:
        call.note("The features separate the classes, so only l2 limits the size of the coefficients.")


def _from_sample(
    call: Call, training: Dataset, encoding: Encoding, start: _Start, l2: float, tick: Callable[[], object]
) -> _Start:
    engine, held = training.engine, int(0.9 * _SAMPLE_CELLS) // row_cells(encoding)
    size = min(_SAMPLE, held, training.count // 3)
    with engine.scope():
        rows = engine.materialise(sql("SELECT * FROM {rows} AS sampled", rows=rough_sample(training, size)))
        count, weight, classes = aggregate(
            engine, rows, [sql("count(*)"), sql("sum(w)"), sql("count(DISTINCT y)")]
        )
        if classes < max(len(start.weights), 2):
            return start
        sample, share = replace(training, rows=rows, count=count), count / training.count
        l2 = max(l2 * share, weight / count)
        objective = _Objective.of(call, sample, encoding, l2, weight, tick)
        weights, _ = _minimise(objective, start, _ROUGH)
        # A sample misses rare categories, and so misjudges their curvature.
        if len(weights) == 1 or weights.size > _WHOLE_HESSIAN or encoding.categories or not call.streams:
            return _Start(weights)
        blocks = (Block.of(encoding, b) for b in batches(engine, encoded(sample, encoding, rows), 2048))
        return _Start(weights, hessians.from_blocks(engine.resources, blocks, weights, l2, share))


def _minimise(objective: _Objective, start: _Start, tolerance: float) -> tuple[Floats, float]:
    """The best weights, and the loss at the last ones measured."""
    exact, inverse = len(start.weights) == 1, start.inverse
    here, last_gain = objective.at(start.weights, inverse is None), 0.0
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    while objective.passes < _MAX_PASSES:
        if inverse is None or here.sums.gram.size:
            inverse = hessians.from_sums(here.sums, objective.l2)
            if exact:
                history.clear()
        step = -hessians.corrected(inverse, history, here.gradient)
        gain = -float(np.vdot(step, here.gradient)) / objective.weight
        # With a Hessian that is nearly right, each step shrinks the gain about as much as the one before.
        shrink = min(1.0, gain / last_gain) if last_gain else None
        if gain * (shrink if exact and shrink else 1) < tolerance:
            return here.weights + step, here.sums.loss
        curved = start.inverse is None and _needs_curvature(objective, exact, gain, shrink)
        there = _line_search(objective, here, step, curved)
        if there is None:
            break
        moved, turned = there.weights - here.weights, there.gradient - here.gradient
        if np.vdot(moved, turned) > 0:
            history.append((moved, turned))
        here, last_gain = there, gain
    return here.weights, here.sums.loss


def _needs_curvature(objective: _Objective, exact: bool, gain: float, shrink: float | None) -> bool:
    if not objective.wide:
        return exact or gain > _STILL_FAR
    if objective.passes - objective.curved_at < objective.patience:
        return False
    return gain > _VERY_FAR or (exact and shrink is not None and shrink > _SLOW)


def _line_search(objective: _Objective, here: _Point, step: Floats, curved: bool) -> _Point | None:
    """Shorten the step until the cost falls, or is level to within rounding."""
    step = step * min(1.0, _LONGEST_STEP / np.abs(step).max())
    for _ in range(12):
        there = objective.at(here.weights + step, curved)
        rounding = 1e-13 * here.cost + 1e-15 * objective.weight
        if there.cost <= here.cost + 1e-4 * np.vdot(step, here.gradient) + rounding:
            return there
        step = step / 3
    return None
