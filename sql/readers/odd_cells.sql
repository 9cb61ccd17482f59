-- For each column, the commonest cells that its format did not take: missing markers, or evidence against it.
SELECT position, cell, count(*) AS n
FROM (SELECT unnest(odd) AS cell, generate_subscripts(odd, 1) - 1 AS position FROM {rows} WHERE odd IS NOT NULL)
WHERE cell IS NOT NULL
GROUP BY position, cell
QUALIFY row_number() OVER (PARTITION BY position ORDER BY count(*) DESC, cell) <= {most}
ORDER BY position, n DESC, cell
