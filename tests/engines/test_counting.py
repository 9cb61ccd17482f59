"""The statements that differ by engine in cluster sums, joint counts and the leak check."""

import dbmine
from tests.engines.twins import assert_alike, share, stored

ROWS = """SELECT i % 3 * 5 + sin(i) AS x, if(i % 7 > 0, cos(i), NULL) AS gappy, 'p' || i % 3 AS p,
    if(i % 10 = 0 AND i % 100 > 0, 'price', NULL) AS reason, i % 10 = 0 AS churn FROM range(600) AS r(i)"""


def test_an_engine_counts_as_duckdb_does(db, target):
    share(db, target, counted=ROWS)
    with dbmine.connect(target, execution="sql") as remote:
        for trainer, options in [
            ("kprototypes", {"k": 3, "dissimilarity": "chi_square"}),
            ("bayes_net", {"target": "churn", "features": ["x", "p", "reason"], "method": "chow_liu"}),
        ]:
            found, expected = (getattr(each, trainer)("counted", **options) for each in (remote, db))
            assert_alike(stored(found), stored(expected))
    assert '"reason" is filled in almost only where churn is true' in str(found)
