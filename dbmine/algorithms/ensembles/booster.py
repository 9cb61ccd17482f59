"""Add one tree after another to the margins of some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dbmine.algorithms.ensembles.encoding import Coded
from dbmine.algorithms.ensembles.grower import Grower, GrownTree, TreeRules
from dbmine.algorithms.ensembles.objectives import Task
from dbmine.algorithms.ensembles.sampler import Sampler
from dbmine.algorithms.ensembles.split_finder import FEATURE
from dbmine.backends.gradients import GradientRows, Records

ROUNDS_PER_WINDOW = 50
_MOST_CHANNELS = 3
_DOUBLING_ROUNDS = 300
_MOST_STEP = 10.0
"""On the scale of a logarithm. Where hessians are tiny, a Newton step overshoots."""
_LEAST_SAMPLE = 20_000


@dataclass(frozen=True)
class Settings:
    rules: TreeRules
    learning_rate: float
    subsample: float | None = None
    """The share of the rows that a tree is grown on. By default it depends on their number."""
    feature_share: float = 1.0
    largest_share: float = 1.0
    last_rate: float | None = None
    first_leaves: int | None = None
    """The rate rises to the last, and the leaves from the first number to that of the rules."""
    monotone: Mapping[int, int] = field(default_factory=dict)
    """By the position of the input."""
    seed: int = 0


def leaf_unit(task: Task) -> float:
    """Leaves are whole multiples of this, so that their sum is exact on every engine, and short to write."""
    return 1e-3 if task.loss.n_outputs > 1 else 1e-5


def feature_records(coded: list[Coded], monotone: Mapping[int, int]) -> Records:
    def direction(each: Coded) -> int:
        return monotone.get(each.term.columns[0], 0)

    return np.array([(each.n_bins, each.term.kind == "category", direction(each)) for each in coded], FEATURE)


class Booster:
    """Gradient boosting (Friedman, 2001), with a Newton step in each leaf."""

    def __init__(
        self, task: Task, coded: list[Coded], settings: Settings, rows: GradientRows, n_rows: int, memory: int
    ) -> None:
        self.task, self.coded, self.settings, self.rows, self.n_rows = task, coded, settings, rows, n_rows
        self.trees: list[GrownTree] = []
        counted, n_channels = settings.rules.min_samples_leaf > 1, min(task.loss.n_outputs, _MOST_CHANNELS)
        self._n_usable = max(round(settings.feature_share * len(coded)), min(len(coded), 4))
        self._sampler = Sampler(task, rows.n_rows, n_channels, counted, settings.seed)
        features = feature_records(coded, settings.monotone)
        self._grower = Grower(rows, features, settings.rules, self._n_usable, n_channels + counted, memory)

    def add_tree(self) -> GrownTree:
        draw = self._sampler.by_gradient(self._grower.sample, self._share())
        settings, boldness = self.settings, 2 ** min(len(self.trees) / _DOUBLING_ROUNDS, 10)
        rate = min(settings.learning_rate * boldness, settings.last_rate or settings.learning_rate)
        n_leaves = min(
            round((settings.first_leaves or settings.rules.max_leaves) * boldness), settings.rules.max_leaves
        )
        tree = self._grower.grow(
            draw, np.sort(self._sampler.shuffled(len(self.coded))[: self._n_usable]), n_leaves
        )
        steps, unit = tree.coded.values, leaf_unit(self.task)
        if self.task.link != "identity":
            steps = steps.clip(-_MOST_STEP, _MOST_STEP)
        tree = tree.with_values(np.rint(steps * (rate / unit)) * unit)
        self.rows.add(tree.coded)
        self.trees.append(tree)
        return tree

    def _share(self) -> float:
        """The first trees find large effects, which few rows show. The later ones need more."""
        first = min(self.rows.n_rows / 5, 75 * self.rows.n_rows**0.5)
        size = max(first * min(1 + len(self.trees) / 150, 4), _LEAST_SAMPLE)
        return self.settings.subsample or min(self.settings.largest_share, size / self.rows.n_rows)
