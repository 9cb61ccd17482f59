-- The commonest values, of which NULL may be one.
SELECT point, value, n
FROM (
    SELECT row_number() OVER (ORDER BY count(*) DESC, value) AS point, value, count(*) AS n
    FROM {rows} AS source
    GROUP BY value
) AS counted
WHERE point <= {points}
