"""CatBoost, for numeric and one-hot features: the JSON of `save_model`, and live models."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dbmine.algorithms.ensembles.tree_sum import Link
from dbmine.algorithms.imports.features import Lookup, inexact
from dbmine.algorithms.imports.foreign import (
    Foreign,
    ForeignTree,
    Ints,
    Trees,
    flattened,
    floats,
    ints,
    singles,
    within_limit,
)
from dbmine.call import Call
from dbmine.columns.types import Value, label, plain
from dbmine.engines.fragments import name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error

_LINKS: dict[str, Link] = {
    **dict.fromkeys(["RMSE", "MAE", "Quantile", "MAPE", "Huber", "Expectile", "Lq", "LogCosh"], "identity"),
    **dict.fromkeys(["YetiRank", "PairLogit", "QueryRMSE"], "identity"),
    **dict.fromkeys(["Poisson", "Tweedie"], "log"),
    **dict.fromkeys(["Logloss", "CrossEntropy"], "logit"),
    "MultiClass": "softmax",
}
_PREDICTIONS = {
    "identity": "RawFormulaVal",
    "log": "Exponent",
    "logit": "Probability",
    "softmax": "Probability",
}
_MOST_CATEGORIES = 10_000


def from_object(call: Call, model: Any, source: Table | None) -> Foreign:
    if not getattr(model, "is_fitted", bool)():
        raise Error(f"this {type(model).__name__} is not a fitted model.")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=_categories(call, model, source))
        found = from_json(json.loads(path.read_bytes()))
    assert isinstance(found.body, Trees)
    predict = partial(
        import_module("catboost").CatBoost.predict, model, prediction_type=_PREDICTIONS[found.body.link]
    )
    return replace(found, estimator=type(model).__name__, predict=predict)


def _categories(call: Call, model: Any, source: Table | None) -> Any:
    """A Pool of the source's categories. CatBoost keeps only their hashes, and names those of a Pool."""
    categorical = model.get_cat_feature_indices()
    if not categorical or source is None:
        return None
    lists = {}
    for at in categorical:
        query = sql(
            "SELECT DISTINCT {column} FROM {rows} AS source WHERE {column} IS NOT NULL LIMIT {most}",
            column=name(source.find(model.feature_names_[at])),
            rows=source.sql,
            most=_MOST_CATEGORIES,
        )
        lists[at] = [
            str(x) if isinstance(x, bool) else label(plain(x)) for (x,) in call.engine.fetch(query)
        ] or [""]
    rows = np.zeros((max(map(len, lists.values())), len(model.feature_names_)), object)
    for at, own in lists.items():
        rows[:, at] = np.resize(np.array(own, object), len(rows))
    return import_module("catboost").Pool(rows, cat_features=categorical, feature_names=model.feature_names_)


def from_json(document: Mapping[str, Any]) -> Foreign:
    info, about = document["features_info"], document["model_info"]
    if info.get("ctrs") or info.get("text_features") or info.get("embedding_features"):
        raise inexact(
            "a CatBoost model with target statistics, texts or embeddings",
            "Raise one_hot_max_size above the number of categories.",
        )
    if (loss := about["params"]["loss_function"]["type"]) not in _LINKS:
        raise inexact(f'the CatBoost loss "{loss:.80}"')
    unit, base = document["scale_and_bias"]
    within_limit(len(base), "classes")
    if (len(base) > 1) != (loss == "MultiClass"):
        raise ValueError("its biases do not match its loss")
    reader = _Reader(info, len(base))
    listed = document.get("oblivious_trees") or document["trees"]
    within_limit(len(listed), "trees")
    trees = [*map(reader.symmetric if document.get("oblivious_trees") else reader.nested, listed)]
    body = Trees(trees, floats(base).tolist(), _LINKS[loss], float(unit), "float32")
    features = sorted(
        [*reader.numeric.values(), *reader.categorical.values()], key=lambda f: f["flat_feature_index"]
    )
    if [feature["flat_feature_index"] for feature in features] != [*range(len(features))]:
        raise inexact("a CatBoost model that does not list all its features")
    names = [feature.get("feature_id", "") for feature in features]
    named = all(names) and names != [*map(str, range(len(names)))]
    classes = about.get("class_params", {}).get("class_names") or range(body.n_classes)
    classes = classes if body.n_classes else ()
    return Foreign("CatBoost", "model", body, len(names), names if named else None, classes, reader.codings())


