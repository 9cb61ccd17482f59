-- One column's values with their rows, by group, in a form that all columns share.
SELECT {position} AS position, g, {key} AS v0, n
FROM (SELECT g, {x}, count(*) AS n FROM {rows} AS cells WHERE {x} IS NOT NULL GROUP BY g, {x}) AS counted
