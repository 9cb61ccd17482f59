"""A scikit-learn Pipeline: what its scalers, imputers and encoders make of each raw column."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.algorithms.imports.features import Feature, Lookup, Numeric, Operation, inexact
from dbmine.algorithms.imports.foreign import Foreign, Trees, unboxed
from dbmine.algorithms.imports.readers.sklearn import names_of
from dbmine.columns.types import Value
from dbmine.errors import Error

Features = Sequence[Feature]


def from_object(pipeline: Any, last: Foreign) -> Foreign:
    """`last` is what was read from the pipeline's final step."""
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    if not steps:
        return last
    if last.features is not None:
        raise inexact("a Pipeline whose last step is a Pipeline", "List all the steps in one.")
    if not hasattr(steps[0], "n_features_in_"):
        raise Error("this Pipeline is not fitted.")
    n_columns = steps[0].n_features_in_
    examples: dict[int, Value] = {}
    features = _chained(steps, [*map(Numeric, range(n_columns))], examples)
    if len(features) != last.n_columns:
        raise inexact(f"a Pipeline whose steps give {len(features):,} features for {last.n_columns:,}")
    body = last.body
    if last.library == "XGBoost" and isinstance(body, Trees) and any(map(_is_sparse, steps)):
        # To XGBoost, a cell that a sparse matrix leaves out is missing.
        trees = [replace(tree, zero_missing=np.ones(len(tree.left), np.bool_)) for tree in body.trees]
        body = replace(body, trees=trees)

    def predict(rows: Any) -> Any:
        assert last.predict
        return last.predict(pipeline[:-1].transform(rows))

    return replace(
        last,
        estimator=f"{last.estimator} in a Pipeline",
        body=body,
        n_columns=n_columns,
        names=names_of(steps[0]),
        features=features,
        examples=examples,
        predict=predict,
    )


def _is_sparse(step: Any) -> bool:
    if type(step).__name__ == "Pipeline":
        return any(_is_sparse(inner) for _, inner in step.steps)
    return bool(getattr(step, "sparse_output_", getattr(step, "sparse_output", False)))


def _chained(steps: Sequence[Any], features: Features, examples: dict[int, Value]) -> Features:
    """Adds to `examples` a category of each column that is encoded on the way."""
    for step in steps:
        if step in (None, "passthrough"):
            continue
        kind = type(step).__name__
        known = ["Pipeline", "ColumnTransformer", *_STEPS]
        if kind not in known or not type(step).__module__.startswith("sklearn."):
            raise inexact(f"the Pipeline step {kind}", f"These can: {', '.join(known)}.")
        if kind == "Pipeline":
            features = _chained([inner for _, inner in step.steps], features, examples)
        elif kind == "ColumnTransformer":
            features = _columns(step, features, examples)
        else:
            for feature, categories in zip(features, getattr(step, "categories_", ()), strict=False):
                if not _is_blank(categories[0]):
                    examples.setdefault(feature.column, unboxed(categories[0]))
            features = _STEPS[kind](step, features)
    return features


def _columns(step: Any, features: Features, examples: dict[int, Value]) -> Features:
    found: list[Feature] = []
    for name, inner, _ in step.transformers_:
        if inner != "drop" and (chosen := [features[at] for at in step._transformer_to_input_indices[name]]):
            made = _chained([inner], chosen, examples)
            weight = (step.transformer_weights or {}).get(name)
            found += made if weight is None else _each(made, "multiply", [weight] * len(made))
    return found


def _each(features: Features, operation: Operation, operands: Any, negated: bool = False) -> Features:
    if operands is None:
        return features
    numbers = np.asarray(operands, np.float64) * (-1 if negated else 1)
    if operation != "add" and not (numbers > 0).all():
        raise inexact("a scale that is not a positive number")
    return [feature.then(operation, x) for feature, x in zip(features, numbers.tolist(), strict=True)]


def _standard(step: Any, features: Features) -> Features:
    return _each(_each(features, "add", step.mean_ if step.with_mean else None, True), "divide", step.scale_)


