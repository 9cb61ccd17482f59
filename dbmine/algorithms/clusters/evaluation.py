"""How well a clustering fits a source, overall and by cluster."""

from dataclasses import dataclass

from dbmine.algorithms.clusters.scoring import BASELINE, RUNNER_UP
from dbmine.algorithms.clusters.stored import StoredClustering
from dbmine.call import Call
from dbmine.columns.roles import cleaned
from dbmine.engines.fragments import Sql, cast
from dbmine.engines.tables import Rows, Table
from dbmine.errors import Error
from dbmine.models.scoring import scored
from dbmine.models.shapes import EVALUATIONS


@dataclass(frozen=True)
class _Sums:
    rows: float = 0
    weight: float = 0
    cost: float = 0
    baseline: float = 0
    silhouette: float = 0


def evaluate(call: Call, model: StoredClustering, source: Table, details: str | None) -> Rows:
    if details is not None:
        raise Error(f'a clustering has no classes, so no "{details}" table. Leave details out.')
    outputs = ["cluster", "distance", BASELINE, RUNNER_UP]
    query = call.engine.step(
        "clusters/evaluate",
        scored=scored(call.engine, model, source, outputs, "_dm_", noting=call),
        weight=_weight(call, model, source),
        power=0.5 if model.scales else 1.0,
    )
    found = {cluster: _Sums(*map(float, sums)) for cluster, *sums in call.engine.fetch(query)}
    if not found:
        raise Error(f"{source.label} has no rows to evaluate.")
    overall = _Sums(*map(sum, zip(*(vars(sums).values() for sums in found.values()), strict=True)))
    explained = 1 - overall.cost / overall.baseline if overall.baseline else None
    lines = [(metric, None, value) for metric, value in _metrics(model, overall).items()]
    rows: list[tuple[str, str | None, float | None]] = [
        *lines,
        ("baseline_cost", None, overall.baseline),
        ("explained", None, explained),
    ]
    for cluster in range(1, len(model.segments) + 1):
        sums = found.get(cluster, _Sums())
        metrics = {**_metrics(model, sums), "share": sums.weight / overall.weight}
        rows += [(metric, str(cluster), value) for metric, value in metrics.items()]
    return Rows(EVALUATIONS[None], rows)


def _metrics(model: StoredClustering, sums: _Sums) -> dict[str, float | None]:
    return {
        "rows": sums.rows,
        "cost": sums.cost,
        "mean_distance": sums.cost / sums.weight if sums.weight else None,
        "center_silhouette": sums.silhouette / sums.weight if sums.weight and model.merges else None,
    }


def _weight(call: Call, model: StoredClustering, source: Table) -> Sql:
    """The training weight, if the source has that column."""
    wanted = [role.name.lower() for role in model.about.roles if role.role == "weight"]
    for column in source.schema:
        if column.lower() in wanted:
            return cleaned(call.engine, column, "DOUBLE")
    if wanted:
        call.note(f'{source.label} has no column "{wanted[0]}", so every row has weight 1.')
    return cast(1, "DOUBLE")
