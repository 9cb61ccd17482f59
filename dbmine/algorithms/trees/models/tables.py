"""A tree's tables for `details`. A node's number is its position plus 1, as in the `leaf` of a prediction."""

from __future__ import annotations

from collections import Counter
from typing import Any

from dbmine.algorithms.trees.models.nodes import Node
from dbmine.algorithms.trees.models.stored import StoredTree
from dbmine.columns.types import label
from dbmine.engines.tables import Rows, Schema
from dbmine.models.trees.conditions import Path, branches, leaf_paths


def prediction_type(tree: StoredTree) -> str:
    return tree.target.type if tree.target.classifies else "DOUBLE"


def nodes(tree: StoredTree) -> Rows:
    place = {
        "node": "INTEGER",
        "parent": "INTEGER",
        "depth": "INTEGER",
        "condition": "VARCHAR",
        "is_leaf": "BOOLEAN",
    }
    split = {"split_column": "VARCHAR", "threshold": "VARCHAR", "gain": "DOUBLE", "complexity": "DOUBLE"}
    conditions = {
        position: tree.wording(node.splits[0].feature, condition)
        for node in tree.nodes
        if node.splits
        for position, condition in zip(
            node.children, branches(node.splits[0], len(node.children)), strict=True
        )
    }
    lines = [
        (at + 1, None if parent < 0 else parent + 1, depth, conditions.get(at), not node.children)
        + (*outcome(tree, node), *_split(tree, at), *rate_and_lift(tree, node))
        for at, (node, parent, depth) in enumerate(
            zip(tree.nodes, tree.tree.parent, tree.tree.depths, strict=True)
        )
    ]
    return Rows({**place, **_outcome_schema(tree), **split, **_rate_schema(tree)}, lines)


def rules(tree: StoredTree) -> Rows:
    lines = []
    for position, path in leaf_paths(tree.tree):
        node, condition = tree.nodes[position], path_text(tree, path)
        rule = f"IF {condition} THEN {tree.target.name} = {tree.target.column.show(node.prediction)}"
        support = node.weight / tree.nodes[0].weight
        lines.append(
            (position + 1, rule, condition, *outcome(tree, node), support, _rule_sql(tree, position, path))
            + rate_and_lift(tree, node)
        )
    return Rows(rules_schema(tree, "leaf"), lines)


def rules_schema(tree: StoredTree, number: str) -> Schema:
    start = {number: "INTEGER", "rule": "VARCHAR", "condition": "VARCHAR"}
    end = {"support": "DOUBLE", "condition_sql": "VARCHAR"}
    return {**start, **_outcome_schema(tree), **end, **_rate_schema(tree)}


def rate_and_lift(tree: StoredTree, node: Node) -> tuple[float, ...]:
    """Of two classes, the positive one's share of a node, and that over its share of all the rows."""
    if (positive := tree.target.positive) is None:
        return ()
    rate, overall = (each.classes[positive] / each.weight for each in (node, tree.nodes[0]))
    return rate, rate / overall if overall else 0.0


def _rate_schema(tree: StoredTree) -> Schema:
    return {} if tree.target.positive is None else {"rate": "DOUBLE", "lift": "DOUBLE"}


def path_text(tree: StoredTree, path: Path) -> str:
    terms = [tree.wording(*term) for term in path.items()]
    return " AND ".join(f"({t})" if t.endswith(" or NULL") and len(terms) > 1 else t for t in terms) or "TRUE"


def importance(tree: StoredTree) -> Rows:
    """Each column's share of all the gain. A surrogate earns a split's gain times its adjusted agreement."""
    gains, uses = (
        [0.0] * len(tree.about.inputs),
        Counter(node.splits[0].feature for node in tree.nodes if node.splits),
    )
    for node in tree.nodes:
        for split in node.splits:
            gains[split.feature] += max(node.gain, 0) * node.weight * split.adjusted_agreement
    total = sum(gains) or 1.0
    lines = [
        (column.name, gains[at] / total, gains[at], uses[at]) for at, column in enumerate(tree.about.inputs)
    ]
    schema = {"column_name": "VARCHAR", "importance": "DOUBLE", "gain": "DOUBLE", "splits": "INTEGER"}
    return Rows(schema, sorted(lines, key=lambda line: -line[1]))


def candidates(tree: StoredTree) -> Rows:
    lines = [
        (position + 1, tree.about.inputs[column].name, score, column == split.feature, *statistics)
        for position, found in zip(tree.diagnostics.scored, tree.diagnostics.candidates, strict=True)
        for split in tree.tree.splits_at[position][:1]
        for column, (score, *statistics) in enumerate(zip(*found, strict=True))
    ]
    schema = {"node": "INTEGER", "column_name": "VARCHAR", "score": "DOUBLE", "chosen": "BOOLEAN"}
    return Rows(schema | dict.fromkeys(tree.figure_names, "DOUBLE"), lines)


def _outcome_schema(tree: StoredTree) -> Schema:
    spread = (
        {"probability": "DOUBLE", "class_weights": "DOUBLE[]"}
        if tree.target.classifies
        else {"variance": "DOUBLE"}
    )
    return {"rows": "BIGINT", "weight": "DOUBLE", "prediction": prediction_type(tree), **spread}


def outcome(tree: StoredTree, node: Node) -> tuple[Any, ...]:
    spread = (node.probability, node.classes) if tree.target.classifies else (node.variance,)
    return node.rows, node.weight, node.prediction, *spread


def _split(tree: StoredTree, position: int) -> tuple[Any, ...]:
    if not (node := tree.nodes[position]).splits:
        return None, None, None, None
    split = node.splits[0]
    return (
        tree.about.inputs[split.feature].name,
        ", ".join(map(label, split.thresholds)) or None,
        node.gain,
        tree.diagnostics.complexity[position] if tree.diagnostics.complexity else None,
    )


def _rule_sql(tree: StoredTree, position: int, path: Path) -> str:
    """A DuckDB condition that is true for exactly the rows that reach a leaf."""
    from dbmine.models.plans.builder import ExpressionBuilder
    from dbmine.models.plans.nodes import all_of
    from dbmine.models.trees.scoring import column_tests, reaches, satisfies_all

    spell, columns, flat, steps = ExpressionBuilder(), tree.about.inputs, tree.tree, []
    while position:
        steps.append(position)
        position = flat.parent[position]
    if tree.blends or all(flat.splits_at[flat.parent[at]][0].missing is not None for at in steps):
        return spell.text_of(all_of(satisfies_all(spell, columns, path)))
    # Where surrogates or the majority decide, a row's way depends on other columns, and bounds do not merge.
    test = column_tests(spell, columns)
    return spell.text_of(all_of([reaches(flat, test, at) for at in reversed(steps)]))
