-- As draw.sql. A filter on the draw would hold five copies of the key, but none is copied out of a generator.
SELECT {columns}, squared * squared % 2147483647 * once % 2147483647 AS draw
FROM (
    SELECT generated.*, once * once % 2147483647 AS squared
    FROM (SELECT keyed.*, unnest([row_key]) AS once FROM ({keyed}) AS keyed) AS generated
) AS powers
