"""Every difference between the dialects that a model is written in, as one table."""

from dataclasses import replace

from dbmine.models.plans.syntax import Dialect, Moment, Search, Specials, clocks, specials, typed

_EPOCH_DAY = "({0} - DATE '1970-01-01')"
_PG_TICKS = "(EXTRACT(EPOCH FROM {0}) * 1000000)"
_MYSQL_TICKS = "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {0})"
# SQLite's own functions round to milliseconds, so the fraction is taken from the text.
_SQLITE_TICKS = (
    "(strftime('%s', substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')) * 1000000"
    " + CAST(round(('0' || substr({0}, 20)) * 1000000) AS INTEGER))"
)
_ORACLE_TICKS = (
    "(ROUND((CAST({0} AS DATE) - DATE '1970-01-01') * 86400) * 1000000 + TO_NUMBER(TO_CHAR({0}, 'FF6')))"
)
_ENTRIES = "(SELECT {entry} FROM {points} AS _dm_point) AS e ORDER BY e1, e2"
_FETCH = " OFFSET {skipped} ROWS FETCH NEXT 1 ROWS ONLY)"
_TSQL_TICKS = "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), {0})"
_TRINO_TICKS = "round(to_unixtime({0}) * 1e6)"
_TRINO_LOCAL = _TRINO_TICKS.format("with_timezone({0}, 'UTC')")
_PG_RESHAPED_VIEW = """\
DO ${tag}$ DECLARE grants text; statement text := ${tag}_view$
{statement}
${tag}_view$;
BEGIN
  EXECUTE statement;
EXCEPTION WHEN invalid_table_definition THEN
  -- The columns have changed, so the view is made anew and given its grants again.
  SELECT string_agg(concat(
    'GRANT ', privilege_type, ' ON ', oid::regclass,
    ' TO ', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
  ), '; ') INTO grants FROM pg_class, aclexplode(relacl) WHERE oid = CAST({text} AS regclass);
  DROP VIEW {name};
  EXECUTE statement;
  EXECUTE coalesce(grants, '');
END ${tag}$"""
# MySQL lets no subquery in JSON_TABLE read the row, and MariaDB has no LATERAL. Each skips some of this.
_MYSQL_SUBQUERIES = """\
CROSS JOIN /*!80014 LATERAL */ /*M! JSON_TABLE */ ( /*!80014 SELECT */ JSON_ARRAY(
{values}
) /*!80014 AS _dm_cells */ /*M! , '$' COLUMNS (_dm_cells JSON PATH '$') */ ) AS _dm_found_{number}
CROSS JOIN JSON_TABLE(_dm_found_{number}._dm_cells, '$' COLUMNS (
{paths}
)) AS {name}"""
_PAIRED = Search(
    cell="_dm_c{0}", pick="LEAD({picked}, {skipped}) {window}", row_number="ROW_NUMBER() OVER ()"
)

DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    character="chr({0})",
    moments={
        **typed(clocks(_EPOCH_DAY, "epoch_us({0})", "epoch_us({0})")),
        "TIMESTAMP_NS": Moment("TIMESTAMP_NS '{0}'", "epoch_ns({0})"),
        "INTERVAL": Moment("INTERVAL '{0}'", "epoch_us({0})"),
    },
    exact_text='CAST({0} AS VARCHAR) COLLATE "binary"',
    is_nan="isnan({0})",
    infinite_moments=True,
    search=Search(
        cell="_dm_point[{0}]",
        # The points come in blocks, since a lambda's results for 2,048 rows are all in memory at once.
        find="list_sort(flatten(list_transform({points}, lambda _dm_block: "
        "list_sort(list_transform(_dm_block, lambda _dm_point: {entry}))[:{k}])))[:{k}]",
        array="[{0}]",
    ),
    without="EXCLUDE ({0})",
    replacing="REPLACE ({0})",
    # The search for repeated subexpressions takes quadratic time, but stays out of a CASE.
    long_sum="CASE WHEN random() < 2 THEN {0} END",
    max_arguments=10_000,
)

POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    folds="lower",
    max_name=63,
    unstorable=r"\x00",
    double="{0}::float8",  # even with an exponent, a bare number is NUMERIC
    special=specials("'{0}'::float8"),
    max_digits=1000,
    moments={
        **typed(clocks(_EPOCH_DAY, _PG_TICKS, _PG_TICKS)),
        "INTERVAL": Moment("INTERVAL '{0}'", _PG_TICKS),
    },
    to_double="CAST({0} AS float8)",
    casts_results=True,
    exact_text='CAST({0} AS TEXT) COLLATE "C"',
    is_nan="({0} = 'NaN'::float8)",
    infinite_moments=True,
    search=Search(
        find="ARRAY(SELECT ARRAY[{names}] FROM " + _ENTRIES + " LIMIT {k})",
    ),
    # OFFSET keeps the planner from copying a stage into every use of it.
    lateral="CROSS JOIN LATERAL (\n  SELECT\n{cells}{read}\n  OFFSET 0\n) AS {name}",
    read_once="\n  FROM (SELECT {0} OFFSET 0) AS _dm_read",
    reshaped_view=_PG_RESHAPED_VIEW,
    max_columns=1664,
)

SQLITE = Dialect(
    "sqlite",
    "SQLite",
    quotes="``",  # a name in double quotes that matches no column is silently taken as text
    character="char({0})",
    rounds_twice=True,
    special=None,
    max_digits=15,
    booleans=("0", "1"),
    moments={
        "DATE": Moment("'{0}'", "(julianday(date({0})) - 2440587.5)", by_ticks=True),
        "TIMESTAMP": Moment("'{0}'", _SQLITE_TICKS, by_ticks=True),
        "TIMESTAMPTZ": Moment("'{0}'", _SQLITE_TICKS, by_ticks=True),
        "TIME": Moment("'{0}'", _SQLITE_TICKS.format("'1970-01-01 ' || {0}"), by_ticks=True),
    },
    to_double="CAST({0} AS REAL)",
    exact_text="{0} COLLATE BINARY",
    extremes=("min", "max"),
    search=Search(pick="(SELECT e{1} FROM " + _ENTRIES + " LIMIT 1 OFFSET {skipped})"),
    values="SELECT {renamed} FROM (VALUES\n{rows}\n)",
    view="CREATE VIEW {0} AS",
    max_case_depth=8,  # before 3.46 the parser's stack has 100 places, and a CASE takes five
    max_columns=2000,
    max_bytes=1_000_000_000,
)

MYSQL = Dialect(
    "mysql",
    "MySQL and MariaDB",
    quotes="``",
    bad_name=r"[\x00\U00010000-\U0010ffff]| $",
    max_name=256,
    character="CHAR({0} USING utf8mb4)",
    concat=("CONCAT({0})", ", "),
    special=None,
    max_digits=65,
    moments={
        **typed(clocks("DATEDIFF({0}, DATE '1970-01-01')", _MYSQL_TICKS, "(TIME_TO_SEC({0}) * 1000000)")),
        "TIMESTAMPTZ": Moment("FROM_UNIXTIME({1})", "(UNIX_TIMESTAMP({0}) * 1000000)", by_ticks=True),
    },
    exact_text="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
    string="_utf8mb4'{0}'",
    search=Search(
        pick="(SELECT {picked} FROM {points} AS _dm_point ORDER BY {e1}, {e2} LIMIT 1 OFFSET {skipped})",
    ),
    # MariaDB has no LATERAL, but JSON_TABLE may read the tables before it.
    lateral="CROSS JOIN JSON_TABLE(JSON_ARRAY(\n{values}\n), '$' COLUMNS (\n{paths}\n)) AS {name}",
    lateral_subqueries=_MYSQL_SUBQUERIES,
    values=None,  # the two spell VALUES differently
    max_case_depth=20,
    max_columns=2500,
    max_stored_name=64,
    max_stages=60,
    max_bytes=16 * 2**20,
)

