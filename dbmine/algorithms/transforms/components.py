"""Principal components, from a covariance matrix that takes one pass over the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.algorithms.learners.encoding import Floats, Matrix, Number, check_shape, stored
from dbmine.algorithms.learners.reading import scaled
from dbmine.algorithms.learners.regression.least_squares import scatter
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.engines.resources import one_blas_thread
from dbmine.engines.tables import Rows
from dbmine.errors import Error, plural, quoted
from dbmine.models.fitted import About, Fitted
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.plan import Plan

_MOST_BY_DEFAULT = 50
_PRINTED, _NAMED = 20, 4


@dataclass(frozen=True)
class Components(Fitted):
    numbers: tuple[Number, ...]
    loadings: Matrix
    """A row of length 1 for each component, whose largest entry is positive."""
    variances: tuple[float, ...]
    total_variance: float

    def __post_init__(self) -> None:
        check_shape(self.loadings, len(self.variances), len(self.numbers))

    def outputs(self, probabilities: bool) -> list[str]:
        return [f"pc{at + 1}" for at in range(len(self.loadings))]

    def plan(self, spell: ExpressionBuilder, outputs: Sequence[str]) -> Plan:
        plan = Plan()
        inputs = plan.stage("input", [scaled(spell, number) for number in self.numbers])
        for name, row in zip(self.outputs(False), self.loadings, strict=True):
            terms = [nodes.times(nodes.double(loading), x) for loading, x in zip(row, inputs, strict=True)]
            plan.outputs[name] = nodes.total(terms)
        return plan

    def facts(self) -> dict[str, Any]:
        return {
            "components": len(self.variances),
            "explained_variance": list(self.variances),
            "explained_variance_ratio": self._shares,
        }

    def tables(self) -> dict[str, Callable[[], Rows]]:
        return {"loadings": self._loadings, "variance": self._variance}

    def describe(self) -> str:
        lines = []
        for name, share, row in zip(
            self.outputs(False)[:_PRINTED], self._shares, self.loadings, strict=False
        ):
            largest = np.argsort(-np.abs(row).round(9), kind="stable")[:_NAMED]
            parts = ", ".join(f"{self.numbers[at].column.name} {row[at]:+.2f}" for at in largest)
            lines.append(f"{name:<5}{share:>7.1%}   {parts}")
        kept = f"{plural(len(self.variances), 'component')}, with {sum(self._shares):.1%} of the variance"
        return "\n".join([*lines, kept])

    @property
    def _shares(self) -> list[float]:
        return [variance / (self.total_variance or 1) for variance in self.variances]

    def _loadings(self) -> Rows:
        rows = [
            (at, number.column.name, loading)
            for at, row in enumerate(self.loadings, 1)
            for number, loading in zip(self.numbers, row, strict=True)
        ]
        return Rows({"component": "INTEGER", "column_name": "VARCHAR", "loading": "DOUBLE"}, rows)

    def _variance(self) -> Rows:
        figures = zip(self.variances, self._shares, np.cumsum(self._shares), strict=True)
        schema = {
            "component": "INTEGER",
            **dict.fromkeys(["variance", "share", "cumulative_share"], "DOUBLE"),
        }
        return Rows(schema, [(at, *row) for at, row in enumerate(figures, 1)])


def fit(call: Call, training: Dataset, wanted: float | None, standardized: bool, named: bool) -> Components:
    training = _numbers_only(call, training, named)
    count = len(training.features)
    if wanted and wanted >= 1 and (wanted % 1 or wanted > count):
        raise Error(f"components must be a share below 1 or a whole number up to {count}, not {wanted:g}.")
    with one_blas_thread():
        found = scatter(call, training)
    numbers = found.encoding.numbers
    covariance = found.inputs[:count, :count] / found.weight * training.count / max(training.count - 1, 1)
    if not standardized:
        scales = [number.scale for number in numbers]
        covariance, numbers = (
            covariance * np.outer(scales, scales),
            tuple(replace(n, scale=1.0) for n in numbers),
        )
    variances, axes = _axes(covariance)
    kept = _how_many(call, variances, wanted)
    return Components(
        About.of(call, training),
        numbers,
        stored(axes[:kept]),
        tuple(variances[:kept].tolist()),
        float(variances.sum()),
    )


def _numbers_only(call: Call, training: Dataset, named: bool) -> Dataset:
    others = [feature.name for feature in training.features if feature.categorical]
    if others and named:
        raise Error(f"components are made of numbers, not categories: take {quoted(others)} out of features.")
    if len(others) == len(training.features):
        raise Error("there is no number, date or time to make components of. Convert a column in a query.")
    if others:
        call.note(f"Categories take no part in the components: {quoted(others)}.")
    roles = [
        replace(r, role="ignored", reason="not a number") if r.name in others else r for r in training.roles
    ]
    return replace(training, features=[f for f in training.features if not f.categorical], roles=roles)


def _axes(covariance: Floats) -> tuple[Floats, Floats]:
    """The variances from the greatest down, and a row of loadings for each."""
    # Where variances tie, the last digits of the sums would choose the axes, and row order decides those.
    fractions, powers = np.frexp(covariance)
    deviations = np.sqrt(np.abs(np.diag(covariance)))
    real = np.abs(covariance) > 1e-13 * np.outer(deviations, deviations)
    variances, axes = np.linalg.eigh(np.ldexp(np.round(fractions * 2.0**40), powers - 40) * real)
    order = np.argsort(-variances, kind="stable")
    axes = axes.T[order]
    largest = np.abs(axes).round(9).argmax(axis=1)
    return np.maximum(variances[order], 0), axes * np.sign(axes[np.arange(len(axes)), largest])[:, None]


def _how_many(call: Call, variances: Floats, wanted: float | None) -> int:
    if wanted is None and len(variances) > _MOST_BY_DEFAULT:
        call.note(f"{_MOST_BY_DEFAULT} of {len(variances):,} components are kept. Set components for more.")
    if wanted is None or wanted >= 1:
        return int(wanted or _MOST_BY_DEFAULT)
    return int(np.searchsorted(variances.cumsum(), wanted * variances.sum() * (1 - 1e-12))) + 1
