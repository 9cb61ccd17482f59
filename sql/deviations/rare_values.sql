-- A value counts together with all that are as rare, so a long tail of small categories is not unusual.
-- It is measured against the rows that share a typical row's value.
SELECT
    position, g, v0, n, total AS expected,
    4 + ln(least(squares / total / 12, sqrt(total) / 2) / as_rare) AS score
FROM (
    SELECT
        position, g, v0, n,
        CAST(sum(n) OVER (PARTITION BY position, g ORDER BY n) AS DOUBLE) AS as_rare,
        CAST(sum(n) OVER (PARTITION BY position, g) AS DOUBLE) AS total,
        sum(CAST(n AS DOUBLE) * n) OVER (PARTITION BY position, g) AS squares
    FROM ({counts}) AS counts
) AS tails
