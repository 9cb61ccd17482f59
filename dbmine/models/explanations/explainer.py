"""Explain batches of rows by a kernel, which a DuckDB query calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256

import numpy as np

from dbmine.columns.decisions import Floats
from dbmine.columns.types import Value
from dbmine.engines.resources import Resources
from dbmine.errors import Error
from dbmine.models.explanations import kernels
from dbmine.models.explanations.contributions import ExplainedOutput
from dbmine.models.explanations.kernels import BLOCK, Nodes, Routing
from dbmine.models.explanations.trees import Ints, ValuedTrees, joined
from dbmine.models.plans import nodes as sql
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

Places = Sequence[Mapping[Value, float] | None]
"""For each feature, the number that stands for each of its splits' keys. None if they are numbers."""


class Explainer:
    """SHAP values, or given each node's `means`, the path method's."""

    def __init__(self, valued: ValuedTrees, places: Places, means: Floats | None = None) -> None:
        self._blends, self._n_players = valued.blends, valued.n_players
        self._nodes, self._routing = _nodes(valued), _routing(valued, places)
        self._shap = means is None
        self._values = np.ascontiguousarray((_steps(valued) if means is None else means).T)
        varies = (self._values != self._values[:, valued.parent]) if means is not None else self._values != 0
        varies[:, valued.starts[:-1]] = False
        self._trees = [*map(np.flatnonzero, np.logical_or.reduceat(varies, valued.starts[:-1], axis=1))]
        depth, earlier, z, n_players = kernels.histories(self._nodes)
        self._history = (earlier, z, int(depth.max()))
        self._quadrature = _quadrature((np.maximum.reduceat(n_players, valued.starts[:-1]) + 1) // 2)

    def staged(
        self, plan: Plan, spell: ExpressionBuilder, features: Sequence[Node], output: ExplainedOutput
    ) -> list[Node]:
        """Each player's contribution."""
        assert spell.engine
        arrays = [*self._nodes, *self._routing, self._values, self._shap, self._blends, self._n_players]
        key = sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest()
        cells = [*features, output.position or sql.integer(0)]
        found = spell.by_kernel(key, self._on(spell.engine.resources), cells)
        return plan.stage_list("players", found, self._n_players)

    def _on(self, resources: Resources) -> Callable[[Floats], Floats]:
        def explain(rows: Floats) -> Floats:
            """From shape (n_rows, n_features + 1), with the margin's place last, to (n_rows, n_players)."""
            found, order = np.empty((len(rows), self._n_players)), np.argsort(rows[:, -1], kind="stable")
            by_margin = np.split(order, np.flatnonzero(np.diff(rows[order, -1])) + 1)
            blocks = [own[at : at + BLOCK] for own in by_margin for at in range(0, len(own), BLOCK)]
            for block, own in zip(
                blocks, resources.map(lambda at: self._block(rows[at]), blocks), strict=True
            ):
                found[block] = own
            return found

        return explain

    def _block(self, rows: Floats) -> Floats:
        """Of at most `BLOCK` rows, all for the same margin."""
        n, margin, routing = len(rows), int(rows[0, -1]), self._routing
        x, out = np.zeros((rows.shape[1] - 1, BLOCK)), np.zeros((self._n_players, BLOCK))
        x[:, :n] = rows.T[:-1]
        last = (self._values[margin], self._trees[margin], out)
        if not self._shap:
            kernels.add_paths(x, n, routing, self._nodes, self._history[-1], *last)
            return out.T[:n]
        known = np.ones_like(out)
        if self._blends:
            known[np.isnan(x) | (x < 0)] = 0
        kernels.add_shap(x, known, n, routing, self._nodes, self._history, self._quadrature, *last)
        return out.T[:n]


def require_kernels(spell: ExpressionBuilder) -> None:
    if not spell.has_kernels:
        raise Error(
            f"the SHAP values of trees need DuckDB, and these rows are in {spell.syntax.title}. "
            'Set method to "path", which runs there, or copy the rows to a DuckDB table.'
        )


def _nodes(valued: ValuedTrees) -> Nodes:
    parent, n_trees = valued.parent, len(valued.trees)
    children = np.argsort(parent, kind="stable")[n_trees:]
    first_child = np.searchsorted(parent[children], np.arange(len(parent) + 1))
    return Nodes(valued.starts, parent, first_child, children, valued.player, valued.share)


def _routing(valued: ValuedTrees, places: Places) -> Routing:
    def of_splits(field: str) -> Ints:
        return joined([getattr(tree.splits, field) for tree in valued.trees], np.int64)

    feature, n_keys = of_splits("feature"), of_splits("n_keys")
    listed = zip(
        feature.repeat(n_keys).tolist(), (k for tree in valued.trees for k in tree.splits.keys), strict=True
    )
    keys = np.array([key if (own := places[at]) is None else own[key] for at, key in listed], np.float64)
    return Routing(
        np.searchsorted(valued.split_nodes, np.arange(len(valued.parent) + 1)),
        joined([tree.default or (0,) * len(tree) for tree in valued.trees], np.int64),
        feature,
        of_splits("categorical"),
        of_splits("missing"),
        np.concatenate([[0], n_keys.cumsum()]),
        keys,
        of_splits("branches"),
        max((len(own) for own in places if own), default=0),
    )


def _steps(valued: ValuedTrees) -> Floats:
    """What each branch adds to the leaves below it. A node takes one leaf's value, to spare that leaf."""
    leaves = np.flatnonzero((valued.player < 0) & (valued.parent >= 0))
    level = valued.means.copy()
    level[valued.parent[leaves]] = level[leaves]
    steps: Floats = level - level[valued.parent]
    return steps


def _quadrature(n_points: Ints) -> tuple[Ints, Floats, Floats]:
    """Line n holds the n points and weights that integrate a polynomial of degree 2n - 1 from 0 to 1."""
    most = max(int(n_points.max()), 1)
    points, weights = np.zeros((2, most + 1, most))
    for n in np.unique(n_points[n_points > 0]).tolist():
        own, weight = np.polynomial.legendre.leggauss(n)
        points[n, :n], weights[n, :n] = (own + 1) / 2, weight / 2
    return n_points, points, weights
