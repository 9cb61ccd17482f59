"""Every supervised model, held to the rules on weights, noise and probabilities."""

import numpy as np
import pandas as pd
import pytest

from tests.zoo import MODELS, TABLE

SUPERVISED = [k for k, (trainer, given) in MODELS.items() if "target" in given and trainer != "discretize"]
CLASSIFIERS = [kind for kind in SUPERVISED if MODELS[kind][1]["target"] == "grade"]


def fit(db, kind, source, **options):
    trainer, given = MODELS[kind]
    return getattr(db, trainer)(source, **{**given, **options})


def fit_fully(db, kind, source, **options):
    """On every column and to its default size, keeping only the options that make the kind."""
    trainer, given = MODELS[kind]
    own = {option: given[option] for option in ("ruleset", "trials", "hidden") if option in given}
    return getattr(db, trainer)(source, target="y", **own, **options)


def noisy(rows, seed):
    """A quarter are positive, by two of three columns, and no model can be sure of any row."""
    random = np.random.default_rng(seed)
    x, other, plan = random.normal(size=rows), random.normal(size=rows), random.integers(3, size=rows)
    rate = 1 / (1 + np.exp(2.1 - 1.2 * x - 0.7 * plan))
    return pd.DataFrame({"x": x, "other": other, "plan": plan.astype(str).astype(object) + "a"}).assign(
        y=random.random(rows) < rate
    )


def overall(model, source):
    return {metric: value for metric, label, value in model.evaluate(source).fetchall() if label is None}


# A bootstrap draws the copies of a row apart, and a weighted row as one.
@pytest.mark.parametrize("kind", [kind for kind in SUPERVISED if MODELS[kind][0] != "random_forest"])
def test_whole_number_weights_are_repeated_rows(db, kind):
    db.sql(f"CREATE TABLE zoo AS SELECT *, 1 + id * id % 7 % 4 AS times FROM ({TABLE})")
    weighted = fit(db, kind, "zoo", weight="times")
    repeated = fit(db, kind, "SELECT zoo.* EXCLUDE (id) FROM zoo, range(4) AS r(copy) WHERE copy < times")
    ours, theirs = (model.predict("zoo", probabilities=True).df() for model in (weighted, repeated))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, atol=1e-7)
    assert weighted.info["rows_used"] + weighted.info["rows_skipped"] == 400


@pytest.mark.parametrize("kind", [kind for kind in CLASSIFIERS if kind != "cart_surrogates"])
def test_held_out_rows_bear_out_the_probabilities(db, kind):
    model, new = fit_fully(db, kind, noisy(3000, 0)), noisy(10_000, 1)
    bins = model.evaluate(new, details="calibration").df()
    assert np.average(abs(bins.mean_probability - bins.rate), weights=bins["rows"]) < 0.04
    figures = overall(model, new)
    assert figures["brier"] < figures["baseline_brier"]
