-- The points of a curve: all of them while they are few, or else those that reach a further step of the rows,
-- or of the positives.
SELECT {position} AS position, g, reached, p, positives, n, positives_reached, points
FROM (
    SELECT thresholds.*, count(*) OVER (PARTITION BY g) AS points, sum(n) OVER (PARTITION BY g) AS all_rows,
        greatest(sum(positives) OVER (PARTITION BY g), 1) AS all_positives
    FROM ({thresholds}) AS thresholds
) AS counted
WHERE points <= {row_steps} + {recall_steps}
    OR floor(reached * {row_steps} / all_rows) > floor((reached - n) * {row_steps} / all_rows)
    OR floor(positives_reached * {recall_steps} / all_positives)
        > floor((positives_reached - positives) * {recall_steps} / all_positives)
