-- The target in each cell of each feature. A number has about 1,250 cells, in order: even steps resolve
-- a narrow range far from 0, and logarithmic ones the bulk of a skewed column.
SELECT feature, {keys}, {aggregates}
FROM (
    SELECT feature, y, CASE
        WHEN x IS NULL THEN 0
        WHEN feature % 2 = 1 THEN CAST(x + 1 AS INTEGER)
        ELSE CAST(floor(256 * x + 24 * sign(x) * ln(1 + 1e9 * abs(x)) + 1000) AS INTEGER)
    END AS cell
    FROM ({stacked}) AS stacked
) AS cells
GROUP BY feature, {keys}
