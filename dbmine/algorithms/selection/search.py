"""From `auto` and `tune` to the winner, trained on all rows, with its leaderboard."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from dbmine.algorithms.selection import candidates
from dbmine.algorithms.selection.candidates import BASELINE, Candidate
from dbmine.algorithms.selection.race import Race
from dbmine.algorithms.workflow.trials import Trials, shared_dataset
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import k_folds
from dbmine.declare import Supervised
from dbmine.engines.tables import Table
from dbmine.errors import Error
from dbmine.models.fitted import Fitted
from dbmine.models.leaderboard import Entry, Leaderboard

_FOLDS = 5
_ROWS_TO_JUDGE = 2_000
"""Held-out rows that are enough to rank candidates. A larger table needs fewer folds to gather them."""
_FOR_NUMBERS = ("rmse", "mae", "r2")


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
    named = [Candidate(x, readable=x in ("linear", "one_r")) for x in dict.fromkeys(algorithms or ())]
    for candidate in named:
        _check(call, source, candidate, common)
    training = shared_dataset(call, source, common)
    with _racing(call, training, metric, common) as (race, first):
        for candidate in named or candidates.suited(call, training, effort):
            _enter(call, race, candidate, first, required=bool(named))
        leaders = race.ranked(candidate for candidate in race.losses if candidate is not BASELINE)
        for leader in leaders[: effort - 1]:
            for candidate in candidates.variations(leader, every=effort > 2):
                _enter(
                    call,
                    race,
                    replace(candidate, readable=leader.algorithm == "linear"),
                    first,
                    required=False,
                )
        return _winner(call, source, training, race, first, may_give_up=True)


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
    with _racing(call, training, metric, fixed) as (race, first):
        for candidate in tried:
            race.run(candidate, first)
        return _winner(call, source, training, race, first, may_give_up=False)


def _check(call: Call, source: Table, candidate: Candidate, fixed: Mapping[str, Any]) -> None:
    """Refuse a bad name or value before any work."""
    if candidate.algorithm == "auto":
        raise Error("auto is no algorithm to try. Name a trainer, such as gradient_boosting.")
    call.options_for(candidate.algorithm, source, {**fixed, **candidate.options})


@contextmanager
def _racing(
    call: Call, training: Dataset, metric: str, fixed: Mapping[str, Any]
) -> Iterator[tuple[Race, int]]:
    """A race that the baseline has entered, and the number of folds that every candidate is to run."""
    assert training.target
    if metric == "auto":
        metric = "log_loss" if training.classifies else "rmse"
    if (metric in _FOR_NUMBERS) == training.classifies:
        kind = "has classes" if training.classifies else "is taken as a number"
        raise Error(f"{metric} does not measure {training.target.name}, which {kind}. Change metric or task.")
    if training.count < _FOLDS:
        raise Error(f"there are {training.count} usable rows, too few to compare models on.")
    trials = Trials(call, training, k_folds(training, _FOLDS))
    large = training.count / _FOLDS >= _ROWS_TO_JUDGE
    # Forward in time, the last folds are the most like what the model will meet.
    folds = trials.folds[::-1][: 2 if large else _FOLDS]
    first = 1 if len(folds) < _FOLDS else 2
    shared = {option: value for option, value in fixed.items() if option in Supervised.__annotations__}
    with call.progress("models") as tick:
        race = Race(trials, folds, metric, fixed, shared, tick)
        race.run(BASELINE, first)
        yield race, first


def _enter(call: Call, race: Race, candidate: Candidate, folds: int, required: bool) -> None:
    """An algorithm that dbmine itself proposed may refuse the table, as one does past its limits."""
    try:
        race.run(candidate, folds)
    except Error as fault:
        if required or fault.__cause__:  # the engine's own faults are no refusal
            raise
        race.losses.pop(candidate, None)
        call.note(f"Left out {fault}")


def _winner(
    call: Call, source: Table, training: Dataset, race: Race, first: int, may_give_up: bool
) -> Fitted:
    finalists = race.finalists(first)
    chosen, losses = BASELINE, dict(enumerate(race.losses[BASELINE]))
    if finalists:
        nested = race.nested_losses(finalists, first)
        skilled = race.beats_baseline(nested, training.count / _FOLDS)
        if not skilled:
            call.note(f"No model clearly beat the baseline, which ignores the features, by {race.metric}.")
        if skilled or not may_give_up:
            chosen, losses = race.ranked(finalists)[0], nested
    options = {**(race.shared if chosen is BASELINE else race.fixed), **chosen.options}
    model: Fitted = call.train(chosen.algorithm, training.as_source(source.label), options)
    for note in model.about.notes:
        call.note(note)
    order = [
        candidate
        for folds in range(len(race.folds), 0, -1)
        for candidate in race.ranked(c for c, found in race.losses.items() if len(found) == folds)
    ]
    order.sort(key=lambda candidate: candidate is not chosen)
    entries = tuple(
        Entry(
            "baseline" if candidate is BASELINE else candidate.algorithm,
            {} if candidate is BASELINE else dict(candidate.options),
            *race.summary(race.losses[candidate]),
            readable=candidate.readable,
        )
        for candidate in order
    )
    board = Leaderboard(race.metric, race.summary(losses.values())[0], entries)
    return replace(model, about=replace(model.about, leaderboard=board))