class _Reader:
    """A row goes right where it is above a border, or has a one-hot category."""

    def __init__(self, info: Mapping[str, Any], n_outputs: int) -> None:
        self.n_outputs = n_outputs
        self.numeric = {each["feature_index"]: each for each in info.get("float_features", ())}
        self.categorical = {each["feature_index"]: each for each in info.get("categorical_features", ())}
        self.names = {each["hash"] % 2**32: each["value"] for each in info.get("cat_features_hash", ())}
        self.codes: dict[int, dict[Value, int]] = {
            f["flat_feature_index"]: {} for f in self.categorical.values()
        }

    def codings(self) -> dict[int, Lookup]:
        """NULL, which CatBoost refuses, is like an unseen category."""
        return {
            at: Lookup(0, codes, -1, -1, tuple(codes) or ("",), math.nan, "objects")
            for at, codes in self.codes.items()
        }

    def symmetric(self, tree: Mapping[str, Any]) -> ForeignTree:
        """The last split is the root's, since the first gives the lowest bit of a leaf's number."""
        splits, values = (
            (tree.get("splits") or [])[::-1],
            floats(tree["leaf_values"]).reshape(-1, self.n_outputs),
        )
        if len(values) != 2 ** min(len(splits), 32):
            raise ValueError("a tree's leaves do not match its depth")
        inner = [split for level, split in enumerate(splits) for _ in range(2**level)]
        left = ints([*range(1, 2 * len(inner), 2), *[-1] * len(values)])
        values, covers = (
            np.pad(values, ((len(inner), 0), (0, 0))),
            np.pad(floats(tree["leaf_weights"]), (len(inner), 0)),
        )
        return self._tree(left, [*inner, *[None] * (len(inner) + 1)], values, covers)

    def nested(self, root: Mapping[str, Any]) -> ForeignTree:
        nodes, left, _ = flattened(
            root, lambda node: [node["left"], node["right"]] if "split" in node else []
        )
        values = [np.broadcast_to(floats(node.get("value", 0)), self.n_outputs) for node in nodes]
        covers = [node.get("weight", 0) for node in nodes]
        return self._tree(left, [node.get("split") for node in nodes], floats(values), floats(covers))

    def _tree(self, left: Ints, splits: Sequence[Any], values: Any, covers: Any) -> ForeignTree:
        size, right, listed = len(left), left + 1, {}
        feature, border, missing_left = np.zeros(size, np.int64), np.zeros(size), np.zeros(size, np.bool_)
        for node, split in enumerate(splits):
            if split is None:
                continue
            if split["split_type"] == "FloatFeature":
                own = self.numeric[split["float_feature_index"]]
                border[node], missing_left[node] = split["border"], own["nan_value_treatment"] != "AsTrue"
            elif split["split_type"] == "OneHotFeature":
                own = self.categorical[split["cat_feature_index"]]
                listed[node] = [self._code(own, split["value"])]
                left[node], right[node] = right[node], left[node]
            else:
                raise inexact(f'the CatBoost split "{split["split_type"]:.80}"')
            feature[node] = own["flat_feature_index"]
        gains = _gains(np.minimum(left, right), values, covers)
        return ForeignTree(
            left, right, feature, singles(border), missing_left, values, covers, gains, listed=listed
        )

    def _code(self, feature: Mapping[str, Any], hashed: int) -> int:
        if hashed % 2**32 not in self.names:
            raise Error(
                f'CatBoost keeps only hashes of the categories of "{feature.get("feature_id")}". Give '
                "the live model with a source that has them all, or save the file with the training pool."
            )
        codes = self.codes[feature["flat_feature_index"]]
        return codes.setdefault(self.names[hashed % 2**32], len(codes))


def _gains(first: Ints, values: Any, covers: Any) -> Any:
    """CatBoost records no gains, so a split's is the weighted variance between its two sides."""
    weights, sums = covers.copy(), values * covers[:, None]
    inner = np.flatnonzero(first >= 0)
    for node, child in zip(inner[::-1].tolist(), first[inner[::-1]].tolist(), strict=True):
        weights[node], sums[node] = weights[child] + weights[child + 1], sums[child] + sums[child + 1]
    squares, gains = np.nan_to_num((sums**2).sum(axis=1) / weights), np.zeros(len(first))
    gains[inner] = squares[first[inner]] + squares[first[inner] + 1] - squares[inner]
    return gains