SPARK = Dialect(
    "spark",
    "Spark",
    quotes="``",
    bad_name=r"\x00|\$\{",  # variables are substituted before the text is parsed
    apostrophe="\\'",
    concat=("CONCAT({0})", ", "),
    moments=typed(
        clocks("unix_date({0})", "unix_micros({0})")
        | {"TIMESTAMP": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({0} AS TIMESTAMP_NTZ))"},
        TIMESTAMP="TIMESTAMP_NTZ '{0}'",
        TIMESTAMPTZ="TIMESTAMP '{0}Z'",
    ),
    casts_results=True,
    exact_text="CAST({0} AS STRING) COLLATE UTF8_BINARY",
    is_nan="isnan({0})",
    search=Search(
        cell="element_at(_dm_point, {0})",
        pick="element_at(element_at({found}, {0}), {1})",
        find="slice(sort_array(transform({points}, _dm_point -> {entry})), 1, {k})",
        array="array({0})",
    ),
    # Over plain subqueries, a filter on an output has the optimiser copy each stage into every use of it.
    lateral="LATERAL VIEW inline(array(struct(\n{cells}\n))) {name}",
    max_case_depth=20,
)

CLICKHOUSE = Dialect(
    "clickhouse",
    "ClickHouse",
    bad_name=r"[\x00\\]",
    character="char({0})",
    concat=("concat({0})", ", "),
    special=specials("toFloat64('{0}')"),
    decimal="toDecimal256('{0}', {1})",
    max_digits=76,
    moments=typed(
        clocks("toInt32(toDate32({0}))", "toUnixTimestamp64Micro(toDateTime64({0}, 6))"),
        DATE="toDate32('{0}')",
        TIMESTAMP="toDateTime64('{0}', 6, 'UTC')",
        TIMESTAMPTZ="toDateTime64('{0}', 6, 'UTC')",
    ),
    to_double="toFloat64({0})",
    exact_text="toString({0})",
    is_nan="isNaN(toFloat64({0}))",
    nan="unordered",
    exp="pow(e(), {0})",  # its exp() is an approximation
    search=Search(
        cell="_dm_point[{0}]",
        find="arraySlice(arraySort(arrayMap(_dm_point -> {entry}, {points})), 1, {k})",
        array="[{0}]",
    ),
    without="EXCEPT ({0})",
    replacing="REPLACE ({0})",
    values="SELECT {numbered} FROM values(\n{rows}\n)",
    max_case_depth=20,
    roomy=(100_000, "Set max_query_size, max_ast_elements and max_expanded_ast_elements to {0} first."),
)

SNOWFLAKE = Dialect(
    "snowflake",
    "Snowflake",
    folds="upper",
    max_name=255,
    default_schema=True,
    double="'{0}'::FLOAT",  # a bare number would first be rounded to a NUMBER
    special=specials("'{0}'::FLOAT", "inf"),
    moments=typed(
        clocks(
            "DATEDIFF(DAY, DATE '1970-01-01', {0})",
            "DATE_PART(EPOCH_MICROSECOND, {0})",
            "DATEDIFF(MICROSECOND, TIME '00:00:00', {0})",
        ),
        TIMESTAMP="'{0}'::TIMESTAMP_NTZ",
        TIMESTAMPTZ="'{0} +0000'::TIMESTAMP_TZ",
    ),
    exact_text="COLLATE(CAST({0} AS VARCHAR), '')",  # IN takes no collation at all, not even utf8
    is_nan="(CAST({0} AS DOUBLE) = 'NaN')",
    search=replace(_PAIRED, row_number="ROW_NUMBER() OVER (ORDER BY NULL)"),
    without="EXCLUDE ({0})",
    replacing="REPLACE ({0})",
    view="CREATE OR REPLACE VIEW {0} COPY GRANTS AS",
    max_rows=200_000,
    max_view_depth=20,
    max_view_bytes=95_000,
    roomy=(1_000_000, "Snowflake runs a statement of over 1 MB, but cannot retry it."),
)

BIGQUERY = Dialect(
    "bigquery",
    "BigQuery",
    quotes="``",
    bad_name=r"""[\x00-\x1f!"$()*,./;?@\[\\\]^`{}~]""",
    max_name=300,
    alias="{0} AS _dm_{1}",  # a table's alias would hide a column of the same name
    apostrophe="\\'",
    character="'\\x{0:02x}'",  # CHR(0) is the empty text
    special=specials("CAST('{0}' AS FLOAT64)", "inf"),
    decimal="BIGNUMERIC '{0}'",
    moments=typed(
        clocks(
            "UNIX_DATE({0})",
            "UNIX_MICROS(CAST({0} AS TIMESTAMP))",
            "TIME_DIFF({0}, TIME '00:00:00', MICROSECOND)",
        ),
        TIMESTAMP="'{0}'",  # text becomes a DATETIME or a TIMESTAMP, as the column is
        TIMESTAMPTZ="TIMESTAMP '{0}+00:00'",
    ),
    to_double="CAST({0} AS FLOAT64)",
    exact_text="COLLATE({0}, '')",
    is_nan="IS_NAN({0})",
    nan="unordered",
    search=_PAIRED,
    without="EXCEPT ({0})",
    replacing="REPLACE ({0})",
    values="SELECT * FROM UNNEST([\n{structs}\n])",
    types_nulls=True,
    max_columns=10_000,
    max_bytes=1_024_000,
    max_view_bytes=256_000,
    max_view_depth=15,
)

