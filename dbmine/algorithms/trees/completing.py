"""The last steps of training a single tree: its rows' own counts, and true rates."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from dbmine.algorithms.trees.growing.forest import NodeStats
from dbmine.algorithms.trees.models.tree import TreeModel
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.engines.fragments import sql
from dbmine.models.calibration import Scorer, Scores, calibrated
from dbmine.models.scoring import scored

Model = TypeVar("Model", bound=TreeModel)

_MOST_COUNTED_LEAVES = 2000
_THIN_LEAF = 50
"""Below this mean size, leaves that were chosen for their purity look purer than they are."""


def completed(
    call: Call, model: Model, training: Dataset, calibrate: bool | None, scorer: Scorer | None = None
) -> Model:
    """For the trees that no held-out rows have judged. `training` has the weights as they were given."""
    model = with_class_rows(model, training)
    if (
        calibrate is None
        and model.target.decision.plain
        and training.size >= _THIN_LEAF * model.tree.n_leaves
    ):
        return model
    return calibrated(call, model, training, calibrate, decides=False, scorer=scorer)


def leaf_scores(trained: NodeStats, held: NodeStats) -> Scores:
    """Of some leaves' held-out rows: a line for each class at each different set of probabilities."""
    shares, alike = np.unique(trained.classes / trained.weight[:, None], axis=0, return_inverse=True)
    weight, rows = np.zeros((2, *shares.shape))
    np.add.at(weight, alike.ravel(), held.classes)
    np.add.at(rows, alike.ravel(), held.classes * (held.rows / held.weight.clip(1e-300))[:, None])
    line, classes = np.nonzero(weight)
    return Scores(shares[line], classes, weight[line, classes], rows[line, classes])


def with_class_rows(model: Model, training: Dataset) -> Model:
    """A weighted tree holds each class's weight. Count its rows too, for the report, unless it is huge."""
    small = model.tree.n_leaves <= _MOST_COUNTED_LEAVES
    if not (training.weighted and training.classifies and small and "leaf" in model.outputs(False)):
        return model
    return replace(model, class_rows=_leaf_counts(model, training))


def with_own_rows(model: Model, training: Dataset) -> Model:
    """For a tree that grew on rows repeated by their weights."""
    counts, rows = _leaf_counts(model, training), np.zeros(len(model.tree), np.int64)
    for leaf, _, found in counts:
        rows[leaf] += found
    for node in range(len(rows) - 1, 0, -1):
        rows[model.tree.parent[node]] += rows[node]
    tree = replace(model.tree, rows=tuple(rows.tolist()))
    return replace(model, tree=tree, class_rows=counts if training.classifies else ())


def _leaf_counts(model: TreeModel, training: Dataset) -> tuple[tuple[int, int, int], ...]:
    query = sql(
        "SELECT leaf, y, count(*) "
        'FROM (SELECT "_dm_leaf" - 1 AS leaf, {y} AS y FROM {rows} AS scored) AS placed GROUP BY leaf, y',
        y=sql('"_dm_y"' if training.classifies else "0"),
        rows=scored(training.engine, model, training.as_source("the rows", "_dm_"), ["leaf"], "_dm_"),
    )
    return tuple(sorted((leaf, int(y), rows) for leaf, y, rows in training.engine.fetch(query)))
