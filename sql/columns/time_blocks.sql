-- Cut the rows into blocks of time, and give the first moment of each. Rows of one moment stay together.
WITH moments AS (SELECT moment, count(*) AS n FROM {rows} AS source WHERE moment IS NOT NULL GROUP BY moment),
placed AS (
    SELECT moment, (sum(n) OVER (ORDER BY moment) - n / 2e0) / sum(n) OVER () AS position,
        row_number() OVER (ORDER BY moment) - 1 AS earlier, count(*) OVER () AS n_moments
    FROM moments
)
SELECT min(moment) AS first_moment
FROM (SELECT moment, {block} AS block FROM placed) AS blocks
GROUP BY block
ORDER BY first_moment
