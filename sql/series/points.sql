-- The totals of each time, in one batch of groups. A value that is NULL or infinite counts for nothing.
SELECT g, tick, sum(amount) AS total, count(amount) AS known, count(*) AS n
FROM (
    SELECT g, tick, CASE WHEN abs(amount) < 1e150 THEN amount END AS amount
    FROM {rows} AS events
    WHERE g >= {first} AND g < {stop}
) AS finite
GROUP BY g, tick
ORDER BY g, tick
