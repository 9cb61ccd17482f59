"""A model reads the files that it scores as it read its own."""

import csv
import datetime as dt
import sqlite3

import pytest

import dbmine
from tests.conftest import PENGUINS


def predictions(db, model, file):
    """The same from Python, from a saved model in SQL, and from an export."""
    model.save("model.json")
    results = [
        model.predict(file),
        db.sql(f"FROM dm_predict('model.json', '{file}')"),
        db.sql(model.export(source=file)),
    ]
    first, *others = ([x for (x,) in result.select("prediction").fetchall()] for result in results)
    assert others == [first, first]
    return first


def train(db, save, pairs, delimiter=",", **options):
    lines = [f"{x}{delimiter}{y}\n" for x, y in [("x", "y"), *pairs * 20]]
    return db.cart(save("".join(lines), "train.csv"), target="y", **options)


def test_dates_are_read_in_trainings_order(db, save):
    days = [dt.date(2026, 1, 1) + dt.timedelta(at) for at in range(0, 90, 3)]
    model = train(db, save, [(f"{day:%m/%d/%Y}", "early" if day.month == 1 else "late") for day in days])
    assert predictions(db, model, save("x\n01/05/2026\n01/06/2026\n03/01/2026\n")) == [
        "early",
        "early",
        "late",
    ]
    assert predictions(db, model, save("x\n2026-01-05\n2026-03-01\n")) == ["early", "late"]
    assert predictions(db, model, save("x\n25/01/2026\n01/03/2026\n")) == ["early", "late"]


def test_numbers_are_read_with_trainings_marks(db, save):
    model = train(
        db, save, [("1,5", "low"), ("-999", "none"), ("2.000,5", "high")], ";", read={"missing_values": -999}
    )
    assert predictions(db, model, save("x;id\n1.900;1\n2;2\n")) == ["high", "low"]
    assert predictions(db, model, save("x,id\n1900.5,1\n-999,2\nNA,3\n"))[0] == "high"
    assert model.predict("a.csv").select("x").fetchall() == [(1900.5,), (None,), (None,)]


@pytest.mark.parametrize("cell", ["many", "5 g"])
def test_a_number_that_cannot_be_read_is_an_error_at_once(db, save, cell):
    model = train(db, save, [("1 kg", "low"), ("9 kg", "high")])
    with pytest.raises(dbmine.Error, match=f'"x" must be a number in kg.*"{cell}"'):
        model.predict(save(f"x\n{cell}\n"))


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        (["Gold", "Tin"], ["GOLD", " tin"]),
        (["1", "0"], ["TRUE", "FALSE"]),
        (["true", "false"], ["yes", "0"]),
        (["Yes", "No"], ["TRUE", "FALSE"]),
        (["01", "x"], ["01", "X"]),
        (["NA", "US"], ["NA", "us"]),
    ],
)
def test_categories_are_matched_as_in_training(db, save, trained, scored):
    model = train(db, save, [(trained[0], "first"), (trained[1], "second"), (trained[1], "second")])
    assert predictions(db, model, save("x,id\n{},1\n{},2\n".format(*scored))) == ["first", "second"]
    assert predictions(db, model, save(f"x,id\n{scored[0]},1\n")) == ["first"]


def test_a_target_is_matched_too(db, save):
    model = train(db, save, [("1", "stay"), ("9", "Leave"), ("2", "Stay "), ("1", "stay"), ("5", "NA")])
    assert (model.info["classes"], model.info["rows_skipped"]) == (["Leave", "stay"], 20)
    scores = model.evaluate(save("x,y\n1,STAY\n9,leave\n")).filter("metric = 'accuracy'")
    assert scores.select("value").fetchall() == [(1,)]


def test_a_tables_categories_that_differ_in_case_stay_apart(db, save):
    model = db.cart(
        "SELECT ['a', 'A', 'a '][i % 3 + 1] AS x, 'c' || i % 3 AS y FROM range(90) t(i)", target="y"
    )
    assert predictions(db, model, save("x,id\na,1\nA,2\na ,3\n")) == ["c0", "c1", "c2"]


