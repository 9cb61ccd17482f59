"""Start from an earlier model, so that each segment keeps its number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dbmine.algorithms.clusters.model import Clustering
from dbmine.algorithms.clusters.space import Category, Space
from dbmine.backends.clusters import Centroids
from dbmine.call import Call
from dbmine.columns.types import Value, label
from dbmine.engines.tables import Table
from dbmine.errors import Error
from dbmine.models.fitted import Fitted


def inherited(call: Call, earlier: Fitted, source: Table, options: Mapping[str, Any]) -> dict[str, Any]:
    """The earlier model's k, and its value for each option that defines the segments and was not given."""
    if not isinstance(earlier, Clustering):
        raise Error(f"init is a {earlier.about.algorithm} model. Give a clustering, or a way to start.")
    k = len(earlier.segments)
    if options["k"] not in ("auto", k):
        raise Error(f"k is {options['k']}, but the model in init has {k} clusters. Leave k out.")
    features = options["features"] or [column.name for column in earlier.about.inputs]
    present = {column.lower() for column in source.schema}
    used = {*map(str.lower, features)} - {*map(str.lower, options["exclude"] or ())}
    before = earlier.about.parameters
    codes = [column.name for column in earlier.categories if column.family not in ("text", "boolean")]
    codes = [*dict.fromkeys([*(before.get("categorical") or ()), *codes])]
    factors = before.get("feature_weights") or {}
    weight = before.get("weight")
    if weight and weight.lower() not in present and options["weight"] is None:
        call.note(f'{source.label} has no column "{weight}", so every row has weight 1.')
    kept = {
        "features": features,
        "categorical": [column for column in codes if column.lower() in present] or None,
        "feature_weights": {column: x for column, x in factors.items() if column.lower() in used} or None,
        "weight": weight if weight and weight.lower() in present - used else None,
        "scale": before.get("scale"),
        "gamma": before.get("gamma") if call.function == "kprototypes" else None,
        "dissimilarity": before.get("dissimilarity") if call.function != "kmeans" else None,
        "labels": before.get("labels"),
    }
    return {"k": k, **{key: value for key, value in kept.items() if options[key] is None}}


def resumed(earlier: Clustering, space: Space) -> Centroids:
    """The earlier centroids. In a column that they lack, all start alike."""
    k = len(earlier.segments)
    means = {
        column.name.lower(): [segment.center.means[at] for segment in earlier.segments]
        for at, column in enumerate(earlier.numbers)
    }
    modes = {
        column.name.lower(): [segment.center.modes[at] for segment in earlier.segments]
        for at, column in enumerate(earlier.categories)
    }
    numbers = [means.pop(x.feature.name.lower(), [x.mean] * k) for x in space.numbers]
    codes = [_codes(x, modes.pop(x.coding.feature.name.lower(), [None] * k)) for x in space.categories]
    if len(means) + len(modes) == len(earlier.about.inputs):
        raise Error("the model in init has none of these features. Leave features out, or init.")
    scaled = (np.array(numbers, np.float64).reshape(-1, k).T - space.origins) * space.factors
    return Centroids(scaled, np.array(codes, np.intp).reshape(-1, k).T)


def _codes(category: Category, values: list[Value | None]) -> list[int]:
    known = {label(value): code for code, value in enumerate(category.coding.values, 1)}
    return [0 if value is None else known.get(label(value), category.coding.size - 1) for value in values]
