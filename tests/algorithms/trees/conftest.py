import pytest

import dbmine


@pytest.fixture
def by_sql():
    with dbmine.connect(execution="sql") as database:
        yield database


@pytest.fixture(params=["memory", "sql"])
def either(request):
    with dbmine.connect(execution=request.param) as database:
        yield database
