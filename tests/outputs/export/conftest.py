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


@pytest.fixture(scope="session")
def bushy(home):
    cells = "i AS id, (i * 7919 % 10007) / 10 AS a, (i * i * 31 % 9973)::INTEGER AS b, 'g' || i % 9 AS c"
    y = "(i * 7919 % 10007) / 10 + sin(i)"
    home.sql(f"CREATE TABLE bushy AS SELECT {cells}, {y} AS y FROM range(5200) AS r(i)")
    model = home.cart(
        "bushy", target="y", features=["a", "b", "c"], max_depth=60, cp=0, min_samples_leaf=1, prune="none"
    )
    assert model.info["leaves"] >= 5000
    return model
