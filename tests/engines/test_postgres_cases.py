"""PostgreSQL as it is found: other encodings, other addresses, mixed case, and tables that change."""

from urllib.parse import urlsplit

import pytest

import dbmine
from dbmine.engines.remote.targets import is_postgres
from dbmine.interfaces.shell import main
from tests.engines.twins import assert_alike, rows_of, share, stored

psycopg = pytest.importorskip("psycopg")

ROWS = "SELECT i AS id, ['café', 'thé', '£5'][1 + i % 3] AS drink, i % 3 = 0 AS y FROM range(90) AS r(i)"


@pytest.fixture
def admin(db, postgres_url):
    share(db, postgres_url, drinks=ROWS)
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s")
        yield connection


@pytest.fixture
def pg(admin, postgres_url):
    with dbmine.connect(postgres_url) as database:
        yield database


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252"])
def test_a_database_that_is_not_utf8_trains_and_splits_alike(db, admin, postgres_url, encoding):
    options = "LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0"
    admin.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' {options}")
    url = postgres_url.rpartition("/")[0] + "/" + encoding.lower()
    share(db, url, drinks=ROWS)
    with dbmine.connect(url) as pg:
        assert_alike(stored(pg.cart("drinks", target="y")), stored(db.cart("drinks", target="y")))
        assert rows_of(pg.split("drinks")) == rows_of(db.split("drinks"))


def test_keywords_name_a_server_and_never_a_file(admin, postgres_url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    url = urlsplit(postgres_url)
    keywords = f"host=127.0.0.1 port = {url.port} user=postgres password='{url.password}'"
    with dbmine.connect(keywords) as pg:
        assert pg.cart("drinks", target="y").info["rows_used"] == 90
    main(["cart", "drinks", "--target", "y", "--db", keywords])
    assert "90 rows" in capsys.readouterr().out
    for wrong in (keywords.replace("user=postgres", "user=nobody"), keywords[:-1]):
        with pytest.raises(dbmine.Error, match="PostgreSQL") as fault:
            dbmine.connect(wrong)
        assert url.password not in str(fault.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "file", ["user=7/shop.duckdb", "year=2025.duckdb", "ducklake:postgres:dbname=a host=b"]
)
def test_a_file_that_looks_like_keywords_is_a_file(file):
    assert not is_postgres(file)


def test_split_carries_columns_that_have_no_order(pg, admin):
    admin.execute("""CREATE TABLE s.events AS SELECT i % 40 AS x, json_build_object('a', i % 40) AS body,
        point(1, 2) AS place, ARRAY['1'::json] AS more FROM generate_series(1, 100) AS i""")
    for options in ({}, {"stratify": "x"}, {"key": "x"}):
        parts = pg.split("s.events", **options).fetchall()
        assert len(parts) == 100
        assert all(body == f'{{"a" : {x}}}' for x, body, *_ in parts)
        assert {part for *_, part in parts} == {"train", "test"}


def test_create_names_a_table_as_from_reads_it(pg, admin):
    scores = pg.cart("drinks", target="y").predict("drinks")
    for table in ("s.Scores", 's."Kept"'):
        scores.create(table)
        scores.insert_into(table)
        assert admin.execute(f"SELECT count(*) FROM {table}").fetchone() == (180,)
    scores.insert_into("s.Kept")
    assert admin.execute('SELECT count(*) FROM s."Kept"').fetchone() == (270,)


def test_a_view_is_replaced_after_its_source_gains_a_column(db, admin):
    admin.execute("CREATE TABLE s.t AS SELECT * FROM drinks")
    view = db.cart("drinks", target="y").export("postgres", "s.t", "view", prefix="$_dm$")
    admin.execute(view)
    admin.execute("GRANT SELECT ON s.t_scored TO PUBLIC; CREATE VIEW s.above AS SELECT id FROM s.t_scored")
    admin.execute(view)
    admin.execute("DROP VIEW s.above; ALTER TABLE s.t ADD COLUMN added int DEFAULT 7")
    admin.execute(view)
    right = 'SELECT count(*) FROM s.t_scored WHERE "$_dm$prediction" = y AND added = 7'
    assert admin.execute(right).fetchone() == (90,)
    assert admin.execute("SELECT has_table_privilege('public', 's.t_scored', 'SELECT')").fetchone() == (True,)


def test_a_dropped_result_frees_its_temporary_tables(pg):
    def temporary():
        counting = "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r'"
        pg.models()
        return pg._engine._link.run(counting).fetchone()[0]

    model = pg.cart("drinks", target="y")
    scores = model.predict(pg.split("drinks")).limit(50)
    pg.split("drinks")
    assert (temporary(), len(scores)) == (1, 50)
    del scores
    assert temporary() == 0


def test_the_sandbox_binds_files_that_are_sent_to_the_server(pg, db, tmp_path):
    db.sql(f"COPY drinks TO '{tmp_path}/rows.parquet'")
    model = pg.cart(tmp_path / "rows.parquet", target="y")
    pg.sql("SET enable_external_access = false")
    for call in (lambda: pg.summarize(tmp_path / "rows.parquet"), lambda: model.save(tmp_path / "m.json")):
        with pytest.raises(dbmine.Error, match="settings forbid it"):
            call()