def test_columns_that_pass_through_come_out_as_they_went_in(db, save):
    model = train(db, save, [("1", "low"), ("9", "high")])
    save(
        "x,sex,version,code,ok,day,gap,id,amount\n1,F,1.10,12E3,yes,31/03/26,NA,7,2.5\n9,F,1.2,1,no,,1,8,3\n"
    )
    expected = (1, "F", "1.10", "12E3", "yes", "31/03/26", "NA", 7, 2.5, "low")
    for result in (model.predict("a.csv"), db.sql(model.export(source="a.csv"))):
        assert result.fetchall()[0][:10] == expected


def test_a_file_without_a_header_may_lack_a_columns_values(db, save):
    model = db.one_r(save("1,a,low\n9,b,high\n" * 20), target="column2")
    assert model.predict(save("1,,low\n9,,high\n")).select("prediction").fetchall() == [("low",), ("high",)]


def test_a_model_remembers_that_its_file_had_no_header(db, save):
    model = db.one_r(save("red,big,yes\nblue,big,no\n" * 20), target="column2")
    for header in ("", "column0,column1\n"):
        scored = model.predict(save(f"{header}red,big\nblue,small\n"))
        assert scored.select("prediction").fetchall() == [("yes",), ("no",)]


def test_a_file_that_only_python_reads(db, save):
    model = train(db, save, [("Zoë", "first"), ("Ann", "second")], name="m")
    save("x\tid\nzoë\t1\nAnn\t2\n".encode("utf-16"))
    for result in (model.predict("a.csv"), db.sql("FROM dm_predict('m', 'a.csv')")):
        assert result.select("id, prediction").fetchall() == [(1, "first"), (2, "second")]
    with pytest.raises(dbmine.Error, match="DuckDB alone cannot read a.csv"):
        model.export(source="a.csv")


def test_an_export_may_name_a_file_that_is_yet_to_come(db, save):
    model = train(db, save, [("03/31/2026", "late"), ("01/02/2026", "early")])
    query = model.export(source="later.csv")
    save("id,x\n1,01/05/2026\n2,04/01/2026\n", "later.csv")
    assert db.sql(query).select("prediction").fetchall() == [("early",), ("late",)]


@pytest.mark.parametrize("words", [("yes", "no"), ("true", "false"), ("TRUE", "FALSE")])
def test_the_same_csv_as_text_in_sqlite_gets_the_same_predictions(db, save, words):
    model = train(db, save, [(words[0], "first"), (words[1], "second")])
    with sqlite3.connect(":memory:") as other, open("train.csv") as file:
        other.execute("CREATE TABLE source (x TEXT, y TEXT)")
        other.executemany("INSERT INTO source VALUES (?, ?)", list(csv.reader(file))[1:])
        assert other.execute(f"SELECT min(y = prediction) FROM ({model.export('sqlite')})").fetchall() == [
            (1,)
        ]
    assert f"-- It expects {'text' if 'yes' in words else 'booleans'} in x.\n" in model.export("sqlite")


def test_a_clean_file_gives_the_model_that_its_table_does(db):
    db.sql(f"CREATE TABLE penguins AS FROM '{PENGUINS}'")
    assert (
        db.naive_bayes(PENGUINS, target="species").fitted
        == db.naive_bayes("penguins", target="species").fitted
    )


def test_a_file_is_read_in_the_same_way_for_postgres(postgres_url, save):
    save(("x;y\n" + "1,5;low\n2.000,5;High\n3;Low \n1;low\n" * 20).encode("utf-16"), "train.csv")
    save("x;code\n1.900;1.10\n2;12E3\n")
    with dbmine.connect(postgres_url) as db:
        model = db.one_r("train.csv", target="y", name="m")
        for result in (model.predict("a.csv"), db.sql("FROM dm_predict('m', 'a.csv')")):
            assert [row[:3] for row in result.fetchall()] == [(1900, "1.10", "High"), (2, "12E3", "low")]
