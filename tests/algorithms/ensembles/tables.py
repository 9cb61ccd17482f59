"""Made-up tables whose truth is known."""

import numpy as np
import pandas as pd


def mixed(rows, seed=0):
    """`margin` is the log odds of `sold`, and the mean of `amount`."""
    random = np.random.default_rng(seed)
    x, z, plan = random.normal(size=rows), random.normal(size=rows).round(1), random.integers(4, size=rows)
    margin = x + np.sin(2 * z) + (plan == 2) - 1
    return pd.DataFrame(
        {
            "x": x,
            "z": np.where(random.random(rows) < 0.1, np.nan, z),
            "plan": np.array(["a", "b", "c", "d"], object)[plan],
            "sold": random.random(rows) < 1 / (1 + np.exp(-margin)),
            "amount": margin + random.normal(size=rows),
            "grade": np.array([*"pqrst"], object)[
                np.digitize(margin + random.normal(size=rows), [-2, -1, 0, 1])
            ],
        }
    )


FEATURES = ["x", "z", "plan"]


def overall(model, source):
    return {metric: value for metric, label, value in model.evaluate(source).fetchall() if label is None}


def predicted(model, source, column="prediction"):
    return model.predict(source, probabilities=True).df()[column].to_numpy()
