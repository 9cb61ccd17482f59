"""From `cart`'s options to a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dbmine.algorithms.trees.completing import with_class_rows, with_own_rows
from dbmine.algorithms.trees.fitting import class_totals, losses, tree_inputs, with_costs
from dbmine.algorithms.trees.growing.finishing import finished
from dbmine.algorithms.trees.methods.cart.design_effect import unit_weights
from dbmine.algorithms.trees.methods.cart.fit import Fit, fit
from dbmine.algorithms.trees.methods.cart.model import Cart
from dbmine.algorithms.trees.methods.cart.rare import RareOutcomeRule
from dbmine.algorithms.trees.methods.cart.risks import Risk
from dbmine.algorithms.trees.methods.cart.rule import FREE_CATEGORIES, CartRule
from dbmine.algorithms.trees.methods.cart.validation import Pruning, plan_validation
from dbmine.algorithms.trees.splits.criteria import Entropy, Gini, SquaredError
from dbmine.backends.partition import is_small
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import FOLD_LABEL
from dbmine.columns.preparation import prepare
from dbmine.columns.repeats import repeated
from dbmine.engines.fragments import balanced, sql, subquery
from dbmine.engines.tables import Table
from dbmine.errors import plural
from dbmine.models.fitted import About

_DEFAULT_LEAF = 5
_RARE = 0.05
"""An outcome is rare if all the classes but the largest have less than this share of the weight."""


@dataclass(frozen=True)
class Limits:
    """The options, as given."""

    max_depth: int | None
    min_samples_split: int | None
    min_samples_leaf: int | None
    cp: float | None
    cautious: bool
    max_bins: int | None

    def rule(self, training: Dataset, risk: Risk, surrogates: int | None) -> CartRule:
        rows, small = training.size, is_small(training.count, len(training.features))
        usual = (
            round(self.min_samples_split / 3) if self.min_samples_split else min(_DEFAULT_LEAF, rows // 30)
        )
        leaf = self.min_samples_leaf or max(usual, 1)
        depth = rows if self.max_depth is None else self.max_depth
        cp = _default_cp(rows, training.classifies) if self.cp is None else self.cp
        return (CartRule if risk.priors is None else RareOutcomeRule)(
            risk,
            depth,
            self.min_samples_split or 2,
            leaf,
            cp,
            surrogates,
            self.cautious,
            training.frequencies,
            small,
        )


def _default_cp(rows: int, classifies: bool) -> float:
    """Among classes, a split that puts only a row or two right is not worth growing on from."""
    return min(max(8 / rows, 1e-4), 5e-3) if classifies else 1e-4


def train(
    call: Call,
    source: Table,
    options: Mapping[str, Any],
    criterion: str,
    limits: Limits,
    pruning: Pruning,
    surrogates: int | None,
    costs: Mapping[Any, Mapping[Any, float]] | None,
) -> Cart:
    pruning.check()
    training = prepare(
        call, source, options, {FOLD_LABEL: pruning.folds} if isinstance(pruning.folds, str) else None
    )
    if surrogates is not None:
        training = _without_empty_rows(call, training)
    given = with_costs(training, costs)
    training = repeated(given) if limits.cautious or pruning.prune != "none" else given
    rule = limits.rule(training, _risk(training, criterion, limits.cautious, pruning.on_error), surrogates)
    validation = plan_validation(call, source, training, pruning, options)
    inputs = tree_inputs(call, training, limits.max_bins)
    if limits.cautious and any(each.categorical and each.size - 2 > FREE_CATEGORIES for each in inputs):
        rule = replace(rule, unit_weights=unit_weights(training))
    found = fit(call, training, inputs, rule, validation, pruning.one_se)
    if len(found.tree) == 1:
        call.note(f"The tree is a single leaf: {_why_no_split(found, rule)}.")
    model = Cart(
        About.of(call, given),
        *finished(found.tree, inputs, found.prices),
        tuple(found.subtrees),
        found.chosen.cp,
        validation.description,
    )
    return with_class_rows(model, given) if training is given else with_own_rows(model, given)


def _risk(training: Dataset, criterion: str, cautious: bool, on_error: bool) -> Risk:
    """Gini spends a rare outcome's splits on tiny pockets of it, and entropy on large differences in rate."""
    target = training.target
    assert target
    if not target.classifies:
        return Risk(SquaredError(), on_error)
    if criterion == "auto" and cautious and not on_error:
        totals = class_totals(training)
        if 0 < 1 - totals.max() / totals.sum() < _RARE:
            return Risk(Entropy(len(totals)), on_error, priors=totals / totals.sum())
    # A tree that is judged by its probabilities is the same whatever is later decided from them.
    impurity = (Entropy if criterion == "entropy" else Gini)(len(target.classes))
    return Risk(impurity, on_error, losses(target) if on_error else None)


def _without_empty_rows(call: Call, training: Dataset) -> Dataset:
    """No split or surrogate can place a row that lacks every feature."""
    engine, features = training.engine, training.features
    if not any(feature.present for feature in features) or any(f.present == training.count for f in features):
        return training
    known = balanced("OR", [sql("{x} IS NOT NULL", x=feature.value) for feature in features])
    rows = subquery(engine.step("columns/select", columns=sql("*"), table=training.rows, usable=known))
    (count,) = engine.one(engine.step("columns/aggregate", figures=sql("count(*)"), rows=rows))
    if empty := training.count - count:
        call.note(f"{plural(empty, 'row')} skipped (every feature is NULL).")
    return replace(training, rows=rows, count=count, skipped=training.skipped + empty)


def _why_no_split(found: Fit, rule: CartRule) -> str:
    root = found.tree.stats
    if len(found.subtrees) > 1:
        return "no split did better than none on held-out rows"
    if not rule.risk.of(root)[0]:
        return "the target has only one value"
    if not rule.max_depth:
        return "max_depth is 0"
    if root.size(rule.by_weight)[0] < rule.fewest_rows:
        return "there are too few rows for min_samples_split and min_samples_leaf"
    if not found.was_split:
        return f"every feature is constant, or cannot put {plural(rule.min_samples_leaf, 'row')} on each side"
    return f"no split saves more than cp ({rule.cp:g}) of the risk"
