-- The Gini impurity of the classes within keys, summed over rows, beside its mean over all of them.
WITH cells AS (
    SELECT entity, y, CAST(count(*) AS DOUBLE) AS n FROM {rows} AS source WHERE entity IS NOT NULL GROUP BY entity, y
),
by_key AS (SELECT sum(n) AS n, sum(n) - sum(n * n) / sum(n) AS impurity FROM cells GROUP BY entity),
by_class AS (SELECT sum(n) AS n FROM cells GROUP BY y)
SELECT count(*) AS n_keys, CAST(sum(n) AS BIGINT) AS n_rows, sum(impurity) AS within_keys,
    (SELECT 1 - sum(n * n) / (sum(n) * sum(n)) FROM by_class) AS overall
FROM by_key
