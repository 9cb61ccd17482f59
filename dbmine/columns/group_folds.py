"""The folds of many groups in one query, each as `k_folds` would deal that group alone."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from dbmine.columns.copies import Alike, are_true_copies, with_target
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import Folds, each_in_turn, in_turn
from dbmine.columns.parts import Parts
from dbmine.columns.sampling import SMALL, key_scale, keyed_by, scaled_key, tie_breakers, whole_number
from dbmine.engines.fragments import Sql, name, sql, subquery


def group_folds(parts: Parts, count: int) -> tuple[Sql, dict[int, Folds]]:
    """`parts.rows` with a `fold`, to follow FROM, and the groups that it holds.

    Those that are dealt in another way are left out: by key or time, with true copies, or too large.
    """
    whole, engine, count = parts.whole, parts.whole.engine, max(count, 2)

    @cache
    def equal_pairs(*columns: Sql) -> dict[int, Alike]:
        cells = with_target(whole, columns)
        query = engine.step("groups/equal_pairs", rows=parts.rows, columns=columns, with_target=cells)
        return {g: Alike(*sums) for g, *sums in engine.fetch(query)}

    def of_group(g: int, *column_sets: list[Sql]) -> list[Alike]:
        return [equal_pairs(*columns).get(g, Alike()) for columns in column_sets]

    scaled = [
        at for at, feature in enumerate(whole.features) if feature.column.family not in ("text", "boolean")
    ]
    scales = {
        g: found
        for g, own in parts.datasets.items()
        if g not in parts.rounded
        and _dealt_plainly(whole, own, count)
        and None not in (found := [key_scale(own.features[at]) for at in scaled])
        and not are_true_copies(own, partial(of_group, g))
    }
    if not scales:
        return parts.rows, {}
    table = {
        f"scale_{at}": np.array(each)
        for at, each in zip(scaled, zip(*scales.values(), strict=True), strict=True)
    }
    listed = engine.upload({"listed": np.array([*scales]), **table})
    rows = sql(
        "(SELECT * FROM {rows} AS parted JOIN {listed} AS scales ON g = listed)",
        rows=parts.rows,
        listed=listed,
    )
    keys = [
        scaled_key(feature, name(f"scale_{at}")) if at in scaled else whole_number(whole, feature)
        for at, feature in enumerate(whole.features)
    ]
    columns, order = [*whole.columns, name("g")], tie_breakers(whole)
    keyed = keyed_by(replace(in_turn(whole), rows=rows), keys)
    keyed = engine.step(
        "columns/copies_apart", columns=columns, alike=sql("g, row_key"), order=order, keyed=keyed
    )
    drawn = engine.step("columns/draw", columns=columns, keyed=keyed)
    order = [*[name("y")] * whole.classifies, name("draw"), *order]
    dealt = subquery(engine.step("groups/deal_folds", columns=columns, order=order, folds=count, drawn=drawn))
    folds = Folds(dealt, each_in_turn(count), f"{count}-fold cross-validation")
    return dealt, dict.fromkeys(scales, folds)


def _dealt_plainly(whole: Dataset, own: Dataset, count: int) -> bool:
    width = len(own.features)
    small = count <= own.count <= SMALL // max(width, 2)
    return small and 0 < width == len(whole.features) and not (own.keys or own.time)
