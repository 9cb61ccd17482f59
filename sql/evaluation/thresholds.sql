-- One class against the rest: the rows at each score, and at or above it.
SELECT g, p, positives, n,
    sum(positives) OVER (PARTITION BY g ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS positives_reached,
    sum(n) OVER (PARTITION BY g ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS reached
FROM (
    SELECT g, {score} AS score, max({probability}) AS p,
        CAST(sum(CASE WHEN {is_class} THEN n ELSE 0 END) AS DOUBLE) AS positives,
        CAST(sum(n) AS DOUBLE) AS n
    FROM {outcomes} AS outcomes
    WHERE actual IS NOT NULL
    GROUP BY g, {score}
) AS tied
