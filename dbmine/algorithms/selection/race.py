"""Successive halving: every candidate runs the first folds, and only the better ones run more."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from dbmine.algorithms.selection.candidates import BASELINE, Candidate
from dbmine.algorithms.workflow.trials import Trials

_HIGHER_IS_BETTER = ("auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "r2")
_LEAST_GAIN = 0.002


@dataclass
class Race:
    trials: Trials
    folds: Sequence[int]
    metric: str
    fixed: Mapping[str, Any]
    """The options that every candidate gets."""
    shared: Mapping[str, Any]
    """Those of them that the baseline takes too."""
    tick: Callable[[], object]
    losses: dict[Candidate, list[float]] = field(default_factory=dict)
    """On each of the first few `folds`: the metric, negated if higher is better, or NaN."""

    def run(self, candidate: Candidate, folds: int) -> None:
        """Have a candidate measured on so many folds."""
        found = self.losses.get(candidate, [])
        options = {**(self.shared if candidate is BASELINE else self.fixed), **candidate.options}
        for fold in self.folds[len(found) : folds]:
            metrics = self.trials.metrics(candidate.algorithm, options, fold).rows
            value = next((x for metric, of, x in metrics if metric == self.metric and of is None), None)
            found = self.losses[candidate] = [*found, math.nan if value is None else self.signed(value)]
            self.tick()

    def signed(self, value: float) -> float:
        """From a metric to a loss, and back."""
        return -value if self.metric in _HIGHER_IS_BETTER else value

    def ranked(self, candidates: Iterable[Candidate], without: int | None = None) -> list[Candidate]:
        """The best first, by the folds that all of them have run."""
        runners = list(candidates)
        run = min((len(self.losses[candidate]) for candidate in runners), default=0)
        folds = [at for at in range(run) if at != without]
        return sorted(runners, key=lambda c: _mean([self.losses[c][at] for at in folds], math.inf))

    def finalists(self, first: int) -> list[Candidate]:
        """Drop the worse half after each fold from the `first`, down to two. The best readable one stays."""
        alive = [candidate for candidate in self.losses if candidate is not BASELINE]
        for folds in range(first + 1, len(self.folds) + 1):
            left = len(self.folds) - folds
            ranked = self.ranked(alive)
            kept = ranked[: max(2, min(math.ceil(len(alive) / 2), 2**left))]
            kept += [candidate for candidate in ranked if candidate.readable][:1]
            alive = [candidate for candidate in alive if candidate in kept]
            for candidate in (BASELINE, *alive):
                self.run(candidate, folds)
        return alive

    def beats_baseline(self, losses: Mapping[int, float], rows: float) -> bool:
        """By more than chance, on these folds of so many rows each."""
        gains = [gain for at, x in losses.items() if not math.isnan(gain := self.losses[BASELINE][at] - x)]
        if self.metric in _HIGHER_IS_BETTER and self.metric != "r2":
            least = 1 / math.sqrt(rows * len(losses))  # about twice the standard error of a share
        else:
            least = _LEAST_GAIN * (1 if self.metric == "r2" else _mean(self.losses[BASELINE], 0))
        if not gains:  # the baseline has no such metric, as when it never predicts the positive class
            return True
        error = stdev(gains) / math.sqrt(len(gains)) if gains[1:] else 0
        return fmean(gains) > least and (min(gains) > 0 or fmean(gains) > 2 * error)

    def nested_losses(self, finalists: Sequence[Candidate], first: int) -> dict[int, float]:
        """On each later fold, the loss of the finalist that the other folds would choose."""
        later = range(first, len(self.folds)) or range(len(self.folds))
        return {at: self.losses[self.ranked(finalists, without=at)[0]][at] for at in later}

    def summary(self, losses: Iterable[float]) -> tuple[float | None, float | None, int]:
        """The metric's mean and deviation, and the number of folds that they are of."""
        known = [loss for loss in losses if math.isfinite(loss)]
        return self.signed(fmean(known)) if known else None, stdev(known) if known[1:] else None, len(known)


def _mean(losses: Iterable[float], otherwise: float) -> float:
    known = [loss for loss in losses if not math.isnan(loss)]
    return fmean(known) if known else otherwise
