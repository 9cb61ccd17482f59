from functools import cache

import pytest

import dbmine
from tests import zoo
from tests.outputs.export.warehouses import WAREHOUSES
from tests.servers import mariadb, mysql, postgres_url, spark  # noqa: F401

# The training rows, and rows that training never saw: NaN, new categories and nothing at all.
SCORED = """
FROM zoo
UNION ALL BY NAME (FROM zoo SELECT * REPLACE (id + 1000 AS id, 'NaN'::DOUBLE AS amount) ORDER BY id LIMIT 30)
UNION ALL BY NAME (FROM zoo SELECT * REPLACE (id + 2000 AS id, upper(plan) AS plan) ORDER BY id LIMIT 30)
UNION ALL BY NAME SELECT 3000 AS id
"""


@pytest.fixture(scope="session", params=WAREHOUSES)
def warehouse(request):
    opened = WAREHOUSES[request.param](request)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def home():
    """A database for models that are trained once, and tried on every engine."""
    with dbmine.connect() as database:
        database.sql(f"CREATE TABLE zoo AS {zoo.TABLE}")
        database.sql(f"CREATE TABLE scored AS {SCORED}")
        yield database


@pytest.fixture(scope="session")
def trained(home):
    return cache(lambda kind: zoo.train(home, kind, name=kind))


@pytest.fixture(scope="session")
def scored(warehouse, home):
    """The name of the rows to score in the warehouse."""
    return warehouse.put(home.sql("FROM scored"))
