-- Spark would pair every element of one unnested list with every element of the other.
SELECT y, CAST(pair[1] AS INTEGER) AS feature, pair[2] AS x
FROM (SELECT y, unnest([{pairs}]) AS pair FROM {rows} AS source) AS paired
