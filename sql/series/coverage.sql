-- How far the rows of all groups reach within each of the latest periods.
SELECT tick, min(moment) AS earliest, max(moment) AS latest, count(*) AS n, count(DISTINCT g) AS members
FROM {rows} AS events
WHERE tick IS NOT NULL AND abs(amount) < 1e150
GROUP BY tick
ORDER BY tick DESC
LIMIT {limit}
