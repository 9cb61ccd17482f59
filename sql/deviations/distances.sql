-- What a group's spread is made from, in two passes: for the quantiles, and for the distances from the median.
-- Of two middle moves the lesser is the usual one, since the greater may be the outlier.
SELECT
    g, at_column, count(x) AS n, max(middle) AS centre,
    max(middle - q25) AS to25, max(q75 - middle) AS to75, max(middle - q10) AS to10, max(q90 - middle) AS to90,
    quantile_cont(distance, 0.5) AS mad,
    count(nullif(distance, 0)) AS moved,
    quantile_disc(nullif(distance, 0), 0.5) AS usual_move,
    min(nullif(distance, 0)) AS step
FROM (
    SELECT
        quantiles.*, x,
        CASE WHEN abs(x - middle) <= {rounding} * abs(middle) THEN 0e0 ELSE abs(x - middle) END AS distance
    FROM {cells} AS cells
    JOIN ({quantiles}) AS quantiles ON cells.g = quantiles.g AND cells.at_column = quantiles.at_column
) AS measured
GROUP BY g, at_column
