import pytest

import dbmine


@pytest.fixture(params=["auto", "sql", "memory"])
def each_db(request):
    """A database for each execution. None may change a result."""
    with dbmine.connect(execution=request.param) as db:
        yield db
