"""Fit a random forest (Breiman, 2001): the mean of deep trees, each on a bootstrap sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from dbmine.algorithms.ensembles.booster import ROUNDS_PER_WINDOW, feature_records
from dbmine.algorithms.ensembles.encoding import Coded, Encoder
from dbmine.algorithms.ensembles.grower import Grower, GrownTree, TreeRules
from dbmine.algorithms.ensembles.model import RandomForest
from dbmine.algorithms.ensembles.objectives import Task, task_for
from dbmine.algorithms.ensembles.out_of_bag import PRIOR_TREES, OutOfBag
from dbmine.algorithms.ensembles.placement import Placement
from dbmine.algorithms.ensembles.sampler import Sampler
from dbmine.algorithms.ensembles.statistics import category_statistics
from dbmine.algorithms.ensembles.storing import stored_trees
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.backends.gradients import Draw, Loss, Objective
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.errors import Error
from dbmine.models.fitted import About

_MOST_LEAVES = 1024
_TREES_AT_ONCE = 5
_MOST_CHANNELS = 8
_ROWS_PER_LEAF = 100
"""A tree's sample is no larger than this for each of its leaves: more rows would hardly change it."""
_UNIT = 1e-3


@dataclass(frozen=True)
class Options:
    trees: int
    max_features: float | None
    max_depth: int | None
    min_samples_leaf: int
    max_leaves: int | None
    calibrate: bool | None


def fit(call: Call, training: Dataset, options: Options) -> RandomForest:
    encoder = call.once("codes", training.identity, lambda: Encoder(training, bagged=True))
    task = _averaging(task_for(encoder, "log" if training.classifies else "squared"))
    coded = call.once(
        "terms", encoder, lambda: [*encoder.columns(), *category_statistics(encoder, task, encoder.rows)]
    )
    max_features = _features_per_node(options.max_features, len(coded), training.classifies)
    n_leaves = max(min(options.max_leaves or _MOST_LEAVES, training.count), 2)
    rules = TreeRules(
        n_leaves, options.max_depth, options.min_samples_leaf, node_features=max_features, batched=True
    )
    judged = OutOfBag(encoder, task, coded, _grow(call, encoder, task, coded, rules, options.trees))
    if not (options.max_leaves or options.max_depth or options.min_samples_leaf > 1):
        judged.shrink()
    target = task.target
    if training.time:
        call.note(f"Out-of-bag figures do not look forward in {training.time}. Those of cross_validate do.")
    if target.classifies:
        if calibration := judged.calibration(options.calibrate):
            target = replace(target, calibration=replace(calibration, decides=True))
        priors = task.priors if target.positive is None else task.priors[[target.positive]]
        votes, unit = options.trees + PRIOR_TREES, _UNIT
        base, worth = priors * PRIOR_TREES / votes, unit / votes
    else:
        unit = _UNIT / 10
        base, worth = np.array([task.centre]), task.scale * unit / options.trees
    terms, trees = stored_trees([tree.cut_back(judged.n_splits) for tree in judged.trees], coded, unit)
    ensemble = TreeSum(terms, trees, tuple(base.tolist()), worth, task.link)
    about = replace(About.of(call, training), target=target)
    return RandomForest(about, ensemble, max_features, judged.metrics(target))


def _averaging(task: Task) -> Task:
    """At a margin of 0, a Newton step on squared error is the mean of the target, or of an indicator."""
    if not task.target.classifies:
        return task
    n_outputs = task.loss.n_outputs
    loss = Loss(Objective.ONE_HOT if task.target.positive is None else Objective.SQUARED, n_outputs)
    return replace(task, loss=loss, link="probability", base=np.zeros(n_outputs))


def _features_per_node(max_features: float | None, n_features: int, classifies: bool) -> int:
    if max_features is None:
        return math.ceil(n_features**0.5 if classifies else n_features / 2)
    if max_features > 1 and max_features % 1:
        raise Error(
            f"max_features is {max_features:g}. Give a whole number of features, or a share up to 1.0."
        )
    is_share = isinstance(max_features, float) and max_features <= 1
    return min(max(int(max_features * n_features if is_share else max_features), 1), n_features)


def _grow(
    call: Call, encoder: Encoder, task: Task, coded: list[Coded], rules: TreeRules, n_trees: int
) -> list[tuple[GrownTree, Draw]]:
    """A tree depends only on the seed and its own number, so it does not matter which thread grows it."""
    training, resources, placement = encoder.training, call.engine.resources, Placement(call, task, 1)
    rows, features = placement.rows(encoder.rows, training.count, coded), feature_records(coded, {})
    n_channels, counted = min(task.loss.n_outputs, _MOST_CHANNELS), rules.min_samples_leaf > 1
    n_threads = resources.free_threads if rows.concurrent else 1
    growers = [
        Grower(rows, features, rules, len(coded), n_channels + counted, placement.memory // n_threads)
        for _ in range(n_threads)
    ]

    def grow(grower: Grower, number: int) -> tuple[GrownTree, Draw]:
        share = min(1.0, _ROWS_PER_LEAF * max(rules.max_leaves, _MOST_LEAVES) / rows.n_rows)
        sampler = Sampler(
            task, math.ceil(share * rows.n_rows), n_channels, counted, training.seed * n_trees + number
        )
        draw = sampler.bootstrap(grower.sample, share)
        return grower.grow(draw, np.arange(len(coded)), rules.max_leaves), draw

    def grow_some(work: tuple[Grower, Sequence[int]]) -> list[tuple[int, tuple[GrownTree, Draw]]]:
        return [(number, grow(work[0], number)) for number in work[1]]

    grown: dict[int, tuple[GrownTree, Draw]] = {}
    with call.progress("trees", n_trees) as step:
        while (done := len(grown)) < n_trees:
            if done and not done % ROUNDS_PER_WINDOW:
                rows.rotate()
            stop = min(
                done + _TREES_AT_ONCE * n_threads,
                done - done % ROUNDS_PER_WINDOW + ROUNDS_PER_WINDOW,
                n_trees,
            )
            work = [(grower, range(done + at, stop, n_threads)) for at, grower in enumerate(growers)]
            grown.update(chain.from_iterable(resources.map(grow_some, work)))
            step(stop - done)
    return [grown[number] for number in range(n_trees)]
