-- The ordered pairs of rows that agree on some columns, and the rows that are in such a pair.
SELECT {position} AS position, coalesce(sum(n * (n - 1)), 0) AS pairs, coalesce(sum(n), 0) AS paired
FROM (
    SELECT CAST(count(*) AS DOUBLE) AS n FROM {rows} AS source GROUP BY {columns} HAVING count(*) > 1
) AS alike
