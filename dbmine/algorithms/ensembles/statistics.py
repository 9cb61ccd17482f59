"""Describe each category of a many-valued column by its mean target and its frequency.

A training row gets the figures of the other parts of the rows, so that its own target does not leak into
them (Micci-Barreca, 2001). New rows get those of all the parts.
"""

from collections.abc import Iterator

import numpy as np

from dbmine.algorithms.ensembles.encoding import FEW_CATEGORIES, N_PARTS, Coded, Encoder, bin_cuts
from dbmine.algorithms.ensembles.objectives import Task
from dbmine.algorithms.ensembles.terms import Kind, Term
from dbmine.backends.gradients import FloatArray, Tabled
from dbmine.columns.counting.codes import code_name
from dbmine.engines.fragments import Sql, alias, sql

_MOST_CLASSES = 8
_BINS = 48
_PRIOR_ROWS = 5
"""A category's mean is drawn towards the table's, as if it had so many average rows more."""
_MANY_CATEGORIES = 64


def category_statistics(encoder: Encoder, task: Task, rows: Sql) -> list[Coded]:
    """The statistics of each column that has too many categories to split by name alone."""
    many = [column for column, weights in encoder.weights.items() if len(weights) > FEW_CATEGORIES]
    return [coded for column in many for coded in _of_column(encoder, task, rows, column)]


def _of_column(encoder: Encoder, task: Task, rows: Sql, column: int) -> Iterator[Coded]:
    targets: dict[str | None, Sql] = {None: task.y}
    if task.loss.n_outputs > 1:
        commonest = sorted(np.argsort(-task.priors, kind="stable")[:_MOST_CLASSES].tolist())
        targets = {task.target.labels[k]: sql("CASE WHEN y = {k} THEN 1 ELSE 0 END", k=k) for k in commonest}
    cells = [alias(sql("sum({w} * {y})", w=task.w, y=y), f"s{at}") for at, y in enumerate(targets.values())]
    query = encoder.engine.step(
        "ensembles/category_sums", category=code_name(column), w=task.w, sums=cells, rows=rows
    )
    part, category, *found = encoder.engine.arrays(query).values()
    categories = tuple(encoder.weights[column])
    by_part = np.zeros((len(found), N_PARTS + 1, len(categories) + 2))
    by_part[:, part, category] = found
    counts = by_part[0].ravel()
    weights, *sums = by_part.sum(axis=1, keepdims=True) - by_part

    def coded(kind: Kind, values: FloatArray, of_class: str | None = None) -> Coded:
        values = np.round(values, 6)  # a sum's last bits depend on the order of the rows
        cuts = bin_cuts(values.ravel()[counts > 0], _BINS, counts[counts > 0])
        codes = (np.searchsorted(cuts, values) + 1).astype(np.uint8)
        term = Term(
            kind, (column,), categories=categories, levels=tuple(codes[-1].tolist()), of_class=of_class
        )
        return Coded(term, Tabled(code_name(column), codes), len(cuts) + 2)

    for of_class, total in zip(targets, sums, strict=True):
        prior = total[-1].sum() / weights[-1].sum()
        yield coded("target", (total + _PRIOR_ROWS * prior) / (weights + _PRIOR_ROWS), of_class)
    if len(categories) > _MANY_CATEGORIES:
        weights[:-1] *= N_PARTS / (N_PARTS - 1)
        yield coded("frequency", np.floor(2 * np.log2(np.round(weights, 6) + 1)))
