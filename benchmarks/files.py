"""Reading a CSV file, with every value checked, beside DuckDB's own load."""

import os
import tempfile
from pathlib import Path

import duckdb

import dbmine
from benchmarks.harness import Timing, apart, case, peak_megabytes, timed
from dbmine.engines.duck import DuckDBEngine

_ROWS_PER_GIGABYTE = 8_700_000
_MEMORY_LIMIT = "500MB"
_ORDERS = """
SELECT i AS id, hash(i) % 100 AS quantity, hash(i, 1) % 100000 AS customer,
    round(hash(i, 2) % 100000 / 100, 2) AS price, hash(i, 3) % 1000003 / 1000003 AS score,
    ['Gold', 'Silver', 'Bronze'][1 + (hash(i, 4) % 3)::INT] AS tier, 'city ' || hash(i, 5) % 500 AS city,
    DATE '2020-01-01' + (hash(i, 6) % 2000)::INT AS day,
    TIMESTAMP '2020-01-01' + to_seconds(hash(i, 7) % 100000000) AS paid,
    hash(i, 8) % 2 = 0 AS returned, 'C' || hash(i, 9) AS code
FROM range({rows}) AS t(i)"""


def _load(path, ours, limit):
    """The seconds until the rows are in a typed table, and the process's peak memory."""
    config = {"temp_directory": f"{path}.spill", **({"memory_limit": limit} if limit else {})}
    with duckdb.connect(config=config) as connection:
        engine = DuckDBEngine(connection)
        if ours:
            seconds, _ = timed(lambda: engine.pin(engine.open(path)))
        else:
            seconds, _ = timed(lambda: connection.execute(f"CREATE TEMP TABLE t AS FROM '{path}'"))
    return seconds, peak_megabytes()


@case
def large(scale):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "orders.csv")
        apart(_write, path, int(_ROWS_PER_GIGABYTE * scale))
        for limit in (None, _MEMORY_LIMIT):
            (ours, peak), (theirs, their_peak) = (apart(_load, path, ours, limit) for ours in (True, False))
            job = f"load a {os.path.getsize(path) / 1e6:,.0f} MB CSV file" + f", within {limit}" * bool(limit)
            quality = f"peak {peak:,.0f} MB, beside {their_peak:,.0f}"
            yield Timing(job, ours, "DuckDB's own load", theirs, round(1 / 1.5, 2), quality)


def _write(path, rows):
    duckdb.connect().execute(f"COPY ({_ORDERS.format(rows=rows)}) TO '{path}'")


@case
def small(scale):
    """Each repeat has a copy of its own, since what was found in a file is remembered."""
    text = (Path(__file__).parents[1] / "examples" / "penguins.csv").read_text()
    with tempfile.TemporaryDirectory() as folder, dbmine.connect() as db:
        copies = [Path(folder, f"{at}.csv") for at in range(20)]
        for copy in copies:
            copy.write_text(text)
        seconds, _ = timed(lambda: db.summarize(copies.pop()).fetchall(), len(copies))
    yield Timing("summarize penguins.csv", seconds)
