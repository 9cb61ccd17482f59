-- Spark would pair every element of one list with every element of the other.
SELECT y, [{positions}][place + 1] AS feature, x
FROM (SELECT y, posexplode([{values}]) AS (place, x) FROM {rows} AS source) AS placed
