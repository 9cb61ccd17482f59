"""A tree and a network, drawn from the model's own tables: in HTML, and in Graphviz's DOT."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from statistics import fmean
from typing import Any

from dbmine.columns.targets import Target
from dbmine.errors import Error, percent, plural
from dbmine.models.fitted import Fitted
from dbmine.outputs.report.charts import colour, legend, stacked
from dbmine.outputs.report.markup import Html, shortened, shown, tag

Record = dict[str, Any]
_OPEN_NODES = 64
_BOX, _ROW, _GAP = 150, 84, 16


def tree(nodes: Sequence[Record], target: Target | None) -> Html:
    """Nested boxes that fold. A large tree starts with only its top open.

    Without a target it is one of a sum of trees, whose leaves add to a margin.
    """
    depths = sorted(node["depth"] for node in nodes)
    open_to = depths[_OPEN_NODES] - 1 if len(nodes) > _OPEN_NODES else depths[-1]
    means = [] if not target or target.classifies else [node["prediction"] for node in nodes]
    span = (min(means), max(means)) if means else (0, 0)
    below: dict[int | None, list[Html]] = defaultdict(list)
    for node in reversed(nodes):  # children follow their parent, and a deep tree would exhaust recursion
        item = _box(node, target, *span) if target else _margin_box(node)
        if children := below.pop(node["node"], None):
            opened = "open" if node["depth"] < max(open_to, 1) else None
            item = tag("details", tag("summary", item), tag("ul", reversed(children)), open=opened)
        below[node["parent"]].append(tag("li", item))
    buttons = tag(
        "p", tag("button", "Open all", data_fold="open"), " ", tag("button", "Fold all", data_fold="shut")
    )
    drawing = tag("div", tag("ul", reversed(below[None]), class_="tree"), class_="scroll")
    return tag("div", buttons, legend(target.labels) if target else None, drawing)


def _box(node: Record, target: Target, low: float, high: float) -> Html:
    if target.classifies:
        shares = [(weight / node["weight"], colour(at)) for at, weight in enumerate(node["class_weights"])]
        edge = colour(target.position(node["prediction"]) or 0)
    else:
        shares, edge = [((node["prediction"] - low) / (high - low or 1), colour(0))], colour(0)
    return tag(
        "span",
        tag(
            "span",
            shortened(node["condition"] or "all rows", 90),
            title=shortened(node["condition"] or "", 2000),
        ),
        stacked(shares),
        tag("b", _outcome(node, target)),
        tag("small", plural(round(node["rows"]), "row")),
        class_="node leaf" if node["is_leaf"] else "node",
        style=f"border-left-color:{edge}" if node["is_leaf"] else None,
    )


def _margin_box(node: Record) -> Html:
    condition = node["condition"] or "all rows"
    return tag(
        "span",
        tag("span", shortened(condition, 90), title=shortened(condition, 2000)),
        tag("b", shortened(shown(node["value"]), 60)),
        tag("small", f"cover {shown(node['cover'])}"),
        class_="node leaf" if node["is_leaf"] else "node",
    )


def _outcome(node: Record, target: Target | None) -> str:
    if target and target.positive is not None and "rate" in node:
        sought = f"{percent(node['rate'])} {target.labels[target.positive]}, lift {node['lift']:.2f}"
        return f"{shown(node['prediction'])} ({sought})"
    return shown(node["prediction"]) + (f" {node['probability']:.0%}" if "probability" in node else "")


def network(columns: Sequence[str], arcs: Sequence[Record]) -> Html:
    """Parents above their children. A thicker arc is a stronger one."""
    places = _layered(columns, arcs)
    strongest = max((abs(arc["strength"]) for arc in arcs), default=0) or 1
    drawn = []
    for arc in arcs:
        (x1, y1), (x2, y2) = places[arc["parent"]], places[arc["child"]]
        bow = _BOX * 0.75 * (y2 - y1 > _ROW and abs(x2 - x1) < _BOX)  # round the boxes between
        x2 += max(-40, min(40, (x1 + bow - x2) / 5))
        curve = f"M{x1} {y1 + 14}C{x1 + bow} {y1 + 50} {x2 + bow} {y2 - 55} {x2} {y2 - 22}"
        tip = tag("title", f"{arc['parent']} → {arc['child']}: {shown(arc['strength'])}")
        width = 1 + 3 * (abs(arc["strength"]) / strongest) ** 0.5
        drawn.append(tag("path", tip, d=curve, fill="none", stroke="#7d8896", stroke_width=width))
        drawn.append(tag("path", d=f"M{x2 - 5} {y2 - 23}h10l-5 9z", fill="#566070"))
    for column, (x, y) in places.items():
        box = tag(
            "rect", x=x - _BOX / 2, y=y - 14, width=_BOX, height=28, rx=6, fill="#e6f1f8", stroke=colour(0)
        )
        label = tag("text", shortened(column, 22), x=x, y=y + 4, text_anchor="middle")
        drawn.append(tag("g", tag("title", column), box, label))
    width, height = (max((place[axis] for place in places.values()), default=0) for axis in (0, 1))
    return tag("div", tag("svg", drawn, width=width + _BOX, height=height + 20), class_="scroll")


def _layered(columns: Sequence[str], arcs: Sequence[Record]) -> dict[str, tuple[float, float]]:
    """Each column a row below its lowest parent, and in a row in the order of its parents' places."""
    parents = {column: [arc["parent"] for arc in arcs if arc["child"] == column] for column in columns}
    sorter, rows = TopologicalSorter(parents), []
    sorter.prepare()
    while ready := sorter.get_ready():
        rows.append(ready)
        sorter.done(*ready)
    places: dict[str, tuple[float, float]] = {}
    for depth, row in enumerate(rows):
        indent = (max(map(len, rows)) - len(row) + 1) / 2
        ordered = sorted(row, key=lambda column: fmean([places[p][0] for p in parents[column]] or [0]))
        places |= {
            column: ((indent + at) * (_BOX + _GAP), 16 + depth * _ROW) for at, column in enumerate(ordered)
        }
    return places


