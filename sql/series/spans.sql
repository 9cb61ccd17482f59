-- When each group's values begin and end.
SELECT g, min(tick) AS earliest, max(tick) AS latest, count(*) AS n
FROM {rows} AS events
WHERE abs(CAST(tick AS DOUBLE)) < 1e150 AND abs(amount) < 1e150
GROUP BY g
ORDER BY g
