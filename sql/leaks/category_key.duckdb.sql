-- DuckDB's own hash is far quicker, but gives NULL a number too.
CASE WHEN {value} IS NOT NULL THEN CAST(hash({value}) >> 36 AS DOUBLE) END
