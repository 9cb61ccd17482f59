"""Fit a boosted model: find the number of rounds on held-out rows, and grow that many on all the rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dbmine.algorithms.ensembles.booster import ROUNDS_PER_WINDOW, Booster, Settings, leaf_unit
from dbmine.algorithms.ensembles.encoding import Coded, Encoder, for_new_rows
from dbmine.algorithms.ensembles.grower import TreeRules
from dbmine.algorithms.ensembles.model import GradientBoosting, History
from dbmine.algorithms.ensembles.objectives import OFFSET, Task, check_loss, task_for, with_implied_task
from dbmine.algorithms.ensembles.pairs import useful_pairs
from dbmine.algorithms.ensembles.placement import Placement
from dbmine.algorithms.ensembles.statistics import category_statistics
from dbmine.algorithms.ensembles.stopping import PATIENCE, EarlyStopping
from dbmine.algorithms.ensembles.storing import stored_trees
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.algorithms.ensembles.validation import Holdout, Validation, held_out
from dbmine.backends.gradients import GradientRows
from dbmine.backends.memory.gradients import HeldRows
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.preparation import prepare
from dbmine.columns.types import NUMBERS, Column, family
from dbmine.engines.fragments import Sql, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, nearest
from dbmine.models.fitted import About

MOST_ROUNDS = 1_000
_ROUNDS_AT_ONCE = 10
_WITHOUT_VALIDATION = 100
_SHARDED_ROWS = 200_000
"""Up to this many rows each fit has a thread. Beyond it, the fits take turns and share their rows out."""
_WATCHED_ROWS = 10_000

_FEWEST_LEAVES, _USUAL_LEAVES, _MOST_LEAVES = 6, 31, 48
_FIRST_RATE, _LAST_RATE, _LAST_RATE_OF_CLASSES = 0.03, 0.1, 0.2
_ROW_SHARE, _FEATURE_SHARE = 0.7, 0.6
_MIN_HESSIAN, _CATEGORY_SMOOTHING = 0.5, 10.0


@dataclass(frozen=True)
class Options:
    """As the user gave them. None leaves the choice to us."""

    trees: int | None
    learning_rate: float | None
    max_leaves: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2: float
    loss: str
    quantile: float | None
    offset: str | None
    monotone: Mapping[str, int] | None
    validation: float | Table | None
    subsample: float | None
    max_features: float | None
    pairs: int


@dataclass
class _Fit:
    """A booster, and after each round the loss of any rows that it leaves out, and of its own if few."""

    booster: Booster
    held: GradientRows | None = None
    losses: list[float] = field(default_factory=list)
    own_losses: list[float] | None = None

    def run(self, rounds: int) -> None:
        for _ in range(rounds):
            tree = self.booster.add_tree()
            if self.own_losses is not None:
                self.own_losses.append(self.booster.rows.mean_loss())
            if self.held:
                self.held.add(tree.coded)
                self.losses.append(self.held.mean_loss())


def fit(call: Call, source: Table, options: Options, common: Mapping[str, Any]) -> GradientBoosting:
    offsets = _offset_column(source, options.offset)
    asked = with_implied_task(source, {**common, "loss": options.loss, "quantile": options.quantile})
    training = prepare(call, source, asked, {OFFSET: offsets[0].name} if offsets else None)
    assert training.target is not None
    loss = check_loss(training.target, options.loss, options.quantile, bool(offsets))
    monotone = _directions(training, options.monotone or {})
    validates = options.trees is None or options.validation is not None

    def encoded() -> tuple[Encoder, Validation]:
        if validates:
            return held_out(call, training, options.validation, common, offsets)
        return Encoder(training), Validation()

    encoder, validation = call.once("codes", (training.identity, validates, options.validation), encoded)
    if not validation.holdouts and options.trees is None:
        call.note(f"There are too few rows to hold some out, so {_WITHOUT_VALIDATION} trees were grown.")
        options = replace(options, trees=_WITHOUT_VALIDATION)
    task = task_for(encoder, loss, options.quantile)
    fits = _fits(
        call, encoder, task, validation.holdouts, options, _settings(training, task, options, monotone)
    )
    stopping = _boost(call, fits, validation.holdouts, options.trees)

    final = fits[-1].booster
    terms, trees = stored_trees(final.trees, final.coded, leaf_unit(task))
    scale = task.scale * stopping.scale
    base = tuple((task.centre + scale * task.base).tolist())
    ensemble = TreeSum(
        terms, trees, base, scale * leaf_unit(task), task.link, len(encoder.inputs) if offsets else None
    )
    own = (fits[-1].own_losses or _training_losses(encoder, final))[: len(final.trees)]
    curves = (tuple(map(task.reported, losses)) for losses in (own, stopping.losses))
    history = History(task.metric, next(curves), next(curves), stopping.best or None, validation.description)
    about = About.of(call, training)
    return GradientBoosting(replace(about, inputs=(*about.inputs, *offsets)), ensemble, loss, history)


def _settings(training: Dataset, task: Task, options: Options, monotone: Mapping[int, int]) -> Settings:
    """With a number of trees, a plain booster. Else one that starts gently, and grows bolder."""
    searches, n_rows = options.trees is None, training.count
    first_leaves = most_leaves = options.max_leaves or (
        2 ** min(options.max_depth, 10) if options.max_depth else _USUAL_LEAVES
    )
    if searches and not (options.max_leaves or options.max_depth):
        first_leaves = min(max(round(math.sqrt(n_rows) / 10), _FEWEST_LEAVES), _USUAL_LEAVES)
        most_leaves = min(
            max(n_rows // 200, first_leaves), _MOST_LEAVES if task.loss.n_outputs == 1 else _USUAL_LEAVES
        )
    first_rate = min(_FIRST_RATE * max(n_rows / 10_000, 1) ** 0.25, _LAST_RATE)
    first_rate *= 1 if task.loss.n_outputs == 1 else _LAST_RATE_OF_CLASSES / _LAST_RATE
    rate = options.learning_rate or (options.trees and min(_LAST_RATE, 30 / options.trees))
    rules = TreeRules(
        most_leaves,
        options.max_depth,
        options.min_samples_leaf,
        options.l2,
        _MIN_HESSIAN,
        _CATEGORY_SMOOTHING,
    )
    return Settings(
        rules,
        learning_rate=rate or first_rate,
        last_rate=rate or (_LAST_RATE if task.loss.n_outputs == 1 else _LAST_RATE_OF_CLASSES),
        first_leaves=first_leaves,
        subsample=options.subsample,
        largest_share=_ROW_SHARE if searches else 1.0,
        feature_share=options.max_features or (_FEATURE_SHARE if searches else 1.0),
        monotone=monotone,
        seed=training.seed,
    )


def _fits(
    call: Call,
    encoder: Encoder,
    task: Task,
    holdouts: Sequence[Holdout],
    options: Options,
    settings: Settings,
) -> list[_Fit]:
    """One for each holdout. The last gives the model: on all the rows, unless few are held out."""
    training = encoder.training
    refits = (
        not holdouts
        or holdouts[0].n_training < 0.95 * training.count
        or (training.time and not holdouts[0].source)
    )
    parts = [(_where(encoder.rows, holdout.training), holdout.n_training) for holdout in holdouts]
    parts += [(encoder.rows, training.count)] if refits else []
    n_pairs = options.pairs if options.trees is None else 0

    def terms() -> list[list[Coded]]:
        columns = encoder.columns(plain=settings.monotone)
        coded = [[*columns, *category_statistics(encoder, task, rows)] for rows, _ in parts]
        pairs = (
            useful_pairs(encoder, task, coded[0], holdouts[0], n_pairs, settings.monotone) if n_pairs else []
        )
        return [[*own, *pairs] for own in coded]

    coded = call.once("terms", (encoder, task.loss_name, options.quantile, settings.monotone, n_pairs), terms)
    placement = Placement(call, task, len(parts))
    fits = [
        _Fit(Booster(task, own, settings, placement.rows(rows, n_rows, own), n_rows, placement.memory))
        for own, (rows, n_rows) in zip(coded, parts, strict=True)
    ]
    for each, holdout in zip(fits, holdouts, strict=False):
        rows = holdout.source or _where(encoder.rows, holdout.testing)
        each.held = placement.rows(rows, holdout.n_testing, for_new_rows(each.booster.coded))
    if fits[-1].booster.rows.concurrent and training.count <= _WATCHED_ROWS:
        fits[-1].own_losses = []
    return fits


def _boost(
    call: Call, fits: Sequence[_Fit], holdouts: Sequence[Holdout], n_trees: int | None
) -> EarlyStopping:
    """Grow all the fits side by side, and leave the last with the trees that the model is to have."""
    final, searches = fits[-1].booster, fits[: len(holdouts)]
    task, sizes = final.task, [holdout.n_testing for holdout in holdouts]
    held = [(each.held, each.losses, size) for each, size in zip(searches, sizes, strict=True) if each.held]
    stopping = EarlyStopping(held, calibrates=task.target.classifies and not task.offset and not n_trees)
    with call.progress("trees", n_trees) as step:

        def grow(some: Sequence[_Fit], until: int) -> None:
            done = len(final.trees)
            for each in some if done and not done % ROUNDS_PER_WINDOW else ():
                each.booster.rows.rotate()
            rounds = min(_ROUNDS_AT_ONCE, until - done)
            side_by_side = final.rows.concurrent and final.n_rows <= _SHARDED_ROWS
            list((call.engine.resources.map if side_by_side else map)(lambda fit: fit.run(rounds), some))
            stopping.update()
            step(rounds, f"held-out {task.metric} {task.reported(stopping.least):.5g}" if held else "")

        while len(final.trees) < (n_trees or min(stopping.best + PATIENCE, MOST_ROUNDS)):
            grow(fits, n_trees or MOST_ROUNDS)
        if n_trees:
            stopping.best = len(stopping.losses)
            return stopping
        # More rows bear more trees.
        wanted = min(round(stopping.best * (final.n_rows / holdouts[0].n_training) ** 0.6), MOST_ROUNDS)
        while len(final.trees) < wanted:
            grow(fits[-1:], wanted)
    if stopping.best > MOST_ROUNDS - PATIENCE:
        call.note(
            f"The held-out loss was still falling at {MOST_ROUNDS:,} trees, the most that are grown unasked. "
            "For a larger model that may be better, raise max_leaves or learning_rate."
        )
    del final.trees[wanted:]
    return stopping


def _training_losses(encoder: Encoder, booster: Booster) -> list[float]:
    """After each round, on a sample of the rows."""
    rows, losses, count = booster.rows, [], encoder.training.count
    if (
        isinstance(rows, HeldRows)
        and rows.n_windows == 1
        and booster.n_rows == count
        and not booster.task.offset
    ):
        rows = rows.lowest_bags(encoder.draw_limit(_WATCHED_ROWS))
    else:
        rows = encoder.held_sample(booster.task.examples, booster.coded, _WATCHED_ROWS)
    for tree in booster.trees:
        rows.add(tree.coded)
        losses.append(rows.mean_loss())
    return losses


def _where(rows: Sql, condition: Sql) -> Sql:
    return sql("(SELECT * FROM {rows} AS whole WHERE {condition})", rows=rows, condition=condition)


def _offset_column(source: Table, offset: str | None) -> list[Column]:
    if offset is None:
        return []
    column = source.find(offset)
    if family(source.schema[column]) not in NUMBERS:
        raise Error(f'the offset "{column}" is {source.schema[column]}, and must be a number.')
    return [Column(column, source.schema[column], False)]


def _directions(training: Dataset, monotone: Mapping[str, int]) -> dict[int, int]:
    """By the position of the feature."""
    assert training.target is not None
    positions = {feature.name.lower(): at for at, feature in enumerate(training.features)}
    for column, direction in monotone.items():
        if column.lower() not in positions:
            names = [feature.name for feature in training.features]
            raise Error(f'monotone names "{column}", which is not a feature. {nearest(column, names)}')
        if training.features[positions[column.lower()]].categorical:
            raise Error(f'monotone names "{column}", a category, which has no order. Convert it in a query.')
        if direction not in (-1, 0, 1):
            raise Error(f'monotone gives "{column}" {direction}. Give 1 for rising, or -1 for falling.')
    if monotone and len(training.target.classes) > 2:
        raise Error(
            f"monotone needs a number or two classes, but {training.target.name} has more classes. "
            'Leave it out, or if the target is an amount, set task to "regress".'
        )
    return {positions[column.lower()]: direction for column, direction in monotone.items() if direction}
