-- The squared deviations of the target within keys, beside its variance over all rows.
WITH keyed AS (SELECT entity, y FROM {rows} AS source WHERE entity IS NOT NULL),
by_key AS (SELECT count(*) AS n, count(*) * var_pop(y) AS squares FROM keyed GROUP BY entity)
SELECT count(*) AS n_keys, CAST(sum(n) AS BIGINT) AS n_rows, sum(squares) AS within_keys,
    (SELECT var_pop(y) FROM keyed) AS overall
FROM by_key
