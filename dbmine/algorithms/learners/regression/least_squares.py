"""The covariance of the encoded rows in a single pass, and the regression that follows from it."""

from dataclasses import dataclass, replace

import numpy as np

from dbmine.algorithms.learners.encoding import Encoding, Floats
from dbmine.algorithms.learners.regression.conditioning import residual_basis, rounding, square_root
from dbmine.algorithms.learners.regression.passes import MAX_LEVELS, passes
from dbmine.algorithms.learners.scaling import head_means, rough_encoding
from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.engines.fragments import name


@dataclass(frozen=True)
class Scatter:
    """Weighted sums of products about the means, of the inputs after the constant, and of the target."""

    encoding: Encoding
    weight: float
    means: Floats
    inputs: Floats
    y_mean: float
    with_y: Floats
    y_alone: float


@dataclass(frozen=True)
class Solution:
    encoding: Encoding
    weights: Floats
    loss: float
    """On the training rows: the mean log loss, or the mean squared error."""
    passes: int


def scatter(call: Call, training: Dataset) -> Scatter:
    """The pass that sums the products also gives each number's mean and deviation, so it needs no other."""
    rough = rough_encoding(call, training, MAX_LEVELS)
    start = np.zeros((1, rough.width))
    start[0, 0] = head_means(training, [name("y")])[0] if training.target else 0
    sums = passes(call, training, rough, repeated=False)(start, True)
    encoding = _standardised(rough, sums.gram)
    sums = sums.changed(rough.change_to(encoding))
    gram, with_y = sums.gram, -sums.gradient[0]
    weight, means, inputs = about_means(gram)
    y_shift = with_y[0] / weight
    y_alone = 2 * sums.loss - with_y[0] * y_shift
    return Scatter(
        encoding, weight, means, inputs, start[0, 0] + y_shift, with_y[1:] - means * with_y[0], y_alone
    )


def about_means(gram: Floats) -> tuple[float, Floats, Floats]:
    """A Gram matrix as the total weight, the other inputs' means, and their products about those."""
    means = gram[0, 1:] / gram[0, 0]
    return float(gram[0, 0]), means, gram[1:, 1:] - np.outer(means, gram[0, 1:])


def regress(call: Call, training: Dataset, l2: float) -> Solution:
    """Ridge regression. Of the solutions for collinear inputs, it gives the shortest."""
    found, count = scatter(call, training), 1
    encoding, dense = found.encoding, found.encoding.dense - 1
    basis = residual_basis(found.inputs[:dense, :dense]) if training.count > dense else None
    if basis is None:
        root, fitted = square_root(found.inputs, found.with_y, np.full(encoding.width - 1, found.weight**0.5))
        sizes = np.linalg.norm(root, axis=1)
        axes, along = root / sizes[:, None], fitted
    else:
        sizes, axes, along, count = *_by_residuals(call, training, found, basis), 2
    shrunk = along * sizes**2 / (sizes**2 + l2)
    slopes = shrunk / sizes @ axes
    error = found.y_alone - shrunk @ (2 * along - shrunk)
    weights = np.concatenate([[found.y_mean - slopes @ found.means], slopes])
    return Solution(encoding, weights[None], max(float(error), 0.0) / found.weight, count)


def _by_residuals(
    call: Call, training: Dataset, first: Scatter, basis: Floats
) -> tuple[Floats, Floats, Floats]:
    """By a second pass: the inputs' singular values (rank,), axes (rank, n), and the target along each."""
    encoding, dense = first.encoding, len(basis)
    start = np.zeros((1, encoding.width))
    start[0, 0] = first.y_mean
    sums = passes(call, training, encoding, repeated=False, basis=basis)(start, True)
    _, means, inputs = about_means(sums.gram)
    with_y = means * sums.gradient[0, 0] - sums.gradient[0, 1:]
    root, fitted = square_root(inputs, with_y, np.sqrt(np.maximum(sums.gram.diagonal()[1:], 1e-300)))
    root[:, :dense] = np.linalg.solve(basis, root[:, :dense].T).T
    left, sizes, axes = np.linalg.svd(root, full_matrices=False)
    real = sizes > first.weight**0.5 * (np.abs(axes) @ rounding(encoding))
    return sizes[real], axes[real], (fitted @ left)[real]


def _standardised(rough: Encoding, gram: Floats) -> Encoding:
    """The exact encoding, from the sums of the rough one."""
    numbers, flags = [], iter(range(1 + len(rough.numbers), rough.dense))
    for at, number in enumerate(rough.numbers, 1):
        weight = gram[0, 0] - (gram[0, next(flags)] if number.flagged else 0)
        mean, square = (gram[0, at] / weight, gram[at, at] / weight) if gram[at, at] else (0.0, 0.0)
        numbers.append(number.shifted(mean, square - mean**2))
    return replace(rough, numbers=tuple(numbers))
