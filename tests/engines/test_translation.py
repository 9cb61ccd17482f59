"""A query means on each engine what it means on DuckDB, down to the Python types of its values."""

import numpy as np
import pytest

from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import Sql, literal, sql
from dbmine.engines.remote.spark_dialect import SPARK
from dbmine.engines.remote.targets import remote_engine
from dbmine.engines.remote.translation import translate
from tests.engines.twins import assert_alike, share

VALUES = r"""
SELECT id, i::INTEGER AS i, i::BIGINT * 3000000000 AS big, x::DOUBLE AS x, d::DECIMAL(6, 2) AS d, t, b,
    day::DATE AS day, day::TIMESTAMP + INTERVAL 1500001 MICROSECOND AS moment,
    (day || ' 02:30:00+00')::TIMESTAMPTZ AS instant, odd::DOUBLE AS odd, l
FROM (VALUES
    (1, 7, 2.5, 2.5, 'a', true, '2021-03-14', 'NaN', [3, 1]),
    (2, -7, -2.5, -2.5, 'B', false, '1969-12-30', 'Infinity', [2]),
    (3, 0, 0, 0, '12', true, '2020-02-29', '-1e300', []),
    (4, 2, 3.5, 0.49, E'12\n', NULL, '1999-12-31', '0.5', [1, 1, 2]),
    (5, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL),
    (6, 5, 12345678.25, -1.75, 'a ', true, '2262-01-01', '1e-5', [9]),
    (7, 1, -0.6, 99.99, '東京', false, '1970-01-01', '0', [4])
) AS v(id, i, x, d, t, b, day, odd, l)
"""
ROW_EXPRESSIONS = {
    "division": "i / 2, 1 / i, x / i, d / 3, i // 2, big // 7, i % 3, x % 2, x / nullif(i, 0)",
    "literals": """0.1e0 + 0.2e0, 0.1e0 * d, 1e-300 * 1e300, -1.5e0 * i, CAST('inf' AS DOUBLE),
        CAST('nan' AS DOUBLE)""",
    "rounding": """CAST(x AS BIGINT), CAST(d AS INTEGER), round(x), round(x, 1), floor(odd),
        ceil(x), floor(d),
        trunc(x), CAST(floor(i / 2) AS INTEGER)""",
    "functions": "exp(-abs(x)), ln(abs(i) + 1), log2(abs(x) + 1), sqrt(abs(d)), pow(i, 2), sign(x), abs(i)",
    "nan": "isnan(odd), isinf(odd), isfinite(odd), odd > 5, nullif(odd, CAST('NaN' AS DOUBLE))",
    "extremes": "least(i, 1), least(x), greatest(x, i, NULL), coalesce(i, x), i IS NOT DISTINCT FROM NULL",
    "booleans": "CAST(b AS BIGINT), CAST(b AS DOUBLE), CAST(i AS BOOLEAN), CAST(b AS VARCHAR)",
    "bits": "1 << (id + 20), big >> 3, bit_count(abs(big)), i & 6, i | 8, CAST(id AS UTINYINT) + 1",
    "text": """t < 'a', length(t), t || 'x', regexp_matches(t, '^[0-9]+$'), substr(t, 2, 1),
        CAST(x AS VARCHAR),
        CAST(d AS VARCHAR), CAST(day AS VARCHAR), CAST('0x' || substr(md5(t), 1, 7) AS BIGINT)""",
    "times": """date_diff('day', DATE '1970-01-01', day), epoch_us(moment), epoch_us(instant), epoch(moment),
        date_trunc('month', day), date_trunc('week', moment), make_timestamp(big * 1001), instant, moment""",
    "lists": """l, len(l), l[1], l[id], [i, 1], CAST(string_split('5,6,7', ',') AS SMALLINT[])[id],
        list_sort(l)""",
    "windows": """row_number() OVER (ORDER BY t, id), rank() OVER (ORDER BY x DESC),
        sum(big) OVER (ORDER BY id),
        avg(i) OVER (), lag(x) OVER (ORDER BY id), sum(i) OVER () // 3,
        row_number() OVER (ORDER BY id) * 2000000000""",
    "nulls": "CASE WHEN i > 0 THEN CASE WHEN b THEN CASE WHEN x > 0 THEN NULL END END ELSE 1 END",
    "flags": "get_bit(CAST('01101001' AS BIT), id)",
    "aliases": "i + 1 AS next, next / 2 AS half",
}
QUERIES = {
    **{kind: f"SELECT {cells} FROM {{t}} AS t ORDER BY id" for kind, cells in ROW_EXPRESSIONS.items()},
    "aggregates": """SELECT sum(big), sum(d), sum(b), avg(i), avg(d), var_pop(i), stddev_samp(x),
        min(t), max(t),
        min(b), count(DISTINCT t), arg_min(t, x), bit_or(id), sum(i) FILTER (WHERE b),
        count_if(b),
        quantile_cont(x, 0.25), median(i) FROM {t} AS t""",
    "nothing": "SELECT i, x, d, t, l, day FROM {t} AS t WHERE id < 0",
    "null order": "SELECT t FROM {t} AS t ORDER BY t DESC",
    "group by all": "SELECT b, count(*) AS n FROM {t} AS t GROUP BY ALL HAVING n > 1 ORDER BY n, b",
    "exclude": "SELECT * EXCLUDE (l, t) REPLACE (i / 2 AS i) FROM {t} AS t ORDER BY id",
    "kinds through subqueries": """WITH halves AS (SELECT id, x AS v FROM {t} AS t
        UNION ALL SELECT -id, i FROM {t} AS t)
        SELECT CAST(v AS BIGINT) FROM (SELECT h.* FROM halves AS h) AS again ORDER BY id""",
    "roundings as integers": """SELECT CAST(floor(x / 3) AS BIGINT), CAST(ceil(x) AS INTEGER),
        [1.5e0, -2e0][[2, 1][CAST(floor(least(greatest(x, 0e0), 1e0)) AS INTEGER) + 1]]
        FROM {t} AS t ORDER BY id""",
    "unnest": "SELECT id, unnest(l) AS element FROM {t} AS t ORDER BY id, element",
}


