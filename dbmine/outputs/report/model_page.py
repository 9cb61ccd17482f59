"""A model's page. Its pictures follow from the tables that it has, whatever its kind."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from dbmine.call import Call
from dbmine.columns.targets import Target
from dbmine.columns.types import Column, label
from dbmine.engines.tables import Rows, Table
from dbmine.errors import plural
from dbmine.models.evaluation import Measured, evaluate_model, outcomes_of
from dbmine.models.fitted import Fitted
from dbmine.models.outcomes import Outcomes, Scores
from dbmine.models.shapes import EVALUATIONS
from dbmine.outputs.report import diagrams
from dbmine.outputs.report.charts import Chart, Dot, bars
from dbmine.outputs.report.diagrams import Record
from dbmine.outputs.report.markup import Content, Html, card, notes, page, shown, table, tag

_MOST_BARS = 15
_MOST_CLASSES = 30


def model_page(call: Call, model: Fitted, source: Table | None) -> str:
    tables = {part: make() for part, make in model.all_tables().items()}
    records = {part: rows.records() for part, rows in tables.items()}
    pictures = [draw(model, records[part]) for part, draw in _PICTURES.items() if records.get(part)]
    measuring = replace(call, notes=[])
    with call.engine.working():
        measured = list(_measured(measuring, model, source))
    listed = [
        tag("details", tag("summary", part), table(rows.schema, rows.rows)) for part, rows in tables.items()
    ]
    remarks = notes(list(dict.fromkeys([*model.about.notes, *measuring.notes])))
    return page(model.heading, remarks, pictures, measured, card("Tables", listed, wide=True))


def _tree(model: Fitted, nodes: Sequence[Record]) -> Content:
    assert model.about.target is not None
    if "cover" in nodes[0]:
        first = [node for node in nodes if node["tree"] == 1]
        return card(
            f"The first of {plural(nodes[-1]['tree'], 'tree')}", diagrams.tree(first, None), wide=True
        )
    return card("Tree", diagrams.tree(nodes, model.about.target), wide=True)


def _curves(title: str, x: str, y_title: str, **lines: str) -> Callable[[Fitted, Sequence[Record]], Content]:
    """A picture of some columns against another, with a mark at the chosen row."""

    def draw(_: Fitted, rows: Sequence[Record]) -> Content:
        known = {name: column for name, column in lines.items() if rows[0][column] is not None}
        drawn = {name: [(row[x], row[y]) for row in rows if row[y] is not None] for name, y in known.items()}
        chosen = [row[x] for row in rows if row.get("chosen")]
        dots = [Dot(at, y, "chosen") for line in drawn.values() for at, y in line if at in chosen]
        return card(title, Chart(x, y_title, drawn, dots, chosen).draw()) if rows[1:] else None

    return draw


def _largest(title: str, name: str, value: str) -> Callable[[Fitted, Sequence[Record]], Content]:
    def draw(_: Fitted, rows: Sequence[Record]) -> Content:
        ranked = sorted((row for row in rows if row.get(value)), key=lambda row: -abs(row[value]))
        several = len({row.get("class") for row in rows}) > 1
        values = [(row[name] + (f" ({row['class']})" if several else ""), row[value]) for row in ranked]
        cut = tag("p", f"The largest {_MOST_BARS} of {len(values):,}.") if values[_MOST_BARS:] else None
        sought = f" for {rows[0]['class']}" if rows[0].get("class") and not several else ""
        return card(title + sought, bars(values[:_MOST_BARS]), cut) if values else None

    return draw


def _profiles(model: Fitted, traits: Sequence[Record]) -> Iterator[Content]:
    names = {at: f" ({label})" for at, label in enumerate(model.info.get("labels", ()), 1)}
    longest = max(abs(trait["effect"] or 0) for trait in traits)
    for cluster, group in groupby(traits, itemgetter("cluster")):
        own = list(group)[:6]
        title = f"Segment {cluster}{names.get(cluster, '')}: {own[0]['size']:,} rows, {own[0]['share']:.0%}"
        yield card(
            title, bars([(trait["description"] or "", trait["effect"] or 0) for trait in own], longest)
        )


def _k_search(model: Fitted, trials: Sequence[Record]) -> Iterator[Content]:
    yield _curves("Choice of k: separation", "k", "silhouette", silhouette="silhouette")(model, trials)
    yield _curves("Choice of k: cost", "k", "cost", cost="cost")(model, trials)


def _history(model: Fitted, steps: Sequence[Record]) -> Content:
    step, loss = next(iter(steps[0])), model.facts().get("metric", "loss")
    return _curves("Dataset", step, loss, training="training_loss", validation="validation_loss")(
        model, steps
    )


def _network(model: Fitted, arcs: Sequence[Record]) -> Content:
    return card("Network", diagrams.network(diagrams.variables(model), arcs), wide=True)


_PICTURES: dict[str, Callable[[Fitted, Sequence[Record]], Content]] = {
    "nodes": _tree,
    "pruning": _curves(
        "Pruning", "leaves", "relative risk", training="relative_risk", validation="validation_risk"
    ),
    "importance": _largest("Importance", "column_name", "importance"),
    "profiles": _profiles,
    "k_search": _k_search,
    "arcs": _network,
    "coefficients": _largest("Standardised coefficients", "term", "standardized"),
    "history": _history,
    "variance": _curves(
        "Variance explained", "component", "share", each="share", together="cumulative_share"
    ),
}


def _measured(call: Call, model: Fitted, source: Table | None) -> Iterator[Html]:
    """The metrics on a source. Without one, a single tree's leaves tell how it did in training."""
    target = model.about.target
    classifies = target is not None and target.classifies and "prediction" in model.outputs(False)
    if target and classifies and source:
        yield from _class_cards(
            outcomes_of(Measured(call, source, None), model, target), f"on {source.label}"
        )
    elif target and classifies and (counted := [*model.training_outcomes()]):
        yield from _class_cards(_training_outcomes(call, target, counted), "on the training rows")
    elif source and {"prediction", "cluster"} & {*model.outputs(False)}:
        yield _metrics(evaluate_model(call, model, source, None), f"on {source.label}")


