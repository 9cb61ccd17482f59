import pytest

import dbmine
from tests import zoo
from tests.engines.servers import postgres_url  # noqa: F401
from tests.engines.twins import put


def test_counting_in_the_engine_gives_what_duckdb_does(db, postgres_url):  # noqa: F811
    put(postgres_url, "joint_rows", db.sql(zoo.TABLE))
    pairs, network = db.dependencies(zoo.TABLE).fetchall(), db.bayes_net(zoo.TABLE, method="chow_liu")
    with dbmine.connect(postgres_url, execution="sql") as remote:
        assert remote.dependencies("joint_rows").fetchall() == [pytest.approx(row) for row in pairs]
        assert remote.bayes_net("joint_rows", method="chow_liu").info["score"] == pytest.approx(
            network.info["score"]
        )
