"""Bins that a grid finds."""

import numpy as np
import pytest

from dbmine.columns.counting.codes import Bins, encode
from dbmine.columns.features import Feature
from dbmine.columns.types import Column
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import name, sql, subquery

EVEN = np.random.default_rng(0).uniform(1, 3, 20).cumsum()


@pytest.mark.parametrize("cuts", [EVEN - 20, EVEN * 1e-9 + 1, np.rint(EVEN * 300).astype(np.int64) + 2**60])
def test_a_code_counts_the_cuts_below_its_value(db, cuts):
    if whole := cuts.dtype.kind == "i":
        values = np.concatenate([cuts - 1, cuts, cuts + 1, [0, 2**62]])
    else:
        values = np.concatenate([np.nextafter(cuts, -99), cuts, np.nextafter(cuts, 99), [-np.inf, np.inf]])
    engine, column = DuckDBEngine(db.connection), Column("x", "BIGINT" if whole else "DOUBLE", False)
    feature = Feature(column, name("x"), len(values), values.min().item(), values.max().item())
    rows = subquery(sql("SELECT x FROM {t} UNION ALL SELECT NULL", t=engine.upload({"x": values})))
    query = encode(engine, rows, {0: Bins(feature, cuts)}, [name("x")])
    expected = {x: 1 + int((cuts < x).sum()) for x in values.tolist()}
    assert "CASE" not in query.text
    assert dict(engine.fetch(query)) == {**expected, None: 0}
