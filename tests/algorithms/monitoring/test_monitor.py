"""`monitor` against plain SQL counts, and against `drift`, which has both tables."""

import json

import pytest

import dbmine
from tests import zoo
from tests.conftest import records


def customers(rows, start=0, **changed):
    def chance(salt):
        return f"(md5_number_lower(i || '{salt}') / 2 ** 64)"

    cells = {
        "amount": f"CASE WHEN {chance('gap')} > 0.1 THEN -20 * ln({chance('amount')}) END",
        "calls": f"floor(-ln({chance('calls')}))::INT",
        "joined": f"DATE '2020-01-01' + (700 * {chance('joined')})::INT",
        "plan": f"['gold', 'silver', 'basic'][1 + floor(3 * {chance('plan')} ** 2)::INT]",
        "city": f"'c' || floor(3000 * {chance('city')} ** 2)",
        "active": f"{chance('active')} < 0.3",
        "y": chance("y"),
    }
    listed = ", ".join(f"{changed.get(name, '{}').format(cell)} AS {name}" for name, cell in cells.items())
    return f"SELECT {listed} FROM range({start}, {start + rows}) AS r(i)"


@pytest.fixture(scope="module")
def model():
    with dbmine.connect() as db:
        yield db.cart(customers(15_000), target="y", max_depth=1, prune="none", name="m")


def by_column(relation):
    return {row["column_name"]: row for row in records(relation)}


@pytest.mark.parametrize("rows", [1, 40, 20_000])
def test_rows_of_the_same_kind_do_not_drift(model, rows):
    found = by_column(model.monitor(customers(rows, 10**6)))
    assert {name: row["drifted"] for name, row in found.items()} == dict.fromkeys(
        model.info["features"], False
    )


@pytest.mark.parametrize(
    ("column", "change", "note"),
    [
        ("amount", "{} * 2", "values are higher"),
        ("amount", "CASE WHEN i % 3 > 0 THEN {} END", "NULLs went from"),
        ("calls", "{} + 1", "values are higher"),
        ("joined", "{} - 400", "out of range"),
        ("plan", "replace({}, 'gold', 'Gold')", 'unseen, such as "Gold"'),
        ("plan", "replace({}, 'gold', 'basic')", "went from"),
        ("city", "'new ' || {}", "unseen"),
        ("active", "NOT {}", "went from"),
        ("calls", "'n' || {}", "was INTEGER, and is VARCHAR"),
    ],
)
def test_only_the_changed_input_drifts(model, column, change, note):
    first, *rest = records(
        model.monitor(customers(3000, 10**6, **{column: f"({change})".replace("{}", "({})")}))
    )
    assert (first["column_name"], first["drifted"]) == (column, True)
    assert note in first["note"]
    assert not any(row["drifted"] for row in rest)


def test_shares_are_exact_and_psi_is_near_that_of_drift(model):
    db, before = model.database, customers(15_000)
    now = customers(8000, 10**6, amount="({}) * 3 - 5", plan="CASE WHEN i % 8 > 0 THEN {} ELSE 'trial' END")
    found, drifts = by_column(model.monitor(now)), by_column(db.drift(before, now))
    ((nulls, outside),) = db.sql(
        "SELECT avg((amount IS NULL)::INT), count(*) FILTER (amount NOT BETWEEN low AND high) / count(*) "
        f"FROM ({now}), (SELECT min(amount) AS low, max(amount) AS high FROM ({before}))"
    ).fetchall()
    assert (found["amount"]["null_share"], found["amount"]["out_of_range_share"]) == pytest.approx(
        (nulls, outside)
    )
    assert found["plan"]["unseen_share"] == 1 / 8
    assert found["amount"]["distance"] == pytest.approx(drifts["amount"]["distance"], abs=0.02)
    assert found["plan"]["psi"] == pytest.approx(drifts["plan"]["psi"], rel=0.01)


def test_bins_add_up_and_a_column_may_be_gone(model):
    now = f"SELECT * EXCLUDE (calls) FROM ({customers(500)})"
    sums = model.monitor(now, "bins").aggregate("sum(training_share), sum(share)", "column_name").fetchall()
    assert sums == [pytest.approx((1, 1))] * 5
    assert model.database.sql(f"SELECT note FROM dm_monitor('m', $${now}$$) LIMIT 1").fetchall() == [
        ("the column is gone",)
    ]
    with pytest.raises(dbmine.Error, match="has no rows"):
        model.monitor(customers(0))


def test_one_scan():
    statements = []
    with dbmine.connect(trace=lambda statement, _: statements.append(statement)) as db:
        model = zoo.train(db, "naive_bayes")
        statements.clear()
        model.monitor("zoo")
    assert sum('FROM "zoo"' in statement for statement in statements) == 1


def test_a_table_of_few_different_rows_is_counted_exactly(db):
    rows = "SELECT (i % 10 = 0)::INT AS rare, i % 2 = 0 AS even FROM range(50000) AS r(i)"
    found = records(db.impute(rows).monitor(rows))
    assert [(row["psi"], row["drifted"]) for row in found] == [(pytest.approx(0, abs=1e-12), False)] * 2


def test_rounding_is_no_drift(db):
    rows = "SELECT [9.99, 19.99][1 + i % 2]::{0} AS price, [0.3, 0.1::DOUBLE + 0.2][1 + i % 2]::{0} AS c"
    rows += " FROM range(2000) AS r(i)"
    found = records(db.impute(rows.format("DOUBLE")).monitor(rows.format("FLOAT")))
    assert [(row["out_of_range_share"], row["drifted"]) for row in found] == [(0, False)] * 2


@pytest.mark.parametrize("kind", ["transformed_cart", "kmodes", "pca", "grouped_linear"])
def test_the_training_rows_are_at_distance_zero(db, kind):
    model = zoo.train(db, kind)
    found = by_column(model.monitor("zoo"))
    assert (
        found.keys() == {column.name for column in model.fitted.about.reads} <= {*db.sql("FROM zoo").columns}
    )
    assert [row["psi"] for row in found.values()] == pytest.approx([0] * len(found), abs=1e-9)


@pytest.mark.parametrize("lacking", ["histogram", "seen"])
def test_an_older_model_gives_what_it_can_and_says_so(model, tmp_path, lacking):
    db, path = model.database, tmp_path / "old.json"
    model.save(path)
    document = json.loads(path.read_text(), object_hook=lambda own: {k: own[k] for k in own if k != lacking})
    path.write_text(json.dumps(document))
    found = by_column(db.model(path).monitor(customers(1000, plan="'trial'", calls="NULL::INT")))
    assert "earlier release" in db.notes().fetchall()[0][-1]
    assert found["calls"]["null_share"] == 1
    assert (found["amount"]["psi"], found["amount"]["drifted"]) == (None, None)
    expected = (1, True) if lacking == "histogram" else (None, None)
    assert (found["plan"]["unseen_share"], found["plan"]["drifted"]) == expected
    assert (db.model(path).info["version"] == model.info["version"]) == (lacking == "histogram")
