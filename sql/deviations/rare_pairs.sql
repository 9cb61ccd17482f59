-- Pairs of values that occur far less often than they would if the columns were independent.
SELECT position, g, v0, v1, n, expected, score
FROM (
    SELECT position, g, v0, v1, n, expected, 4 + ln(least(expected / 12, sqrt(total) / 2) / n) AS score
    FROM (
        SELECT
            position, g, v0, v1, n,
            sum(n) OVER (PARTITION BY position, g) AS total,
            sum(n) OVER (PARTITION BY position, g, v0) * sum(n) OVER (PARTITION BY position, g, v1)
                / sum(n) OVER (PARTITION BY position, g) AS expected
        FROM ({counts}) AS counts
    ) AS margins
) AS scored
WHERE score > {least}