def variables(model: Fitted) -> list[str]:
    target = [model.about.target.name] if model.about.target else []
    return list(dict.fromkeys([*(column.name for column in model.about.inputs), *target]))


def dot(model: Fitted) -> str:
    tables = model.tables()
    if "arcs" in tables:
        number = {column: at for at, column in enumerate(variables(model))}
        arcs = tables["arcs"]().records()
        boxes = {at: column for column, at in number.items()}
        edges = [(number[arc["parent"]], number[arc["child"]], shown(arc["strength"])) for arc in arcs]
    elif "nodes" in tables:
        nodes = tables["nodes"]().records()
        boxes = {
            at: f"{shown(node['value'])}\ncover {shown(node['cover'])}"
            if "cover" in node
            else f"{_outcome(node, model.about.target)}\n{plural(round(node['rows']), 'row')}"
            for at, node in enumerate(nodes)
        }
        latest: dict[int, int] = {}
        edges = []
        for at, node in enumerate(nodes):  # the trees of an ensemble may number their nodes alike
            latest[node["node"]] = at
            edges += [] if node["parent"] is None else [(latest[node["parent"]], at, node["condition"])]
    else:
        raise Error(f"DOT draws trees and networks, and this model is {model.about.algorithm}.")
    lines = [f"n{at} [label={_quoted(label)}];" for at, label in boxes.items()]
    lines += [f"n{source} -> n{target} [label={_quoted(label)}];" for source, target, label in edges]
    return "digraph {\n  " + "\n  ".join(["node [shape=box];", *lines]) + "\n}"


def _quoted(label: str) -> str:
    """In a label, Graphviz reads backslash escapes and HTML entities."""
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;", "\0": ""}
    return '"' + shortened(label, 300).translate(str.maketrans(escapes)) + '"'
