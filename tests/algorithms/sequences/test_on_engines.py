"""PostgreSQL and Spark count by self-joins, and must give DuckDB's rows."""

import pytest

import dbmine
from tests.engines.servers import postgres_url, spark  # noqa: F401
from tests.engines.twins import share

VISITS = """SELECT n // 6 AS who, 'visitor ' || n // 6 AS name, ['north', NULL][1 + n // 6 % 2] AS site,
        (hash(n, 1) % 6)::INTEGER AS t, TIMESTAMP '2026-01-01' + t * INTERVAL 20 MINUTE AS seen,
        t / 4 AS part,
        ['home', 'Home', 'kid''s', '東京', 'pay', NULL][1 + (hash(n) % 6)::INTEGER] AS what
    FROM range(900) AS r(n)"""
ROLES = {"sequence": "who", "time": "t", "item": "what"}
CALLS = {
    "ties": ("sequences", {"min_count": 12}),
    "an interval": ("sequence_rules", {"time": "seen", "max_gap": "40 minutes", "min_confidence": 0.2}),
    "closed by group": (
        "sequences",
        {
            "sequence": "name",
            "time": "part",
            "max_gap": 0.5,
            "kind": "closed",
            "group_by": "site",
            "top_k": 40,
        },
    ),
}


@pytest.fixture(scope="module", params=["postgres_url", "spark"])
def twins(request):
    target = request.getfixturevalue(request.param)
    with dbmine.connect() as local, dbmine.connect(target) as remote:
        share(local, target, visits=VISITS)
        yield local, remote


@pytest.mark.parametrize("call", CALLS)
def test_the_same_rows(twins, call):
    function, options = CALLS[call]
    expected, found = (getattr(db, function)("visits", **ROLES | options) for db in twins)
    assert len(expected) > 20
    assert (found.types, found.fetchall()) == (expected.types, expected.fetchall())
