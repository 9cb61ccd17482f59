"""Drift: compare each column's histograms in two tables."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kolmogorov

from dbmine.algorithms.deviations.comparison.histograms import Histograms, by_bin, by_category
from dbmine.algorithms.deviations.comparison.pooled import Pair, counterpart, require_rows, shared_columns
from dbmine.algorithms.series.grids import Floats
from dbmine.call import Call
from dbmine.columns.preparation import prepare
from dbmine.columns.types import Column
from dbmine.engines.tables import Table
from dbmine.errors import quoted

SIGNIFICANCE = 0.001
_PSI_BINS = 10
_COMMONEST = 30
_ENOUGH_ROWS = 200


class Drift(NamedTuple):
    column: str
    psi: float | None
    distance: float | None
    p_value: float | None
    drifted: bool
    note: str | None


def drifts(
    call: Call, reference: Table, current: Table, selection: Mapping[str, Any], threshold: float
) -> list[Drift]:
    """The drifted columns first, and the furthest of those first."""
    engine, named = call.engine, selection["features"]
    current.find_all(named)
    left_out = {counterpart(table, c) for table in (reference, current) for c in selection["exclude"] or ()}
    exclude = [
        c for c in selection["exclude"] or () if counterpart(reference, c) or not counterpart(current, c)
    ]
    reference, current = (engine.pin(table, table.find_all(named)) for table in (reference, current))
    require_rows(engine, current)
    wanted = _wanted(call, reference, {**selection, "exclude": exclude})
    columns = shared_columns(reference, current, wanted)
    compared = {column.name for column in columns}
    found = [_reshaped(reference, current, column) for column in wanted if column not in compared]
    new = [c for c in current.schema if not named and c not in left_out and not counterpart(reference, c)]
    found += [Drift(column, None, None, None, True, "a new column") for column in new]
    tables = [reference, current]
    categories = [column for column in columns if column.categorical]
    pair = Pair.of(engine, tables, categories)
    found += [_categories(column, *by_category(pair, column), threshold) for column in categories]
    numbers = [column for column in columns if not column.categorical]
    found += [_numbers(*binned, threshold) for binned in by_bin(call, tables, numbers)]
    return sorted(found, key=lambda row: (not row.drifted, -(math.inf if row.psi is None else row.psi)))


def _wanted(call: Call, reference: Table, selection: Mapping[str, Any]) -> dict[str, bool]:
    """The columns to compare, with whether each is categorical. One that was empty may have filled since."""
    roles = prepare(call, reference, selection).roles
    wanted = {
        role.name: role.role == "categorical" for role in roles if role.role in ("numeric", "categorical")
    }
    for role in roles:
        if role.reason == "every value is missing":
            call.notes[:] = [
                note for note in call.notes if not note.startswith(f'"{role.name}" is set aside')
            ]
            wanted[role.name] = role.type in ("VARCHAR", "BOOLEAN")
    return wanted


def _reshaped(reference: Table, current: Table, column: str) -> Drift:
    other = counterpart(current, column)
    note = (
        f"was {reference.schema[column]}, and is {current.schema[other]}" if other else "the column is gone"
    )
    return Drift(column, None, None, None, True, note)


def _categories(column: Column, labels: list[str], fine: Histograms, threshold: float) -> Drift:
    coarse = fine.merged(_common_categories(fine))
    found = tested(column, coarse, coarse.variation, coarse.p_value, threshold)
    return _with_notes(found, fine, _category_notes(labels, fine, found.drifted))


def _numbers(column: Column, fine: Histograms, threshold: float) -> Drift:
    present = Histograms(fine.rows[:, 1:])
    coarse = fine.merged(_deciles(present))
    gap, gap_p_value = _kolmogorov_smirnov(present)
    distance = max(gap, float(np.ptp(fine.shares[:, 0])))
    found = tested(column, coarse, distance, min(1.0, 2 * min(gap_p_value, coarse.p_value)), threshold)
    return _with_notes(
        found, fine, [direction(_lead(present))] if found.drifted and gap_p_value < SIGNIFICANCE else []
    )


def tested(column: Column, coarse: Histograms, distance: float, p_value: float, threshold: float) -> Drift:
    """Drift is both large and certain. The first alone flags small tables, and the second every large one."""
    by_chance = (coarse.rows.shape[1] - 1) / coarse.effective
    drifted = p_value < SIGNIFICANCE and max(coarse.psi - by_chance, distance) >= threshold
    return Drift(column.name, coarse.psi, min(distance, 1.0), p_value, drifted, None)


def _with_notes(found: Drift, fine: Histograms, notes: list[str]) -> Drift:
    if fine.rows[:, 0].any() and fine.merged(np.arange(fine.rows.shape[1]) > 0).p_value < SIGNIFICANCE:
        before, after = fine.shares[:, 0]
        notes = [*notes, f"NULLs went from {before:.1%} to {after:.1%}"]
    return found._replace(note="; ".join(notes) or None)


def _common_categories(fine: Histograms) -> np.ndarray:
    """A cell for each common category, and one for all the rare, whose shares are mostly noise."""
    share = fine.rows.sum(axis=0) / fine.sizes.sum()
    own = share * fine.effective >= _ENOUGH_ROWS / 2
    own[[0, *np.argsort(-share, kind="stable")[:_COMMONEST]]] = True
    return np.where(own, np.arange(len(share)), len(share))


def _deciles(present: Histograms) -> np.ndarray:
    """A cell for NULL and for each tenth of the two tables' values, the tables weighing alike."""
    share = (present.rows / np.maximum(present.sizes, 1)[:, None]).mean(axis=0)
    middle = share.cumsum() - share / 2
    cell = np.minimum(middle * _PSI_BINS, _PSI_BINS - 1).astype(np.int64)
    # A value that fills a tenth alone keeps its neighbours out, or a rare 1 would hide among the 0s.
    heavy = share >= 1 / _PSI_BINS
    fresh = (np.diff(cell, prepend=-1) > 0) | heavy | np.append(False, heavy[:-1])
    return np.append(0, fresh.cumsum())


def _kolmogorov_smirnov(present: Histograms) -> tuple[float, float]:
    if not present.sizes.all():
        return 0.0, 1.0
    gap = float(np.abs(_lead(present)).max())
    return gap, float(kolmogorov(gap * math.sqrt(present.effective)))


def _lead(present: Histograms) -> Floats:
    """By how much the reference's cumulative share leads the current table's, at each code."""
    lead: Floats = (present.shares[0] - present.shares[1]).cumsum()
    return lead


def direction(lead: Floats) -> str:
    if lead.max() > -2 * lead.min() or -lead.min() > 2 * lead.max():
        return f"values are {'higher' if lead.max() > -lead.min() else 'lower'}"
    return f"values are {'more' if lead.argmin() < lead.argmax() else 'less'} spread out"


def _category_notes(labels: list[str], fine: Histograms, drifted: bool) -> list[str]:
    rows = fine.rows[:, 1:]
    notes = []
    for word, period in (("new", 1), ("gone", 0)):
        only = np.flatnonzero(rows[1 - period] == 0)
        if len(only):
            commonest = only[np.argsort(-rows[period, only], kind="stable")]
            notes.append(f"{word}: {quoted(labels[at] for at in commonest)}")
    before, after = fine.shares[:, 1:]
    moved = np.abs(after - before) * rows.all(axis=0)
    if drifted and moved.any():
        at = int(moved.round(12).argmax())
        notes.append(f'"{labels[at]}" went from {before[at]:.1%} to {after[at]:.1%}')
    return notes
