-- Each group's centre, spread and skew. The spread is the MAD as a deviation, widened for a small group.
-- Where most values are the same that is 0. Then, if the others are few, they are the outliers, and the mean
-- distance serves. If not, they are judged among themselves.
SELECT
    g, at_column, centre,
    CASE
        WHEN mad > 0 THEN greatest(1.4826e0 * mad * (1 + 4e0 / n), {tails})
        WHEN moved = 0 THEN 0e0
        WHEN moved <= greatest(1, sqrt(n) / 2, n / 100e0) THEN usual_move * moved / (n + 1)
        ELSE 1.4826e0 * usual_move
    END AS spread,
    {skew} AS skew
FROM {distances} AS distances