def _training_outcomes(call: Call, target: Target, counted: Sequence[tuple[Any, ...]]) -> Outcomes:
    actual, predicted, probabilities, rows = zip(*counted, strict=True)
    columns = {
        "g": np.zeros(len(rows), np.int64),
        "actual": np.array([*map(label, actual)], object),
        "predicted": np.array([*map(label, predicted)], object),
        "n": np.array(rows),
        **{f"p{at}": np.array(each) for at, each in enumerate(zip(*probabilities, strict=True))},
    }
    scores = Scores(call.engine.upload(columns), "the tree", Column(target.name, "VARCHAR", True))
    return Outcomes(call, target, scores)


def _metrics(metrics: Rows, where: str, positive: str | None = None) -> Html:
    overall = [(metric, value) for metric, of_class, value in metrics.rows if of_class is None]
    sought = None if positive is None else tag("p", f"The positive class is {positive}.")
    return card(f"Metrics {where}", sought, table(["metric", "value"], overall))


def _class_cards(outcomes: Outcomes, where: str) -> Iterator[Html]:
    yield _metrics(Rows(EVALUATIONS[None], outcomes.metrics()[0]), where, outcomes.positive)
    yield card(f"Confusion {where}", _confusion(outcomes.confusion()[0]))
    curves = {
        "ROC": ("false_positive_rate", "true_positive_rate", outcomes.roc()),
        "Lift": ("decile", "cumulative_lift", outcomes.lift()),
        "Calibration": ("mean_probability", "rate", outcomes.calibration()),
    }
    for title, (x, y, rows) in curves.items():
        by_class = groupby(Rows(EVALUATIONS[title.lower()], rows[0]).records(), itemgetter("class"))
        lines = {name: [(point[x], point[y]) for point in points] for name, points in by_class}
        lines = {outcomes.positive: lines[outcomes.positive]} if outcomes.positive in lines else lines
        yield card(f"{title} {where}", Chart(x.replace("_", " "), y.replace("_", " "), lines).draw())


def _confusion(pairs: Sequence[Sequence[Any]]) -> Html:
    counts = {(actual, predicted): rows for actual, predicted, rows in pairs}
    labels = sorted({name for pair in counts for name in pair})
    if len(labels) > _MOST_CLASSES:
        return table(EVALUATIONS["confusion"], pairs)
    lines = [tag("tr", tag("th", "actual ↓ predicted →"), [tag("th", name) for name in labels])]
    for actual in labels:
        row = [counts.get((actual, predicted), 0) for predicted in labels]
        cells = [
            tag("td", shown(n), style=f"background:rgb(0 114 178/{n / (sum(row) or 1) / 2:.2f})") for n in row
        ]
        lines.append(tag("tr", tag("th", actual), cells))
    return tag("div", tag("table", lines, class_="matrix"), class_="scroll")
