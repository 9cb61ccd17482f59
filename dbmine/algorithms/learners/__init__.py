"""Models that do arithmetic on their inputs, and so scale, fill and encode them: linear, MLP and k-NN."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from dbmine.call import Call
from dbmine.declare import Option, Source, Supervised, trainer

if TYPE_CHECKING:
    from dbmine.algorithms.learners.nearest.model import Neighbours
    from dbmine.algorithms.learners.networks.model import Network
    from dbmine.algorithms.learners.regression.model import Linear


@trainer
def linear(
    call: Call,
    source: Source,
    *,
    l2: Annotated[
        float | None,
        Option("Penalty on the standardised coefficients. By default 1 for classes, 0 for a number.", low=0),
    ] = None,
    **common: Unpack[Supervised],
) -> "Linear":
    """Fit a linear or logistic regression. A numeric target gets the first, and classes the second."""
    from dbmine.algorithms.learners.regression.model import fit
    from dbmine.columns.preparation import prepare

    return fit(call, prepare(call, source, common), l2)


@trainer
def mlp(
    call: Call,
    source: Source,
    *,
    hidden: Annotated[
        list[int] | None,
        Option("Units in each hidden layer. By default, one layer of 100.", low=1, high=4096),
    ] = None,
    activation: Annotated[
        Literal["relu", "tanh", "logistic"], Option("The hidden units' function.")
    ] = "relu",
    epochs: Annotated[
        int | None, Option("Most passes over the rows. By default 200, and more for a small table.", low=1)
    ] = None,
    l2: Annotated[float, Option("Penalty on the squared weights, against the summed loss.", low=0)] = 0.01,
    learning_rate: Annotated[float, Option("Adam's first step size.", above=0, high=1)] = 0.01,
    **common: Unpack[Supervised],
) -> "Network":
    """Train a neural network. It is a multilayer perceptron, with early stopping."""
    from dbmine.algorithms.learners.blocks import require_batches
    from dbmine.algorithms.learners.networks.descent import Settings, fit
    from dbmine.columns.preparation import prepare

    require_batches(call)
    settings = Settings([100] if hidden is None else hidden, activation, epochs, l2, learning_rate)
    return fit(call, prepare(call, source, common), settings)


@trainer
def knn(
    call: Call,
    source: Source,
    *,
    k: Annotated[int | None, Option("How many neighbours vote. By default, 5.", low=1, high=1000)] = None,
    metric: Annotated[
        Literal["euclidean", "manhattan", "cosine"],
        Option("The distance between numbers. Each category that differs adds 1."),
    ] = "euclidean",
    vote: Annotated[
        Literal["uniform", "distance"], Option("Count neighbours alike, or by 1 / distance.")
    ] = "uniform",
    scale: Annotated[Literal["zscore", "none"], Option("How numbers are scaled.")] = "zscore",
    calibrate: Annotated[
        bool | None,
        Option(
            "Correct the shares of the vote on held-out rows. By default, where needed, unless k is given."
        ),
    ] = None,
    **common: Unpack[Supervised],
) -> "Neighbours":
    """Predict from the k nearest training rows. The model holds a copy of those rows."""
    from dbmine.algorithms.learners.blocks import require_batches
    from dbmine.algorithms.learners.nearest.reference import fit, held_out_scores
    from dbmine.columns.preparation import prepare
    from dbmine.models.calibration import calibrated

    require_batches(call)
    training = prepare(call, source, common)
    model = fit(call, training, k or 5, metric, vote, scale == "zscore")
    wanted = calibrate or (False if k else calibrate)
    return calibrated(call, model, training, wanted, False, partial(held_out_scores, model))
