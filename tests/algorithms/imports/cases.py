"""Small models of each library, fitted on rounded data with NULLs, and their own answers on new rows."""

import os
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

NUMBERS = ["amount", "visits", "the rate"]
PLANS = ["basic", "it's", "plus", "pro", "zed"]
TEXTS = ["plan", "region"]


def library(name):
    return import_module(name) if os.environ.get("CI") == "true" else pytest.importorskip(name)


@cache
def rows(seed=0, gaps=True, n=300):
    """Any seed but 0 has categories that training lacks, and NULLs in a column where training has none."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": random.normal(0, 1, n).round(1),
            "plan": random.choice(PLANS + ["new"] * (seed > 0 and gaps), n),
            "visits": random.integers(-2, 5, n).astype(float),
            "region": random.choice(["east", "north", "west"], n, p=[0.6, 0.35, 0.05]),
            "the rate": (random.random(n) * 3).round(2),
            "code": random.choice([0, 1, 2, 5, 40] + [7] * (seed > 0 and gaps), n).astype(float),
        }
    )
    signal = (
        frame.amount + frame.plan.isin(["plus", "zed"]) * 2 - (frame.visits == 0) * 2.0 + frame["the rate"]
    )
    signal += frame.code.isin([1, 40]) * 1.5 + (frame.region == "north") + random.normal(0, 0.3, n)
    for column in ["amount", "plan", "code", *["visits"] * (seed > 0)] if gaps else []:
        frame.loc[random.random(n) < 0.12, column] = np.nan
    signal += frame.amount.isna() * 2
    frame["value"], frame["count"] = signal, np.exp(signal / 4).round() + 1
    frame["churn"] = np.where(signal > signal.median(), "yes", "no")
    frame["flag"], frame["third"] = (frame.churn == "yes") * 1, pd.qcut(signal, 3, labels=False)
    frame["grade"] = np.array([2, 10, 33])[frame.third]  # whose labels sort otherwise than their numbers
    return frame


def inputs(frame, columns):
    """With texts as pandas categories, those of training."""
    found = frame[columns].copy()
    for column in set(columns) & set(TEXTS):
        known = sorted(rows()[column].dropna().unique())
        found[column] = pd.Categorical(found[column].where(found[column].isin(known)), known)
    return found


def assert_agrees(model, frame, expected, classes=None, tolerance=1e-6):
    """`expected` is the library's values, or its probabilities of `classes`."""
    found = model.predict(frame, probabilities="classes" in model.info).df()
    if "classes" in model.info and np.ndim(expected) == 1:
        expected = np.column_stack([1 - expected, expected])
    if np.ndim(expected) == 1:
        np.testing.assert_allclose(found["prediction"], expected, rtol=tolerance, atol=tolerance)
    else:
        columns = [
            f"probability_{each}" for each in (range(expected.shape[1]) if classes is None else classes)
        ]
        np.testing.assert_allclose(found[columns], expected, rtol=0, atol=tolerance)


def assert_imports(db, estimator, frame, given=None, tolerance=1e-6):
    """For an object with scikit-learn's methods. It is `given` the frame in the form that it needs."""
    model = db.import_model(estimator, frame)
    expected = getattr(estimator, "predict_proba", estimator.predict)(frame if given is None else given)
    assert_agrees(model, frame, expected, getattr(estimator, "classes_", None), tolerance)
    return model
