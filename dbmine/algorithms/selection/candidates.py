"""What is worth trying: the algorithms that suit a table, and the options that matter to each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.errors import Error

MAX_CANDIDATES = 1_000
_KNN_CELLS = 200_000
"""A k-NN model holds its rows, so it is offered only while it stays small enough to export."""


@dataclass(frozen=True, eq=False)
class Candidate:
    algorithm: str
    options: Mapping[str, Any] = field(default_factory=dict)
    readable: bool = False


BASELINE = Candidate("cart", {"max_depth": 0})

_GRIDS: dict[str, dict[str, list[Any]]] = {
    "gradient_boosting": {"max_leaves": [None, 6, 96], "l2": [None, 40]},
    "random_forest": {"min_samples_leaf": [None, 5, 20], "max_features": [None, 0.7]},
    "cart": {"min_samples_leaf": [None, 20, 100], "max_depth": [None, 4, 8]},
    "c45": {"confidence": [None, 0.05], "min_samples_leaf": [None, 10, 50]},
    "chaid": {"max_depth": [None, 3], "alpha_split": [None, 0.001]},
    "id3": {"max_depth": [None, 2, 3, 5]},
    "one_r": {"min_bucket": [None, 20, 100]},
    "linear": {"l2": [None, 0.1, 10, 100]},
    "naive_bayes": {"laplace": [None, 0.1, 10]},
    "knn": {"k": [None, 15, 50], "vote": [None, "distance"]},
    "mlp": {"hidden": [None, [32], [100, 50]], "l2": [None, 1]},
}
"""None stands for the option's default."""


def suited(call: Call, training: Dataset, effort: int) -> list[Candidate]:
    """The simplest come first, since ties go to the first."""
    found = [Candidate("cart", {"max_depth": 3}, readable=True), Candidate("linear", readable=True)]
    found += [Candidate("naive_bayes")] if training.classifies else []
    found += [Candidate("gradient_boosting")]
    found += [Candidate("random_forest")] if effort > 1 else []
    if effort > 2 and call.streams:
        found += [Candidate("mlp")]
        found += (
            [Candidate("knn", {"k": 15})] if training.count * len(training.features) <= _KNN_CELLS else []
        )
    return found


def usual_grid(algorithm: str, fixed: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Without the options that the user has settled."""
    return {option: tried for option, tried in _GRIDS.get(algorithm, {}).items() if fixed.get(option) is None}


def combinations(algorithm: str, grid: Mapping[str, list[Any]]) -> list[Candidate]:
    if empty := [option for option, tried in grid.items() if not tried]:
        raise Error(f"grid has no value for {empty[0]}.")
    if (count := math.prod(map(len, grid.values()))) > MAX_CANDIDATES:
        raise Error(
            f"grid has {count:,} combinations, and the limit is {MAX_CANDIDATES:,}. Try fewer values."
        )
    return [
        Candidate(algorithm, {option: x for option, x in zip(grid, values, strict=True) if x is not None})
        for values in product(*grid.values())
    ]


def variations(candidate: Candidate, every: bool) -> list[Candidate]:
    """Others of its algorithm: the whole usual grid, or those that change one option."""
    others = combinations(candidate.algorithm, usual_grid(candidate.algorithm, {}))
    return [c for c in others if c.options != candidate.options and (every or len(c.options) <= 1)]
