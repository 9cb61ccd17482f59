-- One row for each score.
SELECT g, score, max(p) AS p, sum(positives) AS positives, sum(n) AS n
FROM ({scores}) AS scores
GROUP BY g, score
