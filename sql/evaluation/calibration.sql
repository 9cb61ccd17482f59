-- Tenths of the rows by rising probability. Rows of one probability stay together, in the tenth of their middle.
SELECT {position} AS position, g, tenth, sum(n) AS n, min(p) AS low, max(p) AS high,
    sum(p * n) / sum(n) AS mean, sum(positives) / sum(n) AS rate
FROM (
    SELECT thresholds.*, floor(10 * (1 - (reached - n / 2) / sum(n) OVER (PARTITION BY g))) AS tenth
    FROM ({thresholds}) AS thresholds
) AS placed
GROUP BY g, tenth
