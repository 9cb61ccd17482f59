"""DuckDB's sandbox and search path bind the files that Python reads and writes."""

import pytest

import dbmine

WRITES = [
    "CALL dm_save('m', $1)",
    "CALL dm_report('m', $1)",
    "FROM dm_outliers('t', report := $1)",
]
READS = ["CALL dm_load_model($1, 'copy', replace := true)", "FROM dm_predict($1, 't')"]


@pytest.fixture
def db(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT i % 5 AS x, i % 5 > 1 AS y FROM range(100) AS r(i)")
    model = db.cart("t", target="y", name="m")
    for folder in ("open", "shut"):
        (tmp_path / folder).mkdir()
        model.save(tmp_path / folder / "m.json")
        db.sql(f"COPY t TO '{tmp_path / folder / 'rows.csv'}'")
    (tmp_path / "open" / "link.json").symlink_to(tmp_path / "shut" / "m.json")
    (tmp_path / "open" / "door").symlink_to(tmp_path / "shut")
    return db


def run(db, statement, path):
    return db.connection.execute(statement, [str(path)]).fetchall()


@pytest.mark.parametrize(
    "setting", ["enable_external_access = false", "disabled_filesystems = 'LocalFileSystem'"]
)
def test_a_sandbox_refuses_every_file(db, tmp_path, setting):
    path = tmp_path / "shut" / "m.json"
    before = path.read_bytes()
    db.sql(f"SET {setting}")
    for statement in WRITES + READS:
        with pytest.raises(Exception, match="settings forbid it"):
            run(db, statement, path)
    with pytest.raises(dbmine.Error, match="settings forbid it"):
        db.model(path)
    with pytest.raises(dbmine.Error, match="settings forbid it"):
        db.summarize(tmp_path / "shut" / "rows.csv")
    assert path.read_bytes() == before
    assert len(db.model("m").predict("t")) == 100


def test_allowed_folders_and_paths_are_the_only_way_out(db, tmp_path):
    db.sql(f"SET allowed_directories = ['{tmp_path}/open']; SET allowed_paths = ['{tmp_path}/shut/new.json']")
    db.sql("SET enable_external_access = false")
    for path in ("open/new.json", "shut/new.json"):
        for statement in [*reversed(WRITES), *READS]:
            assert run(db, statement, tmp_path / path) is not None
        assert db.model(tmp_path / path).info == db.model("m").info
    for path in ("shut/m.json", "open/../shut/m.json", "open/link.json", "open/door/../shut/m.json"):
        for statement in WRITES + READS:
            with pytest.raises(Exception, match="settings forbid it"):
                run(db, statement, tmp_path / path)


def test_a_refusal_spares_the_callers_transaction(db, tmp_path):
    db.sql("SET enable_external_access = false; BEGIN; DELETE FROM t WHERE x = 0")
    with pytest.raises(dbmine.Error, match="settings forbid it"):
        db.model("m").save(tmp_path / "m.json")
    assert len(db.sql("FROM t")) == 80


def test_the_search_path_finds_sources_and_models(db, tmp_path):
    db.sql(f"SET file_search_path = '{tmp_path}/none,{tmp_path}/open'")
    assert len(db.model("m.json").predict("rows.csv")) == 100
    assert len(db.sql("FROM dm_predict('m.json', 'rows.csv')")) == 100
    assert db.sql("SELECT rows_used FROM dm_cart('rows.csv', target := 'y', name := 'n')").fetchall() == [
        (100,)
    ]
    assert "CASE" in db.sql("SELECT dm_export('m.json', 'sqlite')").fetchall()[0][0]
