-- The latest distinct times of evenly chosen groups, whose spacing shows the grid.
SELECT g, tick, sum(amount) AS total, count(amount) AS known, count(*) AS n
FROM (
    SELECT g, tick, CASE WHEN abs(amount) < 1e150 THEN amount END AS amount
    FROM {rows} AS events
    WHERE g IN ({groups}) AND abs(CAST(tick AS DOUBLE)) < 1e150
) AS finite
GROUP BY g, tick
ORDER BY tick DESC, g
LIMIT {limit}