REDSHIFT = replace(
    POSTGRES,
    name="redshift",
    title="Redshift",
    folds=None,
    bad_name=r"[\x00-\x1f\x7f]",
    max_name=127,
    double="'{0}'::float8",
    max_digits=38,
    moments=typed(
        clocks(
            "DATEDIFF(day, DATE '1970-01-01', {0})",
            "DATEDIFF(microsecond, TIMESTAMP '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP))",
            "DATEDIFF(microsecond, TIME '00:00:00', {0})",
        )
        | {"TIMESTAMPTZ": "DATEDIFF(microsecond, TIMESTAMP '1970-01-01 00:00:00', TIMEZONE('UTC', {0}))"}
    ),
    casts_results=False,
    infinite_moments=False,
    # Trailing spaces are ignored in a comparison, unless something follows them.
    exact_text="COLLATE(CAST({0} AS VARCHAR(65535)) || '.', 'case_sensitive')",
    exact_key="{0} || '.'",
    is_nan="({0} <> {0} OR {0} = 'NaN'::float8)",
    nan="unknown",
    search=_PAIRED,
    without="EXCLUDE ({0})",
    without_alone=True,
    lateral=None,
    read_once=None,
    values=None,
    types_nulls=True,
    # A query that reads no table runs on the leader node alone, which has other functions and types.
    probing="SELECT _dm_rows.* FROM (\n{rows}\n) AS _dm_rows\n"
    "CROSS JOIN (SELECT COUNT(*) AS n FROM (SELECT 1 AS one FROM {table} AS src LIMIT 1) AS _dm_first)"
    " AS _dm_read",
    reshaped_view=None,
    max_columns=1600,
    max_bytes=16_000_000,
)

TRINO = Dialect(
    "trino",
    "Trino",
    special=Specials("nan()", "infinity()", "-infinity()"),
    decimal="DECIMAL '{0}'",  # a bare whole number past BIGINT is an error
    moments=typed(
        clocks(
            "date_diff('day', DATE '1970-01-01', {0})",
            _TRINO_LOCAL,
            _TRINO_LOCAL.format("CAST('1970-01-01 ' || CAST({0} AS VARCHAR) AS TIMESTAMP(6))"),
        )
        | {"TIMESTAMPTZ": _TRINO_TICKS},
        TIMESTAMPTZ="TIMESTAMP '{0} UTC'",
    ),
    exact_text="CAST({0} AS VARCHAR)",
    is_nan="is_nan(CAST({0} AS DOUBLE))",
    nan="unordered",
    search=Search(
        cell="_dm_point[{0}]",
        find="slice(array_sort(transform({points}, _dm_point -> {entry})), 1, {k})",
        array="ARRAY[{0}]",
        packed="CAST(JSON '{0}' AS ARRAY(ARRAY(DOUBLE)))",  # ARRAY[] takes 254 elements at most
    ),
    lateral="CROSS JOIN LATERAL (\n  SELECT\n{cells}\n) AS {name}",
    apart="transform(ARRAY[0], _dm_part -> {0})[1]",  # a lambda is a Java method of its own, of up to 64 kB
    # Without the filter, the planner copies the whole model into each row.
    values="SELECT * FROM (VALUES\n{rows}\n) AS _dm_rows ({names}) WHERE random() < 2",
    max_case_depth=20,
    max_bytes=1_000_000,
)

