"""Fit a clustering: search a sample for good centroids, then finish them on all the rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.algorithms.clusters.choose_k import AUTO, Silhouette, choose_k, note_choice
from dbmine.algorithms.clusters.inputs import inputs
from dbmine.algorithms.clusters.lloyd import lloyd
from dbmine.algorithms.clusters.model import Clustering
from dbmine.algorithms.clusters.refit import inherited, resumed
from dbmine.algorithms.clusters.results import clustering
from dbmine.algorithms.clusters.sampling import sampled
from dbmine.algorithms.clusters.search import StartSearch, Subsample
from dbmine.algorithms.clusters.space import Space, measure
from dbmine.algorithms.clusters.stored import Trial
from dbmine.backends import choose_backend
from dbmine.backends.clusters import Centroids, ClusterPass, ClusterSums
from dbmine.backends.memory.clusters import Points
from dbmine.call import Call
from dbmine.columns.preparation import prepare
from dbmine.engines.resources import one_blas_thread
from dbmine.engines.tables import Table
from dbmine.errors import Error, plural, quoted

_DEFAULTS = {"scale": "zscore", "dissimilarity": "matching"}
_MEMORY_ROWS = 100_000
"""Past this many rows the engine sums, unless they are held already or `execution` chooses."""
SAMPLE_ROWS, _SAMPLE_CELLS, _SEARCH_ROWS = 60_000, 2_000_000, 2_500
"""These shape the model, and so do not follow the memory budget."""
_MOST_COUNTS = 50_000_000
_FIRST_TOLERANCE, _LATER_TOLERANCE = 1e-3, 5e-5


def fit(call: Call, source: Table, options: Mapping[str, Any]) -> Clustering:
    options = settled(call, source, options)
    space = measure(*inputs(call, source, prepare(call, source, options), options), options)
    _check_counts(space, _wanted(options)[-1])
    with call.progress("passes") as tick, one_blas_thread():
        return segment(call, *sampled(call, space, sample_size(space, options)), options, tick)


def settled(call: Call, source: Table, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, checked, with their defaults or those of an earlier model. The call records them too."""
    filled = {} if isinstance(options["init"], str) else inherited(call, options["init"], source, options)
    filled |= {key: filled.get(key) or options[key] or default for key, default in _DEFAULTS.items()}
    options, call.parameters = {**options, **filled}, {**call.parameters, **filled}
    _check_options(call, options)
    _labels(options, _wanted(options)[-1])
    return {**options, "label": source.label}


def segment(
    call: Call,
    space: Space,
    sample: Points,
    options: Mapping[str, Any],
    tick: Callable[[], object],
    compiled: bool = False,
) -> Clustering:
    earlier, wanted = None if isinstance(options["init"], str) else options["init"], _wanted(options)
    _note_space(call, space)
    if len(sample) < wanted[0] and wanted is not AUTO:
        rows = plural(len(sample), "distinct row")
        raise Error(f"k is {wanted[0]}, but {options['label']} has only {rows}. Lower k.")
    rng = np.random.default_rng(options["seed"])
    few = Subsample.of(sample, max(_SEARCH_ROWS, 40 * wanted[-1]), rng)
    silhouette = Silhouette(few.points, space.training.count, rng, reused=len(wanted) > 1)
    if earlier is None:
        search = StartSearch(
            few.points,
            options["init"],
            options["n_init"],
            options["max_iter"],
            rng,
            call.engine.resources,
            compiled,
        )
        start, trials = _start(search, few, sample, silhouette, wanted, tick)
        if not space.whole:  # numbering the clusters on the sample may save a pass
            start = lloyd(sample.sums, start, sample, lambda _: 1, 3, renumber=True).centroids
    else:
        start, trials = resumed(earlier, space), []
    passes = _passes(call, space)

    def add_up(centroids: Centroids) -> ClusterSums:
        tick()
        return passes.sums(centroids)

    tolerance = _tolerance(space, sample, start.shape[0], refit=earlier is not None)
    found = lloyd(add_up, start, sample, tolerance, options["max_iter"], renumber=earlier is None)
    score = silhouette.of(few.to_own_codes(found.centroids))
    if len(wanted) > 1:
        note_choice(call, trials, start.shape[0], score)
    if not found.converged:
        call.note("The centres were still moving at the last iteration. Raise max_iter.")
    return clustering(call, space, found, trials, score, _labels(options, start.shape[0]))


