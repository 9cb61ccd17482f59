"""Text files whose first lines mislead the reader."""

import datetime as dt

import pytest

import dbmine

LINES = 21_000


@pytest.fixture
def db():
    with dbmine.connect() as db:
        yield db


@pytest.mark.parametrize(
    ("file", "text"),
    [("late.csv", "x\n" + "1\n" * LINES + "0.4\n"), ("late.jsonl", '{"x": 1}\n' * LINES + '{"x": 0.4}\n')],
    ids=["csv", "json"],
)
def test_a_late_fraction_is_not_rounded(db, tmp_path, file, text):
    (path := tmp_path / file).write_text(text)
    assert db.summarize(path).select("min").fetchall() == [(0.4,)]
    assert db.sql(f"SELECT min(x) FROM dm_split('{path}')").fetchall() == [(0.4,)]


def test_a_late_time_of_day_is_kept(db, tmp_path):
    (path := tmp_path / "days.csv").write_text("x\n" + "2020-01-01\n" * LINES + "2020-01-01 10:00:00\n")
    assert db.split(path).max("x").fetchall() == [(dt.datetime(2020, 1, 1, 10),)]


def test_a_fraction_in_the_last_of_many_files_is_kept(db, tmp_path):
    for at in range(15):
        (tmp_path / f"{at:02}.csv").write_text("x\n0.4\n" if at == 14 else "x\n1\n")
    assert db.split(f"{tmp_path}/*.csv").min("x").fetchall() == [(0.4,)]


def test_a_file_is_judged_again_when_it_changes(db, tmp_path):
    path = tmp_path / "grows.csv"
    for last, type in (("2", "BIGINT"), ("2.5", "DOUBLE")):
        path.write_text("x\n" + "1\n" * LINES + f"{last}\n")
        assert db.summarize(path).select("column_type").fetchall() == [(type,)]


@pytest.mark.parametrize(
    "title", ["Sales,,\n", "Sales,,\n,,\n", "Sales,,\n\n2026,,\n", ',,\n"Sales, net",,\n', "Sales\n\n"]
)
@pytest.mark.parametrize("separator", ",;\t")
def test_a_spreadsheets_title_is_passed_over(db, tmp_path, title, separator):
    (path := tmp_path / "sheet.csv").write_text(f"{title}x,z,y\n1,2,a\n3,4,b\n".replace(",", separator))
    for result in (db.split(path), db.sql(f"FROM dm_split('{path}')")):
        assert result.select("x, z, y").fetchall() == [(1, 2, "a"), (3, 4, "b")]


@pytest.mark.parametrize("title", ["Sales,,\n\n", "\nSales,,\n\n\n", "Sales,,\n,,\n\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_empty_lines_may_part_a_title_from_the_header(db, tmp_path, title, line_end):
    (path := tmp_path / "sheet.csv").write_text(f"{title}x,z,y\n1,2,a\n3,4,b\n", newline=line_end)
    assert db.split(path).select("x, z, y").fetchall() == [(1, 2, "a"), (3, 4, "b")]


def test_a_late_fraction_is_kept_below_a_title(db, tmp_path):
    (path := tmp_path / "sheet.csv").write_text("Sales,\nx,y\n" + "1,a\n" * LINES + "0.25,b\n")
    assert db.split(path).aggregate("min(x)").fetchall() == [(0.25,)]
    assert db.notes().fetchall() == [(f"The header of {path} is taken to be line 2.",)]


def test_a_title_above_only_text_is_ambiguous(db, tmp_path):
    (path := tmp_path / "sheet.csv").write_text("Sales,\nx,y\nc,a\nd,b\n")
    for call in (lambda: db.itemsets(path), lambda: db.sql(f"FROM dm_summarize('{path}')").df()):
        with pytest.raises(Exception, match=r"may be a title.*--skip 1"):
            call()
    assert db.split(f"read_csv('{path}', skip = 1)").columns == ["x", "y", "part"]


@pytest.mark.parametrize("last", ["Total,10\n", '"Grand Total",10', "TOTALS:,10.001\n,\n"])
def test_a_row_of_totals_is_not_mined(db, tmp_path, last):
    (path := tmp_path / "sheet.csv").write_text(f"y,x\na,1\nb,2\nc,3\nd,4\n{last}")
    for call in (lambda: db.summarize(path), lambda: db.sql(f"FROM dm_summarize('{path}')").df()):
        with pytest.raises(Exception, match="holds totals"):
            call()
    assert len(db.split(f"read_csv('{path}')").filter("x > 0")) == 5


def test_a_row_may_really_be_called_total(db, tmp_path):
    (path := tmp_path / "fuels.csv").write_text("brand,x\na,1\nb,2\nc,3\nd,4\nTotal,2\n")
    assert len(db.split(path)) == 5


def test_columns_may_really_be_named_like_unnamed_ones(db, tmp_path):
    (path := tmp_path / "plain.csv").write_text("id,column1,column2\na,b,c\n")
    assert db.split(path).columns == ["id", "column1", "column2", "part"]
