"""A clustering for each of many groups, from one reading of the rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dbmine.algorithms.clusters.fit import SAMPLE_ROWS, sample_size, segment, settled
from dbmine.algorithms.clusters.inputs import inputs
from dbmine.algorithms.clusters.sampling import in_order
from dbmine.algorithms.clusters.space import Space, as_category, as_number, space_of
from dbmine.backends.clusters import Cells
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.held import Held, held
from dbmine.columns.parts import Parts
from dbmine.columns.types import Value
from dbmine.engines.resources import one_blas_thread
from dbmine.errors import Error
from dbmine.models.fitted import Fitted

_MANY_GROUPS = 100
"""Fewer are fitted before a kernel is loaded."""


def fit_groups(call: Call, parts: Parts, options: Mapping[str, Any]) -> dict[int, Fitted]:
    """Groups that are larger than a search's sample, or that the trainer refuses, are left out."""
    whole, source = parts.whole, options["source"]
    numbers = [feature for feature in whole.features if not feature.categorical]
    if not isinstance(options["init"], str) or (numbers and call.function == "kmodes"):
        return {}  # whether a number is a code takes a statement to tell
    options = settled(call, source, options)
    labelled = [feature for feature in whole.features if feature.categorical and call.function != "kmeans"]
    categories = {feature: tuple(whole.categories(feature)) for feature in labelled}
    columns = [feature.name for feature in numbers], {f.name: values for f, values in categories.items()}
    compiled = len(parts.datasets) >= _MANY_GROUPS

    def fit(rows: Held, g: int) -> Fitted | None:
        own = replace(call, notes=[])
        with suppress(Error):
            training, weights = inputs(own, source, parts.datasets[g], options)
            space, found = _measured(training, weights, options, rows, rows.spans[g], *columns)
            if training.count <= sample_size(space, options):
                model = segment(own, *in_order(space, found, True), options, lambda: None, compiled)
                return replace(model, about=replace(model.about, notes=tuple(own.notes)))
        return None

    models: dict[int, Fitted] = {}
    with call.progress("groups", len(parts.datasets)) as advance, one_blas_thread():
        for rows in held(call, parts, numbers, categories, SAMPLE_ROWS):
            fitted = call.engine.resources.map(partial(fit, rows), rows.spans)
            for g, model in zip(rows.spans, fitted, strict=True):
                models |= {g: model} if model else {}
                advance()
    return models


def _measured(
    training: Dataset,
    weights: Mapping[str, float],
    options: Mapping[str, Any],
    rows: Held,
    span: slice,
    numbers: Sequence[str],
    categories: Mapping[str, Sequence[Value]],
) -> tuple[Space, Cells]:
    """What `space.measure` finds by aggregates, and the columns of the encoded table."""
    numeric, w = [feature for feature in training.features if not feature.categorical], rows.w[span]
    values = rows.numbers[[numbers.index(feature.name) for feature in numeric], span]
    for cells, feature in zip(values, numeric, strict=True):
        if feature.present and feature.low == feature.high:  # it may be constant only within rounding
            cells[~np.isnan(cells)] = feature.range[0]
    missing, total = np.isnan(values), float(w.sum())
    present = np.maximum(~missing @ w, 1e-300)
    means = np.where(missing, 0, values) @ w / present
    deviations = np.sqrt(np.square(np.where(missing, 0, values - means[:, None])) @ w / present)
    scaled = [
        as_number(feature, mean, deviation, weights, options)
        for feature, mean, deviation in zip(numeric, means.tolist(), deviations.tolist(), strict=True)
    ]
    coded, counted = [], []
    for feature in (feature for feature in training.features if feature.categorical):
        shared = rows.codes[[*categories].index(feature.name), span]
        used = np.union1d(0, shared)
        coded.append(codes := np.searchsorted(used, shared))
        labels = [categories[feature.name][code - 1] for code in used[1:]]
        sums = np.bincount(codes, w)[1:].tolist()
        counted.append(as_category(training, feature, dict(zip(labels, sums, strict=True)), total))
    space = space_of(training, scaled, counted, total, weights, options)
    return space, Cells(values, coded, w, np.ones(len(w)))
