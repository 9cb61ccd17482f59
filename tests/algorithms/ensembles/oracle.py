"""A plain booster that tries every split of every leaf, with no bins, samples or integers."""

from itertools import combinations

import numpy as np


def derivatives(loss, y, margin):
    """Each of shape (n_rows, n_outputs)."""
    if loss == "squared":
        return margin - y, np.ones_like(y)
    if loss == "poisson":
        return np.exp(margin) - y, np.exp(margin)
    p = link(loss, margin)
    return p - y, p * (1 - p)


def link(loss, margin):
    if loss == "softmax":
        return np.exp(margin) / np.exp(margin).sum(axis=1, keepdims=True)
    return {"squared": margin, "poisson": np.exp(margin), "logistic": 1 / (1 + np.exp(-margin))}[loss]


def sides(column):
    """Every way to send rows left. NaN goes either way, and a text column has any subset."""
    if column.dtype == object:
        values = sorted(set(column))
        return [np.isin(column, some) for k in range(1, len(values)) for some in combinations(values, k)]
    missing = np.isnan(column)
    return [
        (column <= cut) | (missing & left) for cut in np.unique(column[~missing]) for left in (False, True)
    ]


def tree(columns, g, h, max_leaves, max_depth, l2, min_rows, min_hessian):
    """Each row's Newton step."""

    def score(rows):
        return (g[rows].sum(axis=0) ** 2 / (h[rows].sum(axis=0) + l2)).sum()

    def allowed(rows):
        return rows.sum() >= min_rows if min_rows > 1 else h[rows].sum() > min_hessian

    def best(rows, depth):
        splits = [(rows & left, rows & ~left) for column in columns for left in sides(column)]
        splits = [pair for pair in splits if all(map(allowed, pair))] if depth < max_depth else []
        gains = [(score(left) + score(right) - score(rows), left, right) for left, right in splits]
        return (*max(gains, key=lambda found: found[0], default=(0, None, None)), rows, depth)

    leaves = [best(np.ones(len(g), bool), 0)]
    while len(leaves) < max_leaves:
        leaves.sort(key=lambda leaf: leaf[0])
        if leaves[-1][0] <= 1e-9:
            break
        _, left, right, _, depth = leaves.pop()
        leaves += [best(left, depth + 1), best(right, depth + 1)]
    steps = np.zeros_like(g)
    for *_, rows, _ in leaves:
        steps[rows] = -g[rows].sum(axis=0) / (h[rows].sum(axis=0) + l2)
    return steps


def boost(columns, y, w, loss, trees, learning_rate, max_leaves=99, max_depth=99, l2=5, min_samples_leaf=1):
    """The predictions for the training rows. `y` is (n_rows, n_outputs)."""
    mean = np.average(y, axis=0, weights=w)
    margin = np.zeros_like(y) + (
        mean if loss == "squared" else np.log(mean / (1 - mean) if loss == "logistic" else mean)
    )
    for _ in range(trees):
        g, h = (x * w[:, None] for x in derivatives(loss, y, margin))
        steps = learning_rate * tree(columns, g, h, max_leaves, max_depth, l2, min_samples_leaf, 0.5)
        margin += steps.round(3) if loss == "softmax" else steps  # leaves of many classes are thousandths
    return link(loss, margin)
