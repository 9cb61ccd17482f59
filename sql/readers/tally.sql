-- Each value of a text column, with its rows.
SELECT {position} AS position, {cell} AS cell, count(*) AS n
FROM {rows}
WHERE {cell} IS NOT NULL
GROUP BY {cell}
LIMIT {most}
