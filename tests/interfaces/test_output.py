"""What the shell writes, and what it refuses to write over."""

import csv
import datetime as dt
import io
import os

import duckdb
import pytest
from python_calamine import CalamineWorkbook

from dbmine.interfaces.shell import main

TEXT = "x,y\n1,a\n2,b\n3,a\n4,b\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TEXT)
    return tmp_path


def cells(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    "command",
    [
        ["summarize", "in.csv"],
        ["summarize", "link.csv"],
        ["summarize", "i*.csv"],
        ["summarize", "read_csv('in.csv')"],
        ["summarize", "FROM read_csv('i' || 'n.csv')"],
        ["summarize", "hidden", "--db", "shop.duckdb"],
        ["drift", "FROM range(3) t(x)", "./in.csv"],
        ["one-r", "hidden", "--target", "y", "--db", "shop.duckdb"],
        ["sql", "FROM 'in.csv'"],
        ["sql", "FROM dm_summarize('i' || 'n.csv')"],
        ["sql", "CREATE TABLE t AS FROM read_csv('i' || 'n.csv'); FROM t"],
    ],
    ids=" ".join,
)
def test_an_input_is_never_overwritten(folder, command):
    os.symlink("in.csv", "link.csv")
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute("CREATE VIEW hidden AS FROM 'in.csv'")
    with pytest.raises(SystemExit, match="is an input of this command"):
        main([*command, "--output", "in.csv"])
    assert (folder / "in.csv").read_text() == TEXT
    assert sorted(os.listdir()) == ["in.csv", "link.csv", "shop.duckdb"]


def test_nor_is_a_model_a_workbook_or_a_part_of_a_folder(folder):
    main(["one-r", "in.csv", "--target", "y", "-o", "model.json"])
    os.mkdir("parts")
    for file in ("book.xlsx", "parts/a.parquet"):
        main(["sql", "FROM 'in.csv'", "-o", file])
    for command in (
        ["predict", "model.json", "in.csv", "-o", "model.json"],
        ["summarize", "book.xlsx", "-o", "book.xlsx"],
        ["summarize", "parts", "-o", "parts/a.parquet"],
        ["report", "model.json", "in.csv", "in.csv"],
    ):
        with pytest.raises(SystemExit, match="is an input of this command"):
            main(command)


def test_an_earlier_result_is_replaced(folder):
    (folder / "out.csv").write_text("old")
    main(["summarize", "in.csv", "-o", "out.csv"])
    assert (folder / "out.csv").read_text().startswith("column_name")


def test_text_stays_text_in_a_spreadsheet(folder, capsys):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", " =A1", "-5", "-", "a=b", "-1,5%"]
    query = f'SELECT unnest({[*texts, None]}) AS "=name", -1 AS n'.replace("None", "NULL")
    main(["sql", query, "-o", "safe.csv"])
    assert "6 cells would be run as a formula" in capsys.readouterr().err
    safe = ["'=name", *(f"'{text}" for text in texts[:5]), *texts[5:], ""]
    assert [row[0] for row in cells((folder / "safe.csv").read_text())] == safe

    main(["sql", query, "-o", "raw.csv", "--raw"])
    main(["sql", query, "-o", "raw.parquet"])
    main(["sql", query, "-o", "book.xlsx"])
    main(["sql", query])
    printed = capsys.readouterr()
    assert printed.err == "" and printed.out == (folder / "raw.csv").read_text()
    assert [row[0] for row in cells(printed.out)] == ["=name", *texts, ""]
    assert [text for text, _ in duckdb.sql("FROM 'raw.parquet'").fetchall()] == [*texts, None]
    sheet = CalamineWorkbook.from_path("book.xlsx").get_sheet_by_index(0).to_python()
    assert [row[0] for row in sheet] == ["=name", *texts, ""]


def test_a_workbook_keeps_types_and_digits(folder):
    values = (
        "1.5::DOUBLE a, 2 b, true c, DATE '2026-03-31' d, TIMESTAMP '2026-03-31 10:30' e, [1, 2] f, "
        "9007199254740993 g, DATE '1850-01-01' h, 'inf'::DOUBLE i, '007' j"
    )
    main(["sql", f"SELECT {values}", "-o", "book.xlsx"])
    _, row = CalamineWorkbook.from_path("book.xlsx").get_sheet_by_index(0).to_python()
    moments = [dt.date(2026, 3, 31), dt.datetime(2026, 3, 31, 10, 30)]
    assert row == [1.5, 2, True, *moments, "[1, 2]", "9007199254740993", "1850-01-01", "inf", "007"]


def test_a_pipe_works_in_a_sandbox(folder, capsys):
    main(["sql", "SET enable_external_access = false; SELECT 'a,b' AS x, NULL AS y, [1.5] AS z"])
    assert capsys.readouterr().out.endswith('x,y,z\n"a,b",,[1.5]\n')
    with pytest.raises(SystemExit, match="settings forbid"):
        main(["sql", "SET enable_external_access = false; SELECT 1", "-o", "book.xlsx"])


def test_cells_that_pass_through_keep_every_character(folder, capsys):
    text = "x,sex,version,code,ok,size,note\n1,F,1.10,12E3,yes,18,NA\n4,F,1.2,45E1,no,39.1,Hi\n"
    (folder / "new.csv").write_text(text)
    main(["one-r", "in.csv", "--target", "y", "-o", "model.json"])
    for command in (["predict", "model.json", "new.csv"], ["split", "new.csv"]):
        capsys.readouterr()
        main(command)
        assert [row[:7] for row in cells(capsys.readouterr().out)] == cells(text)


def test_reading_options_are_flags(folder, capsys):
    (folder / "odd.csv").write_text("about this\nday;x\n01/02/2026;1.200\n03/04/2026;-999\nend\n")
    flags = [
        "--skip",
        "1",
        "--footer",
        "1",
        "--decimal",
        ",",
        "--date-order",
        "mdy",
        "--missing-values",
        "-999",
    ]
    main(["split", "odd.csv", *flags])
    assert [row[:2] for row in cells(capsys.readouterr().out)][1:] == [
        ["2026-01-02", "1200"],
        ["2026-03-04", ""],
    ]
