"""Rows that were chosen at random, by `split` or as a fold, give fair samples and holdouts in their turn."""

import pytest

from dbmine.algorithms.workflow.trials import Trials
from dbmine.call import Call
from dbmine.columns.folds import among, hold_out, k_folds
from dbmine.columns.preparation import prepare
from dbmine.columns.sampling import SMALL, rough_sample, sample
from dbmine.engines.fragments import sql

LARGE = int(1.3 * SMALL)
"""Four fifths of these rows are still dealt by chance, and not in turn."""


def table(rows):
    return f"""SELECT (sin(i) + sin(i * i) > 0) AS y, sin(i) AS a, cos(i * 7) AS b, sin(i * 13) AS c
        FROM range({rows}) AS r(i)"""


def parted(db, rows):
    db.split(table(rows), test_size=0.2).create("parts")
    return {part: f"SELECT y, a, b, c FROM parts WHERE part = '{part}'" for part in ("train", "test")}


def call_of(db):
    return Call(db._session, db._engine, "test")


def count(db, rows, condition=None):
    query = sql("SELECT count(*) FROM {rows} WHERE {x}", rows=rows, x=condition or sql("TRUE"))
    return db._engine.one(query)[0]


@pytest.mark.parametrize("options", [{"target": "y"}, {"categorical": ["y"]}])
@pytest.mark.parametrize("rows", [30_000, LARGE])
def test_a_part_of_a_split_gives_samples_of_the_size_asked(db, rows, options):
    for part in parted(db, rows).values():
        training = prepare(call_of(db), db._engine.open(part), options)
        for draw in (sample, rough_sample):
            assert count(db, draw(training, 1000)) == pytest.approx(1000, rel=0.12)


def test_a_model_of_the_training_part_sees_a_number_drift(db):
    train, test = parted(db, LARGE).values()
    found = db.linear(train, target="y").monitor(f"SELECT a, b / 3 AS b, c FROM ({test})")
    psi = dict(found.select("column_name, psi").fetchall())
    assert psi["b"] > 1 and max(psi["a"], psi["c"]) < 0.01


@pytest.mark.parametrize("share", [0.1, 0.2])
def test_every_fold_holds_out_its_share_in_turn(db, share):
    training = prepare(call := call_of(db), db._engine.open(table(LARGE)), {"target": "y"})
    trials = Trials(call, training, k_folds(training, 5))
    for rows in map(trials.without, trials.folds):
        inner = hold_out(rows, share)
        assert count(db, inner.rows, among(inner.pairs[0].test)) / rows.count == pytest.approx(
            share, rel=0.05
        )


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["cart", "gradient_boosting", "mlp"])
def test_trainers_that_hold_rows_out_do_as_well_in_every_fold(db, trainer):
    found = db.cross_validate(trainer, table(LARGE), target="y").filter("metric = 'log_loss'")
    losses = [loss for (loss,) in found.select("value").fetchall()]
    assert len(losses) == 5 and max(losses) < 1.03 * min(losses)
