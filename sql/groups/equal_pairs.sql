-- The figures of columns/equal_pairs in each group.
SELECT g, sum(n * (n - 1)) AS pairs, sum(n) AS paired, count(*) AS n_sets, avg(agreeing / (n * (n - 1))) AS agreement
FROM (
    SELECT g, sum(n) AS n, sum(n * (n - 1)) AS agreeing
    FROM (
        SELECT g, {with_target}, CAST(count(*) AS DOUBLE) AS n FROM {rows} AS source GROUP BY g, {with_target}
    ) AS cells
    GROUP BY g, {columns}
    HAVING sum(n) > 1
) AS alike
GROUP BY g