def _wanted(options: Mapping[str, Any]) -> range | list[int]:
    return AUTO if options["k"] == "auto" else sorted(set(np.atleast_1d(options["k"]).tolist()))


def _start(
    search: StartSearch,
    few: Subsample,
    sample: Points,
    silhouette: Silhouette,
    wanted: range | list[int],
    tick: Callable[[], object],
) -> tuple[Centroids, list[Trial]]:
    """Search a `few` thousand rows, and try the finalists on the whole sample."""
    runs, trials = choose_k(search, silhouette, wanted, tick) if len(wanted) > 1 else (None, [])
    fresh = search.restarted(runs.centroids.shape[-1] if runs else 1 if wanted is AUTO else wanted[0])
    runs = search.swapped(fresh.joined(runs) if runs else fresh)
    if len(few.points) == len(sample):
        return few.to_full_codes(runs.centroids[0]), trials
    return replace(search, points=sample).improved(few.to_full_codes(runs.leaders(3))).centroids[0], trials


def sample_size(space: Space, options: Mapping[str, Any]) -> int:
    return max(min(SAMPLE_ROWS, _SAMPLE_CELLS // space.width), 5_000, 100 * _wanted(options)[-1])


def _passes(call: Call, space: Space) -> ClusterPass:
    """From a remote engine, no more rows are fetched than the sample holds."""
    engine, count = space.training.engine, space.training.count
    small = count <= min(_MEMORY_ROWS, engine.resources.rows_within(24 * (space.width + 2)))
    return choose_backend(call, space.fetched is not None or (engine.in_process and small)).cluster_pass(
        space
    )


def _tolerance(space: Space, sample: Points, k: int, refit: bool) -> Callable[[int], float]:
    """Iterate to a fixed point while that is cheap, and then only while it pays, on either backend."""

    def tolerance(moves: int) -> float:
        if not space.whole:  # one move gives clusters that lie apart their exact means
            cheap = not moves and space.training.count * space.width < 8e6
        else:
            cheap = moves * len(sample) * k * sample.width < 2e8
        if cheap:  # a refit stays put where the earlier fit had stopped
            return _LATER_TOLERANCE if refit and not moves else 1e-20
        return _LATER_TOLERANCE if moves else _FIRST_TOLERANCE

    return tolerance


def _labels(options: Mapping[str, Any], k: int) -> tuple[str, ...]:
    """A name for each cluster, or none. One that is not named is called by its number."""
    given, numbers = options["labels"] or {}, [str(at) for at in range(1, k + 1)]
    if unknown := [key for key in given if key not in numbers]:
        raise Error(f"labels names {quoted(unknown)}, but the clusters are numbered from 1 to {k}.")
    return tuple(given.get(number, number) for number in numbers) if given else ()


def _check_options(call: Call, options: Mapping[str, Any]) -> None:
    if options["k"] == []:
        raise Error('k is an empty list. Give a number, several, or "auto".')
    if options["gamma"] is not None and call.function != "kprototypes":
        raise Error("gamma weighs categories against numbers. Use kprototypes, or leave gamma out.")
    if options["dissimilarity"] != "matching" and call.function == "kmeans":
        raise Error("dissimilarity is for categories. Use kmodes or kprototypes, or leave it out.")


def _check_counts(space: Space, k: int) -> None:
    if k * (levels := len(space.matching.by_level)) > _MOST_COUNTS:
        widest = space.categories[space.matching.sizes.argmax()].coding.feature.name
        raise Error(
            f"{k:,} clusters of {levels:,} categories need more than {_MOST_COUNTS:,} "
            f'counts, the limit. Lower k, or exclude "{widest}".'
        )


def _note_space(call: Call, space: Space) -> None:
    if call.function == "kprototypes" and not (space.numbers and space.categories):
        kind, same = ("categorical", "kmeans") if space.numbers else ("numeric", "kmodes")
        call.note(f"There are no {kind} columns, so this is {same}.")
    if space.gaps:
        gaps = quoted(space.numbers[at].feature.name for at in space.gaps)
        call.note(f"Missing numbers are left out of distances and means: {gaps}.")
