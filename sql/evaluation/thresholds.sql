-- One class against the rest: the rows at each score, and at or above it.
-- Running sums of integers are far quicker than those of doubles. With ties merged, later sums have one order.
SELECT g, p, CAST(positives AS DOUBLE) AS positives, CAST(n AS DOUBLE) AS n,
    CAST(sum(positives) OVER (PARTITION BY g ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS DOUBLE) AS positives_reached,
    CAST(sum(n) OVER (PARTITION BY g ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS DOUBLE) AS reached
FROM (
    SELECT g, {score} AS score, max({probability}) AS p,
        CAST(sum(CASE WHEN {is_class} THEN n ELSE 0 END) AS BIGINT) AS positives,
        CAST(sum(n) AS BIGINT) AS n
    FROM {outcomes} AS outcomes
    WHERE actual IS NOT NULL
    GROUP BY g, {score}
) AS tied
