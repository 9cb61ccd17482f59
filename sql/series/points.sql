-- A point for each time, in one batch of groups. A value that is NULL or infinite counts for nothing.
SELECT
    g, tick,
    sum(CASE WHEN abs(amount) < 1e150 THEN amount END) AS total,
    count(CASE WHEN abs(amount) < 1e150 THEN 1 END) AS n
FROM {rows} AS events
WHERE g >= {first} AND g < {stop} AND abs(CAST(tick AS DOUBLE)) < 1e150
GROUP BY g, tick
ORDER BY g, tick
