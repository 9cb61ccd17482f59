-- The rows of each pair of values of two columns, by group.
SELECT {position} AS position, g, {a} AS v0, {b} AS v1, CAST(sum(n) AS DOUBLE) AS n
FROM {rows} AS cells
WHERE {a} IS NOT NULL AND {b} IS NOT NULL
GROUP BY g, {a}, {b}
