-- Sets of rows that agree on some columns: their ordered pairs, their rows, their number, and in the mean set the
-- share of pairs that agree on the target too.
SELECT {position} AS position, coalesce(sum(n * (n - 1)), 0) AS pairs, coalesce(sum(n), 0) AS paired,
    count(*) AS n_sets, avg(agreeing / (n * (n - 1))) AS agreement
FROM (
    SELECT sum(n) AS n, sum(n * (n - 1)) AS agreeing
    FROM (SELECT {with_target}, CAST(count(*) AS DOUBLE) AS n FROM {rows} AS source GROUP BY {with_target}) AS cells
    GROUP BY {columns}
    HAVING sum(n) > 1
) AS alike
