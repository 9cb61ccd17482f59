from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import dbmine
from tests.conftest import PENGUINS


def held_out(db, source, column="id", **options):
    return sorted(x for (x,) in db.split(source, **options).filter("part = 'test'").select(column).fetchall())


def numbers(count, form="i"):
    return f"SELECT {form} AS id, i % 10 = 0 AS rare FROM range({count}) t(i)"


def test_the_source_comes_back_in_order_with_its_exact_share(db):
    found = db.split(PENGUINS, test_size=0.3).fetchall()
    assert [row[:-1] for row in found] == db.connection.read_csv(PENGUINS).fetchall()
    assert Counter(row[-1] for row in found) == {"train": 241, "test": 103}


@pytest.mark.parametrize(
    "options", [{}, {"stratify": "rare"}, {"key": "id"}, {"key": "id", "stratify": "rare"}]
)
def test_row_order_does_not_matter_and_the_seed_does(db, options):
    first = held_out(db, numbers(2000), **options)
    assert first == held_out(db, f"{numbers(2000)} ORDER BY hash(i)", **options)
    assert len(set(first) & set(held_out(db, numbers(2000), seed=1, **options))) == pytest.approx(125, abs=40)


@pytest.mark.parametrize("key", [None, "id"])
def test_each_stratum_has_its_share(db, key):
    found = held_out(db, numbers(5000), "rare", stratify="rare", key=key, test_size=0.2)
    assert Counter(found) == {False: 900, True: 100}


def test_tiny_strata_and_copies_of_a_row_are_shared_out(db):
    assert len(held_out(db, numbers(100), stratify="id")) == 25
    assert held_out(db, numbers(400, "[1]"), "rare", stratify="rare") == [False] * 90 + [True] * 10


@pytest.mark.parametrize("form", ["i", "'k' || i", "i / 8", "DATE '2020-01-01' + i::INT"])
def test_a_key_keeps_its_part_when_rows_are_added(db, form):
    few, many = (set(held_out(db, numbers(count, form), key="id")) for count in (500, 4000))
    assert few == many & {x for x, _ in db.sql(numbers(500, form)).fetchall()}
    assert len(many) == pytest.approx(1000, abs=90)


@pytest.mark.parametrize("stratify", [None, "y"])
def test_the_rows_of_a_key_stay_together(db, stratify):
    rng = np.random.default_rng(0)
    who = rng.integers(200, size=2000)
    table = pa.table({"who": pa.array(who, mask=who == 0), "y": rng.integers(2, size=2000)})
    parts = db.split(table, key="who", stratify=stratify).select("who, part").distinct().fetchall()
    assert len(parts) == len(set(who)) and len({part for _, part in parts}) == 2


def test_no_release_and_no_numeric_type_moves_a_row(db):
    for form in ("i", "i::DOUBLE", "i::DECIMAL(9, 2)", "i::UTINYINT"):
        assert held_out(db, numbers(20, form), key="id") == [4, 13, 14, 15, 16, 17, 18]
    assert held_out(db, numbers(12, "'k' || i"), key="id") == ["k10", "k3", "k8", "k9"]
    assert held_out(db, numbers(20)) == [0, 1, 9, 11, 16]


def test_bad_input_is_refused(db):
    with pytest.raises(dbmine.Error, match="Set prefix"):
        db.split("SELECT 1 AS Part")
    assert db.split("SELECT 1 AS Part", prefix="my_").columns == ["Part", "my_part"]
    with pytest.raises(dbmine.Error, match="below 1"):
        db.split(PENGUINS, test_size=20)
    with pytest.raises(dbmine.Error, match="Convert it"):
        db.split("SELECT [1] AS k", key="k")


@pytest.mark.parametrize(
    "unit", ["if(i % 7 = 0, NULL, i) AS customer_id, sin(j) AS x", "sin(i) AS x, cos(i) AS y"]
)
def test_a_customers_rows_and_a_rows_copies_stay_together_unasked(db, unit):
    rows = f"SELECT {unit} FROM range(200) AS r(i), range(3) AS s(j)"
    first = db.sql(rows).columns[0]

    def parted(**options):
        parts = db.split(rows, **options)
        assert parts.filter("part = 'test'").count("*").fetchall()[0][0] == pytest.approx(150, abs=20)
        sides = parts.filter(f"{first} IS NOT NULL").aggregate("count(DISTINCT part) AS sides", first)
        return len(sides.filter("sides > 1"))

    assert parted() == 0
    assert parted(key=[]) > 50


MIXED = """SELECT i AS n, nullif(hash(i) % 9, 0) / 7 - 0.5 AS x, nullif('t' || i % 4, 't0') AS t,
    i % 3 = 0 AS b, DATE '1960-01-01' + (i % 50)::INT AS day, (i % 7 / 4)::DECIMAL(9, 2) AS price,
    [i % 2] AS list, nullif(hash(i % 5) >> 1, hash(0::BIGINT) >> 1)::BIGINT * (i % 2 * 2 - 1) AS big,
    ['inf', 'nan', '-1e20', '2'][i % 4 + 1]::DOUBLE AS far,
    TIMESTAMP '2020-01-01' + to_microseconds(i % 6) AS moment,
    'é' || i AS label
    FROM range({}) AS r(i)"""


@pytest.mark.parametrize("options", [{}, {"stratify": "b", "seed": 3}, {"key": [], "test_size": 0.999}])
@pytest.mark.parametrize(
    "source",
    [
        MIXED.format(300),
        f"SELECT b, t, far FROM ({MIXED.format(300)})",
        pytest.param(MIXED.format(150_000), marks=pytest.mark.slow),
        pytest.param(MIXED.format(210_000), marks=pytest.mark.slow),
    ],
    ids=["types", "copies", "keys shared by chance", "a quick draw"],
)
def test_a_row_has_one_part_in_memory_and_in_sql(db, source, options):
    with dbmine.connect(execution="sql") as by_sql:
        found, expected = (each.split(source, **options).select("part").fetchall() for each in (db, by_sql))
    assert found == expected


@pytest.mark.parametrize("part", ["train", "test"])
@pytest.mark.parametrize(
    ("unit", "copies", "options"),
    [
        ("i AS x", 1, {"stratify": "y"}),
        ("i AS customer_id", 4, {}),
        ("i AS shop", 4, {"key": "shop", "stratify": "y"}),
    ],
)
def test_a_part_that_is_split_again_has_its_share(db, part, unit, copies, options):
    rows = f"SELECT {unit}, sin(i * 9 + j) AS a, i % 3 = 0 AS y FROM range(20000) r(i), range({copies}) s(j)"
    db.split(rows, **options).filter(f"part = '{part}'").select("* EXCLUDE (part)").create("once")
    found = db.split("once", **options).aggregate("count(*) FILTER (part = 'test'), count(*)").fetchall()
    assert found[0][0] == pytest.approx(found[0][1] / 4, abs=2 * copies)
