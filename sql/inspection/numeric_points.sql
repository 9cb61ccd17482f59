-- Each value while they are few, or else the median of each of some bins of equal size. NULL is a point of its own.
-- A value that would fill several bins weighs as one, so that a column of mostly zeros still has its points.
WITH counted AS (SELECT value, count(*) AS n FROM {rows} AS source GROUP BY value),
placed AS (
    SELECT value, n, row_number() OVER (ORDER BY value) AS place, count(*) OVER () AS different,
        sum(n) OVER (ORDER BY value ROWS UNBOUNDED PRECEDING) AS reached, sum(n) OVER () AS total
    FROM counted
    WHERE value IS NOT NULL
),
weighed AS (
    SELECT placed.*,
        CASE WHEN n * {points} <= total THEN n * {points}
        ELSE sum(CASE WHEN n * {points} <= total THEN n ELSE 0 END) OVER () END AS weight
    FROM placed
),
binned AS (
    SELECT value, n, reached,
        CASE WHEN different <= {points} THEN place
        ELSE floor(
            {points} * (sum(weight) OVER (ORDER BY value ROWS UNBOUNDED PRECEDING) - weight / 2e0) / sum(weight) OVER ()
        ) END AS bin
    FROM weighed
),
centred AS (
    SELECT binned.*, (min(reached - n) OVER (PARTITION BY bin) + max(reached) OVER (PARTITION BY bin)) / 2e0 AS middle
    FROM binned
)
SELECT CAST(bin AS INTEGER) AS point, min(CASE WHEN reached >= middle THEN value END) AS value, CAST(sum(n) AS BIGINT) AS n
FROM centred
GROUP BY bin
UNION ALL
SELECT {points} + 1 AS point, value, n FROM counted WHERE value IS NULL
