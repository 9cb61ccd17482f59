-- Each text column's commonest values, with their rows.
SELECT position, value, n
FROM (
    SELECT position, value, n,
        row_number() OVER (PARTITION BY position ORDER BY n DESC, value) AS place
    FROM (SELECT position, value, sum(n) AS n FROM {tally} AS tally WHERE value IS NOT NULL GROUP BY position, value) AS counted
) AS ranked
WHERE place <= {most}