TSQL = Dialect(
    "tsql",
    "SQL Server",
    quotes="[]",
    default_schema=True,
    max_name=128,
    string="N'{0}'",
    character="NCHAR({0})",
    concat=("({0})", " + "),
    special=None,
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    moments=typed(
        clocks(
            "DATEDIFF(DAY, CAST('1970-01-01' AS DATE), {0})",
            _TSQL_TICKS,
            "DATEDIFF_BIG(MICROSECOND, CAST('00:00:00' AS TIME), {0})",
        )
        | {"TIMESTAMPTZ": _TSQL_TICKS.format("SWITCHOFFSET({0}, '+00:00')")},
        DATE="CAST('{0}' AS DATE)",
        TIME="CAST('{0}' AS TIME)",
        TIMESTAMP="CAST('{0}' AS DATETIME2)",
        TIMESTAMPTZ="CAST('{0} +00:00' AS DATETIMEOFFSET)",
    ),
    to_double="CAST({0} AS FLOAT)",
    # Even a binary collation ignores trailing spaces, unless something follows them.
    exact_text="(CAST({0} AS NVARCHAR(MAX)) + N'.') COLLATE Latin1_General_100_BIN2",
    exact_key="{0} + N'.'",
    # ISNULL gives the type of its first argument, so only a CHAR pads the empty text.
    unpadded="CASE WHEN DATALENGTH(ISNULL(NULLIF({0}, {0}), '')) > 0 THEN RTRIM({0}) ELSE {0} END",
    search=Search(
        pick="(SELECT e{1} FROM " + _ENTRIES + _FETCH,
    ),
    lateral="CROSS APPLY (\n  SELECT\n{cells}\n) AS {name}",
    view="CREATE OR ALTER VIEW {0} AS",
    terminator=";\nGO",  # a view must be the only statement of its batch
    nests_with=False,
    max_view_parts=2,
    max_view_depth=32,
    max_case_depth=8,  # reading a category takes two more
    refuses_cases_past=10,
    max_terms=65_535,
    max_columns=4096,
    max_view_columns=1024,
    max_bytes=65_536 * 4096,
)

ORACLE = Dialect(
    "oracle",
    "Oracle",
    folds="upper",
    bad_name=r'[\x00"]',
    max_name=128,
    alias="{0} {1}",
    unstorable=r"\A\Z",  # the empty text is NULL
    max_text=2000,  # of a RAW
    double="{0}d",  # without the suffix it is a NUMBER
    max_exponent=125,
    special=Specials("BINARY_DOUBLE_NAN", "BINARY_DOUBLE_INFINITY", "-BINARY_DOUBLE_INFINITY"),
    booleans=("0", "1"),
    moments=typed(
        clocks(_EPOCH_DAY, _ORACLE_TICKS.format("CAST({0} AS TIMESTAMP(6))"))
        | {"TIMESTAMPTZ": _ORACLE_TICKS.format("SYS_EXTRACT_UTC({0})")},
        TIMESTAMPTZ="TIMESTAMP '{0} +00:00'",
    ),
    to_double="CAST({0} AS BINARY_DOUBLE)",
    # An NVARCHAR2 holds other bytes than a VARCHAR2 of the same text.
    exact_text="UTL_I18N.STRING_TO_RAW({0}, 'AL32UTF8')",
    exact_key="UTL_I18N.STRING_TO_RAW({0}, 'AL32UTF8')",
    # Only a CHAR is compared as if it were padded.
    unpadded="CASE WHEN {0} = {0} || ' ' THEN RTRIM({0}) ELSE {0} END",
    is_nan="({0} = BINARY_DOUBLE_NAN)",
    search=Search(
        cell='"_dm_point".c{0}',
        pick='(SELECT {picked} FROM {points} "_dm_point" ORDER BY {e1}, {e2}' + _FETCH,
    ),
    # Straight from dual, its one column would hide an input that is named DUMMY.
    lateral='CROSS APPLY (\n  SELECT\n{cells}\n  FROM (SELECT 1 AS "_dm_one" FROM dual)\n) {name}',
    values=None,
    types_nulls=True,
    no_table=" FROM dual",
    nests_with=False,
    max_terms=65_535,
    max_columns=1000,
)

DATABRICKS = replace(SPARK, name="databricks", title="Databricks", max_name=255, max_bytes=16 * 2**20)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        *(DUCKDB, POSTGRES, SQLITE, MYSQL, SPARK, CLICKHOUSE),
        *(DATABRICKS, SNOWFLAKE, BIGQUERY, REDSHIFT, TRINO, TSQL, ORACLE),
    )
}
