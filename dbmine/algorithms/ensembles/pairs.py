"""Find the sums, products and ratios of two numbers that trees would need many steps to follow.

Short trial runs on a sample rank the columns, then their pairs, and then test the best on held-out rows.
"""

import math
from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from dbmine.algorithms.ensembles.booster import Booster, Settings
from dbmine.algorithms.ensembles.encoding import Coded, Encoder, for_new_rows
from dbmine.algorithms.ensembles.grower import TreeRules
from dbmine.algorithms.ensembles.objectives import Task
from dbmine.algorithms.ensembles.terms import Term
from dbmine.algorithms.ensembles.validation import Holdout
from dbmine.backends.gradients import Binned, FloatArray, GradientRows
from dbmine.backends.memory.gradients import HeldRows
from dbmine.columns.sampling import DRAWS
from dbmine.columns.types import NUMBERS
from dbmine.engines.fragments import Sql, sql

_FEWEST_ROWS, _MOST_ROWS = 500, 16_000
_COLUMNS, _FEWEST_BINS, _BINS = 8, 8, 127
_RULES = TreeRules(max_leaves=24, l2=5.0, min_hessian=0.5, category_smoothing=10.0)
_LEAST_GAIN = 0.01
"""Pairs make a model harder to read, so they must lower the held-out loss by this share."""


def useful_pairs(
    encoder: Encoder, task: Task, coded: list[Coded], holdout: Holdout, most: int, plain: Collection[int]
) -> list[Coded]:
    """Up to `most` pairs of the columns that are not `plain`."""
    numbers = [
        at
        for at, each in enumerate(coded)
        for column in each.term.columns
        if each.term.kind == "number" and encoder.inputs[column].family in NUMBERS
        if each.n_bins > _FEWEST_BINS and column not in plain
    ]
    if not most or len(numbers) < 2 or holdout.n_training < _FEWEST_ROWS:
        return []
    trial = _Trial(encoder, task, holdout)
    gains, loss_without = trial.run(coded, 100, 0.6)
    best = sorted(sorted(numbers, key=lambda at: -gains[at])[:_COLUMNS])
    candidates = encoder.binned([*_candidates([coded[at] for at in best])], _BINS)
    gains = trial.run([*coded, *candidates], 60, 0.3)[0][len(coded) :]
    pairs = [candidates[at] for at in np.sort(np.argsort(-gains, kind="stable")[:most]) if gains[at]]
    return pairs if trial.run([*coded, *pairs], 100, 0.4)[1] < (1 - _LEAST_GAIN) * loss_without else []


class _Trial:
    def __init__(self, encoder: Encoder, task: Task, holdout: Holdout) -> None:
        self.encoder, self.task, self.holdout = encoder, task, holdout
        self.share = min(encoder.sample_share, _MOST_ROWS / holdout.n_training)

    def run(self, coded: list[Coded], rounds: int, feature_share: float) -> tuple[FloatArray, float]:
        """Each term's gain, with a greater say for the later trees, and the least held-out loss."""
        holdout, encoder = self.holdout, self.encoder
        n_rows = math.ceil(holdout.n_training * self.share)
        rows = self._rows(holdout.training, encoder.sample, self.share, coded)
        held = self._rows(
            holdout.testing, holdout.source or encoder.sample, encoder.sample_share, for_new_rows(coded)
        )
        settings = Settings(_RULES, 0.2, 0.7, feature_share, seed=encoder.training.seed)
        booster = Booster(self.task, coded, settings, rows, n_rows, encoder.engine.resources.memory)
        gains, least = np.zeros(len(coded)), math.inf
        for done in range(1, rounds + 1):
            tree = booster.add_tree()
            held.add(tree.coded)
            gains += np.bincount(tree.coded.feature, tree.gain, len(coded)) / math.sqrt(tree.gain.sum() or 1)
            least = least if done % 5 else min(least, held.mean_loss())
        return gains, least

    def _rows(self, condition: Sql, rows: Sql, share: float, coded: list[Coded]) -> GradientRows:
        query = "(SELECT * FROM {rows} AS sampled WHERE {condition} AND draw < {limit})"
        rows = sql(query, rows=rows, condition=condition, limit=int(DRAWS * share))
        examples = self.task.examples(rows, _MOST_ROWS, coded)
        return HeldRows(self.encoder.engine, examples, _MOST_ROWS)


def _candidates(numbers: list[Coded]) -> Iterator[Term]:
    """Columns of like spread may be in the same units. Others are added in proportion to their spreads."""
    for a, b in combinations(numbers, 2):
        columns, ratio = (*a.term.columns, *b.term.columns), float(f"{_spread(a) / _spread(b):.2g}")
        factors = [1.0] * (0.1 < ratio < 10) + [ratio] * (1e-30 < ratio <= 0.5 or 2 <= ratio < 1e30)
        yield from (Term("sum", columns, sign * factor) for factor in factors for sign in (1, -1))
        yield from (Term("product", columns), Term("ratio", columns))


def _spread(number: Coded) -> float:
    assert isinstance(number.feature, Binned)
    cuts = number.feature.cuts.tolist()
    return float(cuts[len(cuts) * 9 // 10] - cuts[len(cuts) // 10])
