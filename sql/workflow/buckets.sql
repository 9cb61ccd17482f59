-- The rows in and below each range, and their distances from the mean and the squares of those.
SELECT
    cell, bucket, present, distances, squares, inside,
    sum(inside) OVER (PARTITION BY cell ORDER BY bucket) - inside AS below
FROM (
    SELECT cell, bucket, max(present) AS present, sum(n) AS inside,
        sum(away * n) AS distances, sum(away * away * n) AS squares
    FROM ({bucketed}) AS bucketed
    GROUP BY cell, bucket
) AS totals
