"""Brute force, row by row, for the trees to be compared with."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa

FULL = {"cp": 0, "min_samples_split": 2, "min_samples_leaf": 1, "prune": "none"}


def random_table(seed, rows, classes, levels=5, weighted=False):
    """Mixed columns, some with NULLs, that say something of `y`."""
    chance = np.random.default_rng(seed)
    real, skewed = chance.normal(size=rows), chance.lognormal(size=rows)
    small, large = chance.integers(0, 9, rows), chance.integers(-(10**12), 10**12, rows)
    kind = chance.integers(0, levels, rows)
    y = real + kind % 3 * 0.7 + np.log(skewed) * (small > 3) + chance.normal(size=rows)
    columns = {
        "real": real,
        "skewed": skewed,
        "small": small,
        "large": large,
        "kind": [f"k{k}" for k in kind],
    }
    columns["echo"] = real + 0.3 * chance.normal(size=rows)
    table = {
        key: pa.array(x, mask=chance.random(rows) < chance.choice([0, 0.2])) for key, x in columns.items()
    }
    table["y"] = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    return pa.table({**table, **({"w": chance.random(rows) + 0.1} if weighted else {})})


def impurity(rows, criterion):
    """Times the weight."""
    weight = sum(row.get("w", 1) for row in rows)
    if criterion == "squared":
        mean = sum(row.get("w", 1) * row["y"] for row in rows) / weight
        return sum(row.get("w", 1) * (row["y"] - mean) ** 2 for row in rows)
    classes = Counter()
    for row in rows:
        classes[row["y"]] += row.get("w", 1)
    if criterion == "gini":
        return weight * (1 - sum((part / weight) ** 2 for part in classes.values()))
    return -sum(part * math.log2(part / weight) for part in classes.values())


def best_gain(rows, column, criterion, leaf=1):
    """Over every cut with NULL on either side, or every subset with NULL as a category."""
    values = sorted({row[column] for row in rows} - {None})
    if column == "kind":
        sets = [set(left) for size in range(1, len(values) + 1) for left in combinations(values, size)]
    else:
        sets = [set(values[:size]) for size in range(1, len(values) + 1)]
    gains = []
    for chosen in [*sets, *(left | {None} for left in sets)]:
        left = [row for row in rows if row[column] in chosen]
        right = [row for row in rows if row[column] not in chosen]
        if min(len(left), len(right)) >= leaf:
            gains.append(impurity(rows, criterion) - impurity(left, criterion) - impurity(right, criterion))
    return max(gains, default=None)


def rows_by_node(model, table):
    """The rows that the model's own SQL sends through each node, by node number."""
    scored, reached = model.predict(table).to_arrow_table().to_pylist(), {}
    parents = dict(model.details("nodes").select("node, parent").fetchall())
    for row in scored:
        node = row["leaf"]
        while node:
            reached.setdefault(node, []).append(row)
            node = parents[node]
    return reached


def shape(model):
    tree = model.fitted.tree
    tests = [[split[:6] for split in splits] for splits in tree.splits_at]
    return list(zip(tree.rows, tree.default, tests, strict=True))
