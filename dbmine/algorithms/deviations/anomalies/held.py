"""The passes over a snapshot's numbers, a block of columns at a time, as `sql/deviations/` has them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.algorithms.deviations.anomalies.spreads import STATISTICS, from_distances, sample_reach
from dbmine.algorithms.deviations.rounding import ROUNDING
from dbmine.algorithms.series.grids import Floats, Ints
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.noise import ONLY_ROUNDING
from dbmine.columns.sampling import held_drawn
from dbmine.columns.snapshot import Snapshot
from dbmine.engines.fragments import name, sql


class Farthest(NamedTuple):
    """Each row's highest score, or NaN. If that passes the threshold, also the number that gave it."""

    score: Floats
    position: Ints
    """-1 in the other rows."""
    x: Floats
    centre: Floats


def farthest(training: Dataset, numbers: list[Feature], method: str, threshold: float) -> Farthest | None:
    """In the order of the rows. None unless the numbers are held as they were written."""
    flattened = any(role.reason == ONLY_ROUNDING for role in training.roles)
    if flattened or (snapshot := training.held(numbers)) is None:
        return None
    rows: Ints | slice = slice(None)
    if reach := sample_reach(training.count, method):
        if (draws := held_drawn(training)) is None:
            return None
        rows = np.flatnonzero(draws < reach / training.count)
    usual = _usual(training, (block[:, rows] for _, block in snapshot.blocks(numbers)), method)
    return _farthest(training, snapshot, numbers, usual, threshold)


def _usual(training: Dataset, blocks: Iterator[Floats], method: str) -> Floats:
    """The centre, spread and skew of each number, shape (3, n_numbers)."""
    engine = training.engine
    if method == "zscore":
        return np.hstack([*engine.resources.map(_moments, blocks)])
    parts = [*engine.resources.map(_distances, blocks)]
    found = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    found |= {"at_column": np.arange(len(found["n"])), "g": np.zeros_like(found["n"])}
    table = engine.upload(pa.table({key: pa.array(x, from_pandas=True) for key, x in found.items()}))
    figures, spreads = [*map(name, STATISTICS)], from_distances(engine, table, method)
    query = sql(
        "SELECT {figures} FROM ({spreads}) AS measured ORDER BY at_column", figures=figures, spreads=spreads
    )
    return np.array(engine.fetch(query), np.float64).T


def _in_order(block: Floats) -> tuple[Floats, Ints]:
    """Each column's finite values, sorted and followed by NaN, and how many they are."""
    ordered = np.sort(block, axis=1)
    if np.abs(ordered[:, [0, -1]]).max() < 1e150:
        return ordered, np.full(len(block), block.shape[1])
    finite = np.abs(ordered) < 1e150
    return np.sort(np.where(finite, ordered, np.nan), axis=1), finite.sum(axis=1)


def _moments(block: Floats) -> Floats:
    ordered, n = _in_order(block)
    mean = np.nansum(ordered, axis=1) / np.where(n, n, np.nan)
    mean = np.clip(mean, ordered[:, 0], _at(ordered, n - 1))
    squares = np.nansum((ordered - mean[:, None]) ** 2, axis=1)
    return np.array([mean, np.sqrt(squares / np.maximum(n - 1, 1)), np.zeros(len(n))])


def _distances(block: Floats) -> dict[str, Floats | Ints]:
    ordered, n = _in_order(block)
    q10, q25, middle, q75, q90 = _quantiles(ordered, n, [0.1, 0.25, 0.5, 0.75, 0.9])
    ordered -= middle[:, None]
    np.abs(ordered, out=ordered).sort(axis=1)
    still = np.array(
        [x.searchsorted(ROUNDING * abs(c), "right") for x, c in zip(ordered, middle, strict=True)]
    )
    for distances, count in zip(ordered, still := np.minimum(still, n), strict=True):
        distances[:count] = 0.0
    moved = n - still
    return {
        "n": n,
        "centre": middle,
        "to25": middle - q25,
        "to75": q75 - middle,
        "to10": middle - q10,
        "to90": q90 - middle,
        "mad": _quantiles(ordered, n, [0.5])[0],
        "moved": moved,
        "usual_move": np.where(moved, _at(ordered, still + (moved - 1) // 2), np.nan),
        "step": np.where(moved, _at(ordered, still), np.nan),
    }


def _quantiles(ordered: Floats, n: Ints, shares: list[float]) -> Floats:
    """Shape (n_shares, n_columns)."""
    places = np.outer(shares, n - 1)
    low, high = (_at(ordered, rounded(places).astype(np.int64)) for rounded in (np.floor, np.ceil))
    return np.where(low == high, low, low * (1 - places % 1) + high * (places % 1))


def _at(ordered: Floats, places: Ints) -> Floats:
    return np.asarray(ordered[np.arange(len(ordered)), np.minimum(places, ordered.shape[1] - 1)])


def _farthest(
    training: Dataset, snapshot: Snapshot, numbers: list[Feature], usual: Floats, threshold: float
) -> Farthest:
    def highest(work: tuple[slice, Floats]) -> tuple[Floats, Ints, Ints, Floats]:
        part, block = work
        scores = _scores(block, *usual[:, part, None])
        top = np.fmax.reduce(scores)
        rows = np.flatnonzero(top > threshold)
        first = (scores[:, rows] == top[rows]).argmax(axis=0)
        return top, rows, part.start + first, block[first, rows]

    score, position, x = (
        np.full(training.count, np.nan),
        np.full(training.count, -1),
        np.zeros(training.count),
    )
    for top, rows, positions, values in training.engine.resources.map(highest, snapshot.blocks(numbers)):
        higher = ~(top[rows] <= score[rows])
        position[rows[higher]], x[rows[higher]] = positions[higher], values[higher]
        np.fmax(score, top, out=score)
    return Farthest(score, position, x, usual[0, position])


def _scores(block: Floats, centre: Floats, spread: Floats, skew: Floats) -> Floats:
    with np.errstate(all="ignore"):
        away = block - centre
        scores = np.abs(away)
        still = scores <= ROUNDING * np.abs(centre)
        scores /= spread
        for line, own, width, stretch in zip(scores, away, spread, skew, strict=True):
            if stretch.item():
                along = np.flatnonzero(own > 0 if stretch.item() > 0 else own < 0)
                line[along] = np.log(1 + own.take(along) * stretch / width) / np.abs(stretch)
    np.copyto(scores, 0.0, where=still)
    return scores
