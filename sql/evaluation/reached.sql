-- With the rows, and the positives, that score at least as high. DuckDB adds integers up far quicker than doubles.
SELECT g, p, CAST(positives AS DOUBLE) AS positives, CAST(n AS DOUBLE) AS n,
    CAST(sum(positives) OVER (PARTITION BY g ORDER BY score DESC) AS DOUBLE) AS positives_reached,
    CAST(sum(n) OVER (PARTITION BY g ORDER BY score DESC) AS DOUBLE) AS reached
FROM ({scores}) AS scores