def _robust(step: Any, features: Features) -> Features:
    return _each(_each(features, "add", step.center_, True), "divide", step.scale_)


def _min_max(step: Any, features: Features) -> Features:
    if step.clip:
        raise inexact("a MinMaxScaler with clip=True")
    return _each(_each(features, "multiply", step.scale_), "add", step.min_)


def _max_abs(step: Any, features: Features) -> Features:
    if getattr(step, "clip", False):
        raise inexact("a MaxAbsScaler with clip=True")
    return _each(features, "divide", step.scale_)


def _function(step: Any, features: Features) -> Features:
    """Without a function, it is how a ColumnTransformer holds "passthrough"."""
    if step.func is not None:
        raise inexact("a FunctionTransformer", "Compute that column in SQL, and fit on the result.")
    return features


def _selected(step: Any, features: Features) -> Features:
    return [features[at] for at in step.get_support(indices=True)]


def _is_blank(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value


def _imputer(step: Any, features: Features) -> Features:
    if not _is_blank(step.missing_values):
        raise inexact(f"a SimpleImputer with missing_values={step.missing_values!r}")
    pairs = zip(features, step.statistics_.tolist(), strict=True)
    filled = [feature.then("fill", fill) for feature, fill in pairs if not _is_blank(fill)]
    return [
        *filled,
        *(features[at].then("flag") for at in (step.indicator_.features_ if step.add_indicator else ())),
    ]


def _category(value: Any) -> Any:
    return None if _is_blank(value) else unboxed(value)


def _groups(step: Any, at: int) -> tuple[list[list[Any]], Lookup, bool]:
    """The categories of each code, an empty table for them, and whether the last are the infrequent."""
    categories = [*map(_category, step.categories_[at])]
    rare = getattr(step, "infrequent_categories_", None)
    rare = [] if rare is None or rare[at] is None else [*map(_category, rare[at])]
    if categories.count(None) > 1:
        raise inexact("an encoder that tells None from NaN, which are both NULL in SQL,")
    grouped = set(rare)
    groups = [[x] for x in categories if x not in grouped] + [rare] * bool(rare)
    blank = None if any(x is None for x in step.categories_[at]) else math.nan
    return groups, Lookup(0, {}, 0.0, 0.0, tuple(x for x in categories if x is not None), blank), bool(rare)


def _one_hot(step: Any, features: Features) -> Features:
    found = []
    for at, feature in enumerate(features):
        groups, table, has_rare = _groups(step, at)
        dropped = None if step.drop_idx_ is None else step._drop_idx_after_grouping[at]
        has_blank = any(None in group for group in groups)
        for code, group in enumerate(groups):
            takes_unseen = (
                has_rare and group is groups[-1] and step.handle_unknown in ("infrequent_if_exist", "warn")
            )
            numbers = dict.fromkeys(table.known if takes_unseen else (), 0.0)
            numbers |= {x: 1.0 for x in group if x is not None}
            missing = float(None in group if has_blank else takes_unseen)
            if code != dropped:
                found.append(
                    feature.encoded(
                        replace(table, numbers=numbers, missing=missing, other=float(takes_unseen))
                    )
                )
    return found


def _ordinal(step: Any, features: Features) -> Features:
    found = []
    other = float(step.unknown_value) if step.handle_unknown == "use_encoded_value" else math.nan
    for at, feature in enumerate(features):
        groups, table, _ = _groups(step, at)
        if any(None in group for group in groups) and len(groups[-1]) > 1:
            raise inexact("an OrdinalEncoder with both infrequent and missing categories")
        numbers = {x: float(code) for code, group in enumerate(groups) for x in group}
        missing = numbers.pop(None, other)
        if table.blank is not None and len(table.known) < len(step.categories_[at]):
            missing = float(step.encoded_missing_value)  # which is for NaN: None is a category like any other
        found.append(feature.encoded(replace(table, numbers=numbers, missing=missing, other=other)))
    return found


_STEPS: dict[str, Callable[[Any, Features], Features]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "FunctionTransformer": _function,
    **dict.fromkeys(["VarianceThreshold", "SelectKBest", "SelectFromModel"], _selected),
}
