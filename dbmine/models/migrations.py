"""Bring a document of an earlier format up to date, a format at a time, before it is checked."""

from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec

from dbmine.columns.targets import Target
from dbmine.models.trees.tree import Split, Splits

Document: TypeAlias = dict[str, Any]

_FORMAT_1_TREES = ("cart", "id3", "c45", "c45_rules", "c45_boosted", "chaid", "one_r")


def migrated(format: int, kind: str, model: Document) -> Document:
    """The fields of a model that was stored in some format, as the current one has them."""
    for written_in, kinds, step in _STEPS:
        if format <= written_in and kind in kinds:
            step(model)
    return model


def _flatten_trees(model: Document) -> None:
    """Format 1 has a record for each node."""
    for holder in model.get("trials", [model]):
        holder.update(_flat(holder.pop("nodes")))


def _move_costs_to_target(model: Document) -> None:
    model["about"]["target"].setdefault("decision", {})["costs"] = model.pop("costs", [])


def _choose_positive_class(model: Document) -> None:
    """From the weight of each class, where the model holds it."""
    stored = model["about"]["target"]
    if len(stored["classes"]) == 2:
        totals = model.get("class_weights") or model.get("trials", [model])[0]["tree"]["value"][:2]
        stored["positive"] = msgspec.convert(stored, Target).with_positive(totals).positive


def _flat(nodes: list[Document]) -> Document:
    parent = {child: at for at, node in enumerate(nodes) for child in node["children"]}
    splits = Splits.of(
        (at, Split(split.pop("column"), **split)) for at, node in enumerate(nodes) for split in node["splits"]
    )
    tree = {
        "parent": [parent.get(at, -1) for at in range(len(nodes))],
        "cover": [node["weight"] for node in nodes],
        "value": [value for node in nodes for value in node["classes"] or [node["mean"]]],
        "splits": msgspec.to_builtins(splits),
        **{field: [node[field] for node in nodes] for field in ("gain", "rows", "default")},
    }
    scored = [at for at, node in enumerate(nodes) if node["candidates"]]
    diagnostics = {
        "variance": [] if nodes[0]["classes"] else [node["variance"] for node in nodes],
        "complexity": [] if nodes[0]["complexity"] is None else [node["complexity"] or 0 for node in nodes],
        "scored": scored,
        "candidates": [[nodes[at]["candidates"], *nodes[at]["figures"]] for at in scored],
    }
    return {"tree": tree, "diagnostics": diagnostics}


_STEPS: list[tuple[int, tuple[str, ...], Callable[[Document], None]]] = [
    # The last format that needs a step, the kinds that need it, and the step, which edits in place.
    (1, _FORMAT_1_TREES, _flatten_trees),
    (1, _FORMAT_1_TREES, _move_costs_to_target),
    (1, (*_FORMAT_1_TREES, "naive_bayes"), _choose_positive_class),
]
