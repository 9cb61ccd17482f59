-- Each different row of a sample, with the number of its copies.
SELECT {names}, draw, count(*) AS n
FROM (SELECT {cells}, draw FROM {rows} AS drawn) AS sampled
GROUP BY {names}, draw
