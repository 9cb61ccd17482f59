-- Spark would pair every element of one unnested list with every element of the other.
SELECT y, feature, cells[(feature >> 1) + 1] AS x
FROM (
    SELECT y, cells, unnest([{positions}]) AS feature
    FROM (SELECT y, [{values}] AS cells FROM {rows} AS source) AS listed
) AS spread
