"""Training a k-NN model is copying its reference rows, in an order that does not depend on the source's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.algorithms.learners.nearest.distances import Metric
from dbmine.algorithms.learners.nearest.model import Neighbours, Vote
from dbmine.algorithms.learners.scaling import encoded, exact_encoding
from dbmine.arrays import content_keys
from dbmine.call import Call
from dbmine.columns.counting.codes import Ints, code_name
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import Folds
from dbmine.columns.repeats import repeated
from dbmine.engines.fragments import Sql, name, sql
from dbmine.errors import Error, plural
from dbmine.models.calibration import Scores
from dbmine.models.fitted import About

MAX_CELLS = 50_000_000
_HASHED_CELLS = 100_000


def fit(call: Call, training: Dataset, k: int, metric: Metric, vote: Vote, standardized: bool) -> Neighbours:
    if not training.features:
        raise Error("there is no feature to measure a distance by. Name some in features.")
    about, whole = About.of(call, training), training
    if training.frequencies:
        training = repeated(training, most=k)
        if whole.size >= 2 * whole.count:
            call.note(
                "Whole-number weights count as repeated rows, so one row may be several of the neighbours. "
                "To weigh only the votes, divide the weights by their mean."
            )
    if (cells := training.count * len(training.features)) > MAX_CELLS:
        raise Error(
            f"a k-NN model holds its rows, and these have {cells:,} cells, where the limit is {MAX_CELLS:,}. "
            "Train it on a sample, or on fewer features."
        )
    if k > training.count:
        call.note(f"k is lowered from {k} to the {plural(training.count, 'row')} that there are.")
    encoding, k = exact_encoding(call, whole, None).rounded(), min(k, training.count)
    reference = _reference(_copied(training, encoding, training.rows), training, k)
    model = Neighbours(about, encoding, k, metric, vote, standardized, training.weighted, reference)
    if not model.fits_macros:
        call.note("It holds too many rows for plain macros. Score it with predict or dm_predict.")
    return model


def held_out_scores(model: Neighbours, sample: Dataset, folds: Folds) -> Iterator[Scores]:
    """The vote on each fold's rows of those in the other folds. All are encoded as the model's own are."""
    assert sample.target
    cells = _copied(sample, model.encoding, folds.rows, "fold")
    for pair in folds.pairs:
        train, test = (cells[np.isin(cells[:, -1], side), :-1] for side in (pair.train, pair.test))
        if len(train) and len(test):
            k, test = min(model.k, len(train)), _shuffled(test, sample.seed)
            fold = replace(model, k=k, weighted=sample.weighted, reference=_reference(train, sample, k))
            shares = fold.shares(test, len(sample.target.classes), sample.engine.resources)
            ones = np.ones(len(test))
            weights = test[:, 1].astype(np.float64) if sample.weighted else ones
            yield Scores(np.asarray(shares, np.float64), test[:, 0].astype(np.intp), weights, ones)


def _copied(training: Dataset, encoding: Encoding, rows: Sql, *more: str) -> Floats:
    """In the columns of `Neighbours.reference`, and then any more."""
    cells = ["y", *(["w"] if training.weighted else []), *(f"z{at}" for at in range(1, encoding.dense))]
    columns = [*map(name, cells), *map(code_name, range(len(encoding.categories))), *map(name, more)]
    coded = encoded(training, encoding, rows, more, scaled=False)
    query = sql("SELECT {columns} FROM {rows} AS encoded", columns=columns, rows=coded)
    stream = training.engine.batches(query, training.engine.resources.batch_rows(8 * len(columns)))
    return np.concatenate([batch.to_tensor().to_numpy() for batch in stream], dtype="<f8")


def _reference(rows: Floats, training: Dataset, k: int) -> bytes:
    rows = _shuffled(rows, training.seed)
    if training.weighted:
        rows[:, 1] = np.maximum(rows[:, 1] / rows[:, 1].max(), 1e-100)
    return _without_surplus(rows, 1 + training.weighted, k).tobytes()


def _shuffled(rows: Floats, seed: int) -> Floats:
    """At random, so that ties favour no class, and yet by content alone. Copies of a row are scattered."""
    keys = _keys(rows)
    order = np.argsort(keys)
    keys = keys[order]
    copy = np.arange(len(keys)) - np.searchsorted(keys, keys)
    salts = np.array([keys.view(np.int64), copy, *np.full((3, len(keys)), seed % 2**63)])
    return rows[order[np.argsort(content_keys(salts.view(np.float64)))]]


def _keys(rows: Floats) -> Ints:
    """A hash of each row. Columns are read across a few rows at a time, which stay in the cache."""
    parts = range(0, len(rows), step := max(_HASHED_CELLS // rows.shape[1], 1024))
    return np.concatenate([content_keys(np.add(rows[at : at + step].T, 0.0, order="C")) for at in parts])


def _without_surplus(rows: Floats, answers: int, k: int) -> Floats:
    """Only the first k rows at one point can ever be among the k nearest."""
    points = rows[:, answers:]
    keys = _keys(points)
    ordered = np.sort(keys)
    crowded = np.flatnonzero(np.isin(keys, ordered[k:][ordered[k:] == ordered[:-k]]))
    order = crowded[np.lexsort(points[crowded].T)]
    surplus = order[k:][(points[order[k:]] == points[order[:-k]]).all(axis=1)]
    return np.delete(rows, surplus, axis=0) if len(surplus) else rows
