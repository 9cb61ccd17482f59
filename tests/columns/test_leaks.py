import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def flagged(db):
    def run(frame):
        features = list(frame.columns.drop("y"))
        notes = db.cart(frame, target="y", features=features, max_depth=1).info["notes"]
        return [column for column in features if any(f'"{column}"' in n and "leak" in n for n in notes)]

    return run


def noise(chance, rows):
    return {
        "normal": chance.normal(size=rows),
        "city": [f"c{at}" for at in chance.integers(0, rows // 2, rows)],
        "key": [f"k{at}" for at in range(rows)],
        "constant": 1.0,
        "flag": chance.random(rows) < 0.5,
        "wild": np.where(chance.random(rows) < 0.1, np.inf, 1),
    }


@pytest.mark.parametrize("rate", [0.5, 0.04, 0.005])
def test_leaks_of_every_form_are_named_and_nothing_else(flagged, rate):
    chance = np.random.default_rng(0)
    y = np.arange(4000) < 4000 * rate
    planted = {
        "status": np.where(y, "closed", "open"),
        "refund": y * chance.lognormal(3, 2, 4000),
        "left_on": pd.Series(pd.to_datetime(chance.integers(1.6e9, 1.7e9, 4000), unit="s")).where(y),
        "seen_at": 1.7e9 + 1000 * y + chance.integers(0, 900, 4000),
    }
    strong = {"strong": chance.normal(2.0 * y)}
    frame = pd.DataFrame({**noise(chance, 4000), **planted, **strong, "y": y})
    assert flagged(frame) == list(planted)


@pytest.mark.slow
@pytest.mark.parametrize("rows, rate", [(1000, 0.04), (30_000, 0.04), (30_000, 0.5), (3000, 0.8)])
def test_a_column_that_has_values_for_one_class_only(flagged, rows, rate):
    chance = np.random.default_rng(3)
    y = chance.random(rows) < rate
    most, some = y & (chance.random(rows) < 0.9), y & (chance.random(rows) < 0.4)
    reasons = pd.Series(chance.choice(["price", "moved", "service"], rows))
    planted = {
        "cancel_reason": reasons.where(most),
        "exit_survey": pd.Series(chance.normal(size=rows)).where(some),
        "last_login": pd.Series(chance.normal(size=rows)).mask(most),
        "reason_or_none": reasons.where(most, "none"),
        "fee": most * chance.integers(10, 99, rows),
    }
    innocent = {
        "complaint": reasons.where(chance.random(rows) < np.where(y, 0.9, 0.1)),
        "sparse": 1 * (chance.random(rows) < 0.01),
        "gappy": reasons.where(chance.random(rows) < 0.05),
    }
    frame = pd.DataFrame({**planted, **innocent, "y": y})
    for ordered in frame, frame.sort_values("y"), frame.sort_values("y", ascending=False):
        assert flagged(ordered) == list(planted)


@pytest.mark.parametrize("trainer", ["naive_bayes", "bayes_net"])
def test_the_note_names_the_class(db, trainer):
    rows = """SELECT if(i % 25 = 0, 'yes', 'no') AS churn,
        if(i % 25 = 0 AND i % 250 > 0, 'price', NULL) AS reason,
        hash(i) % 7 AS other FROM range(5000) AS r(i)"""
    notes = getattr(db, trainer)(rows, target="churn").info["notes"]
    assert [note.split(",")[0] for note in notes if "leak" in note] == [
        '"reason" is filled in almost only where churn is yes'
    ]


def test_a_network_notes_what_fixes_a_number(db):
    rows = "SELECT if(i % 9 > 0, i % 100 / 7, NULL) AS net, i % 100 / 5 AS gross FROM range(900) AS r(i)"
    assert any('"gross" alone predicts net' in n for n in db.bayes_net(rows, target="net").info["notes"])
    assert not any("leak" in note for note in db.bayes_net(rows).info["notes"])


def test_the_order_of_the_rows_does_not_matter(flagged):
    chance = np.random.default_rng(1)
    y = chance.integers(0, 2, 5000)
    guess = chance.integers(0, 2, 5000)
    rows = np.arange(5000)
    frame = pd.DataFrame(
        {"late": np.where(rows < 150, guess, y), "early": np.where(rows < 3000, y, guess), "y": y}
    )
    for ordered in (frame, frame[::-1], frame.sort_values("y"), frame.sample(frac=1, random_state=0)):
        assert flagged(ordered) == ["late"]


def test_an_amount_that_a_column_fixes(flagged):
    chance = np.random.default_rng(2)
    y = chance.gamma(3, size=2000)
    related = {"gross": y * 1.2, "logged": np.log(y), "rough": y + chance.normal(size=2000)}
    assert flagged(pd.DataFrame({**noise(chance, 2000), **related, "y": y + 1.7e9})) == ["gross", "logged"]


@pytest.mark.parametrize("rows", [12, 40, 300])
def test_chance_is_not_a_leak(flagged, rows):
    for seed in range(2):
        chance = np.random.default_rng(seed)
        for y in (chance.random(rows) < 0.5, np.arange(rows) < 2, chance.standard_cauchy(rows)):
            assert flagged(pd.DataFrame({**noise(chance, rows), "y": y})) == []


def test_an_open_transaction_outlives_the_check(db):
    db.sql("BEGIN")
    db.sql(
        "CREATE TABLE t AS SELECT hash(i) % 100 / 7 AS x, i % 2 AS y, i % 2 AS leak FROM range(400000) r(i)"
    )
    assert any('"leak" alone' in note for note in db.naive_bayes("t", target="y").info["notes"])
    db.sql("COMMIT")
    assert db.sql("SELECT count(*) FROM t").fetchall() == [(400_000,)]


def test_a_leak_in_the_last_of_very_many_columns(db):
    y = np.arange(60) % 2
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 1100))).add_prefix("x").assign(leak=y, y=y)
    notes = db.naive_bayes(frame, target="y").info["notes"]
    assert [note.split()[0] for note in notes if "may be a leak" in note] == ['"leak"']