@pytest.fixture
def engines(db, target):
    share(db, target, mixed=VALUES)
    engine = remote_engine(target)
    with engine.scope():
        yield engine, DuckDBEngine(db.connection)
    engine.close()


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_keeps_its_meaning(engines, query):
    found, expected = (engine.fetch(sql(QUERIES[query], t=engine.open("mixed").sql)) for engine in engines)
    assert_alike(found, expected, 1e-12)


def test_text_stays_text(engines):
    texts = [
        "it's",
        "back\\slash\\",
        "100%s %(x)s",
        "${env:HOME}",
        "\\${x}",
        "{0} {t}",
        "two\nlines",
        "`a`",
        ":x ?",
        "",
    ]
    query = sql(
        "SELECT {cells}", cells=[sql("CAST({text} AS VARCHAR)", text=literal(text)) for text in texts]
    )
    assert list(engines[0].one(query)) == texts


def test_uploads_come_back_as_they_went(engines):
    engine = engines[0]
    sent = {"n": np.array([2**62, -1]), "x": np.array([0.1, 1e-300]), "small": np.array([1, 255], np.uint8)}
    found = engine.arrays(Sql(f"SELECT * FROM {engine.upload(sent).text} AS sent ORDER BY small"))
    for column, values in sent.items():
        assert found[column].dtype == values.dtype
        assert found[column].tolist() == values.tolist()


def test_nested_roundings_stay_short_on_spark():
    nested = "x"
    for _ in range(8):
        nested = f"floor({nested} / 3e0)"
    assert len(translate(f"SELECT {nested} FROM t", SPARK, {"t": {"x": "float"}}, {"t": "t"})) < 2000


@pytest.mark.parametrize("branches, ends", [(3, False), (200, True)])
def test_many_branches_end_their_stage_below_a_generator_on_spark(branches, ends):
    case = f"CASE {' '.join(f'WHEN x = {at} THEN {at}' for at in range(branches))} END"
    query = f"SELECT unnest([node]) FROM (SELECT {case} AS node FROM t) AS routed"
    assert ("/*+ COALESCE" in translate(query, SPARK, {"t": {"x": "integer"}}, {"t": "t"})) == ends
