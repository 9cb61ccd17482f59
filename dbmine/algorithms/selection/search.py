"""From `auto` and `tune` to the winner, trained on all rows, with its leaderboard."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from dbmine.algorithms.selection import candidates
from dbmine.algorithms.selection.candidates import BASELINE, Candidate
from dbmine.algorithms.selection.fitting import FoldModels
from dbmine.algorithms.selection.race import PINBALL, Race
from dbmine.algorithms.workflow.trials import Trials, shared_dataset
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import k_folds
from dbmine.columns.sampling import sample
from dbmine.engines.fragments import sql
from dbmine.engines.tables import Table
from dbmine.errors import Error
from dbmine.models.fitted import Fitted
from dbmine.models.leaderboard import Entry, Leaderboard

_FOLDS = 5
_ROWS_TO_JUDGE = 3_000
"""Held-out rows that are enough to rank candidates. A larger table needs fewer folds to gather them."""
_USUAL_SHARE = 0.1
_MOST_ROWS = 200_000
_FOR_NUMBERS = ("rmse", "mae", "r2", PINBALL)


def choose_algorithm(
    call: Call,
    source: Table,
    metric: str,
    effort: int,
    algorithms: Sequence[str] | None,
    common: Mapping[str, Any],
) -> Fitted:
    if algorithms is not None and not algorithms:
        raise Error("algorithms is empty. Name at least one, or leave the option out.")
    named = [Candidate(x, readable=candidates.is_readable(x, {})) for x in dict.fromkeys(algorithms or ())]
    for candidate in named:
        _check(call, source, candidate, common)
    training = shared_dataset(call, source, common)
    with _racing(call, _sampled(call, training, effort), metric, common) as race:
        entered = {}

        def enter(candidate: Candidate, required: bool) -> None:
            if _enter(call, race, candidate, required):
                model = race.models.of(candidate, race.folds[race.first - 1][0])
                entered[candidate] = candidates.variations(candidate, model, every=effort > 2)

        for candidate in named or candidates.suited(call, training, race.metric, effort):
            enter(candidate, required=bool(named))
        for leader in race.ranked(entered)[:2] if common.get("features") is None else ():
            for candidate in candidates.without_time(leader, training):
                enter(candidate, required=False)
        for leader in race.ranked(entered)[: effort - 1]:
            for candidate in entered[leader]:
                _enter(call, race, candidate, required=False)
        _try_blend(race, effort)
        return _winner(call, source, training, race, may_give_up=True)


def choose_options(
    call: Call,
    source: Table,
    metric: str,
    algorithm: str,
    grid: Mapping[str, list[Any]] | None,
    fixed: Mapping[str, Any],
) -> Fitted:
    if both := [option for option in grid or () if fixed.get(option) is not None]:
        raise Error(f"{both[0]} is in grid, so it cannot be given a value too.")
    tried = candidates.combinations(
        algorithm, candidates.usual_grid(algorithm, fixed) if grid is None else grid
    )
    for candidate in tried:
        _check(call, source, candidate, fixed)
    training = shared_dataset(call, source, call.options_for(algorithm, source, fixed))
    with _racing(call, training, metric, fixed) as race:
        for candidate in tried:
            race.run(candidate, race.first)
        return _winner(call, source, training, race, may_give_up=False)


def _check(call: Call, source: Table, candidate: Candidate, fixed: Mapping[str, Any]) -> None:
    """Refuse a bad name or value before any work."""
    if candidate.algorithm == "auto":
        raise Error("auto is no algorithm to try. Name a trainer, such as gradient_boosting.")
    call.options_for(candidate.algorithm, source, {**fixed, **candidate.options})


@contextmanager
def _racing(call: Call, training: Dataset, metric: str, fixed: Mapping[str, Any]) -> Iterator[Race]:
    """A race that the baseline has entered."""
    assert training.target
    if metric == "auto":
        metric = "log_loss" if training.classifies else PINBALL if fixed.get("quantile") else "rmse"
    if (metric in _FOR_NUMBERS) == training.classifies:
        kind = "has classes" if training.classifies else "is taken as a number"
        raise Error(f"{metric} does not measure {training.target.name}, which {kind}. Change metric or task.")
    if training.count < _FOLDS:
        raise Error(f"there are {training.count} usable rows, too few to compare models on.")
    trials = Trials(call, training, k_folds(training, _FOLDS))
    # Forward in time, the last folds are the most like what the model will meet.
    every = trials.folds[::-1]
    needed = _rows_to_judge(training)
    folds = next((every[:n] for n in (1, 2) if sum(trials.sizes[at] for at in every[:n]) >= needed), every)
    if len(folds) > 1:
        tests = [(fold, trials.held_out(fold)) for fold in folds]
    else:  # each half scores the model that the other would choose
        tests = [(folds[0], half) for half in trials.halves(folds[0])]
    # Where two folds say too little, chance would decide which algorithms are dropped.
    hasty = sum(trials.sizes[at] for at in every[:2]) < needed / 3 and call.function == "auto"
    first = len(tests) if hasty else min(len(tests), 2)
    with call.progress("models") as tick, closing(FoldModels(call, trials, fixed, first)) as models:
        race = Race(
            models,
            tests,
            sum(trials.sizes[at] for at in folds),
            first,
            metric,
            tick,
            fixed.get("quantile") or 0.5,
        )
        race.run(BASELINE, race.first)
        yield race


def _rows_to_judge(training: Dataset) -> float:
    """More where one class has nearly all the rows, since it is the others that tell models apart."""
    if not training.classifies:
        return _ROWS_TO_JUDGE
    sizes = training.engine.fetch(sql("SELECT count(*) FROM {x} AS source GROUP BY y", x=training.rows))
    rare = max(training.count - max(sizes)[0], 1) / training.count
    return float(_ROWS_TO_JUDGE * max(_USUAL_SHARE / rare, 1))


def _sampled(call: Call, training: Dataset, effort: int) -> Dataset:
    """The rows to compare algorithms on."""
    most = _MOST_ROWS * (5 if effort > 2 else 1)
    if training.count <= 1.25 * most:
        return training
    drawn = sample(training, most)
    some = training.subset(sql("TRUE"), call.engine.materialise(sql("SELECT * FROM {x} AS drawn", x=drawn)))
    call.note(f"The models were compared on a sample of {some.count:,} rows. The winner learnt from all.")
    return some


def _enter(call: Call, race: Race, candidate: Candidate, required: bool) -> bool:
    """An algorithm that dbmine itself proposed may refuse the table, as one does past its limits."""
    try:
        race.run(candidate, race.first)
    except Error as fault:
        if required or fault.__cause__:  # the engine's own faults are no refusal
            raise
        race.losses.pop(candidate, None)
        call.note(f"Left out {fault}")
    return candidate in race.losses


def _try_blend(race: Race, most: int) -> None:
    """Of the best boosted models, which err in different places."""
    boosted = race.ranked(c for c in race.losses if c.algorithm == candidates.BOOSTING)
    members = [each for each in boosted if each.excluded == boosted[0].excluded][:most]
    if len(members) > 1:
        race.run(blend := Candidate.blend(members), race.first)
        if not race.is_worth_its_size(blend):
            del race.losses[blend]


def _winner(call: Call, source: Table, training: Dataset, race: Race, may_give_up: bool) -> Fitted:
    finalists = race.finalists()
    chosen, losses = BASELINE, dict(enumerate(race.losses[BASELINE]))
    if finalists:
        nested = race.nested_losses(finalists)
        skilled = race.beats_baseline(nested)
        if not skilled:
            call.note(f"No model clearly beat the baseline, which ignores the features, by {race.metric}.")
        if skilled or not may_give_up:
            chosen, losses = race.ranked(finalists)[0], nested
    model = race.models.on_all_rows(chosen, training, source.label)
    for note in model.about.notes:
        call.note(note)
    pace = race.ranked(finalists or [BASELINE])[0]
    order = sorted(race.losses, key=lambda c: (c is not chosen, race.comparable(c, pace)))
    entries = tuple(
        Entry(
            "baseline" if candidate is BASELINE else candidate.algorithm,
            {} if candidate is BASELINE else dict(candidate.options),
            *race.standing(candidate, pace),
            readable=candidate.readable,
        )
        for candidate in order
    )
    board = Leaderboard(race.metric, race.summary(losses.values())[0], entries)
    return replace(model, about=replace(model.about, leaderboard=board))
