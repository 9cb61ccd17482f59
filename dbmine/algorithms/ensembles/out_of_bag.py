"""Judge a forest on its own rows, each scored only by the trees whose samples left it out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbmine.algorithms.ensembles.encoding import Coded, Encoder
from dbmine.algorithms.ensembles.grower import GrownTree
from dbmine.algorithms.ensembles.objectives import Task
from dbmine.backends.gradients import Draw, Flags, FloatArray, IntArray
from dbmine.backends.memory.margins import Routes, add_trees
from dbmine.columns.decisions import Calibration
from dbmine.columns.targets import Target
from dbmine.models.calibration import HeldOut, fit_calibration

PRIOR_TREES = 0.1
"""The classes' shares get the vote of this part of a tree, so that no probability is 0."""

_MOST_ROWS, _MOST_CELLS = 20_000, 200_000
_CALIBRATION_CELLS, _FEWEST_TO_CALIBRATE = 6_000, 100
_FEWEST_LEAVES = 8


class OutOfBag:
    """A sample of the rows, and for each tree the leaves that those outside its bag reach."""

    def __init__(
        self, encoder: Encoder, task: Task, coded: list[Coded], grown: Sequence[tuple[GrownTree, Draw]]
    ) -> None:
        self.task, self.trees = task, [tree for tree, _ in grown]
        rows = encoder.held_sample(task.examples, coded, min(_MOST_ROWS, _MOST_CELLS // task.loss.n_outputs))
        y, w, bags = (column.ravel() for column in (rows.y, rows.w, rows.bags))
        order = np.lexsort((w, y, bags))  # sums must not depend on the order in which the rows came
        order = order[w[order] > 0]
        bags = bags[order]

        def reached(own: tuple[GrownTree, Draw]) -> tuple[IntArray, IntArray]:
            tree, draw = own[0].coded, own[1]
            nodes = np.zeros((len(rows.codes), 1, rows.codes.shape[2]), np.float32)
            numbered = replace(tree, values=np.arange(len(tree.values), dtype=np.float64)[:, None])
            add_trees(rows.codes, nodes, *Routes.of([numbered], 1, np.float32))
            left_out = np.flatnonzero(bags * np.uint32(draw.salt) < draw.bootstrap[0])
            return left_out, nodes.ravel()[order[left_out]].astype(np.int64)

        self._reached = list(encoder.engine.resources.map(reached, grown))
        votes = np.bincount(np.concatenate([left_out for left_out, _ in self._reached]), minlength=len(order))
        self._scored = votes > 0
        self._votes, self._y, self._w = (
            x[self._scored].astype(np.float64) for x in (votes, y[order], w[order])
        )
        self.n_splits = max(len(tree.gain) for tree in self.trees)
        self._means = self._means_with(self.n_splits)

    def shrink(self) -> None:
        """Halve the trees while that does not raise the squared error. Their best splits come first."""
        while len(self._y) and (fewer := (self.n_splits + 1) // 2) >= _FEWEST_LEAVES:
            means = self._means_with(fewer - 1)
            if self._squared_error(means) > self._squared_error(self._means):
                return
            self.n_splits, self._means = fewer - 1, means

    def calibration(self, wanted: bool | None) -> Calibration | None:
        """Unless it is `wanted`, only if the shares of the vote are clearly not the true rates."""
        if wanted is False or len(self._y) < _FEWEST_TO_CALIBRATE:
            return None
        scores, actual = self._scores()
        if not (wanted or _in_doubt(scores.max(axis=1), scores.argmax(axis=1) == actual)):
            return None
        some = slice(None, None, max(1, len(actual) // max(_CALIBRATION_CELLS // scores.shape[1], 1_000)))
        truth, weight = actual[:, None] == np.arange(scores.shape[1]), self._w / self._w.mean()
        calibration = fit_calibration(HeldOut(scores[some], truth[some], weight[some]))
        return calibration if wanted or HeldOut(scores, truth, weight).clearly_gains(calibration) else None

    def metrics(self, target: Target) -> dict[str, float]:
        """Empty if every row was in every tree's sample."""
        y, mean, scale = self._y, self._mean, self.task.scale
        if not len(y):
            return {}
        if target.classifies:
            scores, actual = self._scores()
            rates = target.rates(scores)
            own = np.maximum(rates[np.arange(len(y)), actual], 1e-300)
            metrics = {"accuracy": mean(target.decide(scores) == actual), "log_loss": -mean(np.log(own))}
            metrics |= (
                {} if target.positive is None else _auc(self._means[:, 0], y * self._w, (1 - y) * self._w)
            )
        else:
            error, spread = self._squared_error(self._means), mean((y - mean(y)) ** 2)
            metrics = {"rmse": scale * error**0.5, "mae": scale * mean(np.abs(self._means[:, 0] - y))}
            metrics |= {"r2": 1 - error / spread} if spread else {}
        return {metric: float(f"{value:.6g}") for metric, value in metrics.items()}

    def _means_with(self, n_splits: int) -> FloatArray:
        """Each row's mean leaf, with the trees cut back to their first splits. Shape (n_rows, n_outputs)."""
        sums = np.zeros((len(self._scored), self.task.loss.n_outputs))
        for tree, (left_out, nodes) in zip(self.trees, self._reached, strict=True):
            ancestor = np.arange(len(tree.cover))
            ancestor[2 * n_splits + 1 :] = tree.coded.parent[n_splits:].repeat(2)
            while ancestor.max() > 2 * n_splits:
                ancestor = ancestor[ancestor]
            sums[left_out] += tree.coded.values[ancestor[nodes]]
        means: FloatArray = sums[self._scored] / self._votes[:, None]
        return means

    def _scores(self) -> tuple[FloatArray, IntArray]:
        """Every class's share of the vote, and each row's class."""
        shares, actual, positive = self._means, self._y.astype(np.int64), self.task.target.positive
        if positive is not None:
            shares = np.hstack([1 - shares, shares] if positive else [shares, 1 - shares])
            actual = actual if positive else 1 - actual
        votes = self._votes[:, None]
        return (shares.clip(0, 1) * votes + PRIOR_TREES * self.task.priors) / (votes + PRIOR_TREES), actual

    def _squared_error(self, means: FloatArray) -> float:
        y = self._y[:, None]
        return self._mean(
            ((means - (y == np.arange(means.shape[1]) if means.shape[1] > 1 else y)) ** 2).sum(axis=1)
        )

    def _mean(self, values: FloatArray) -> float:
        return float(np.average(values, weights=self._w))


def _in_doubt(confidence: FloatArray, right: Flags) -> bool:
    """Spiegelhalter's test, at three standard errors. It is far quicker than fitting a calibration."""
    slope = 1 - 2 * confidence
    return bool(((right - confidence) @ slope) ** 2 > 9 * (slope**2 @ (confidence * (1 - confidence))))


def _auc(rates: FloatArray, positives: FloatArray, negatives: FloatArray) -> dict[str, float]:
    rank = np.unique(rates, return_inverse=True)[1]
    hits, misses = np.bincount(rank, positives), np.bincount(rank, negatives)
    pairs = hits.sum() * misses.sum()
    return {"auc": float(hits @ (misses.cumsum() - misses / 2) / pairs)} if pairs else {}
