-- The rows whose second cell is the first cell of some row.
SELECT count(*) AS n
FROM (SELECT {b} AS item FROM {rows} AS source) AS seconds
JOIN (SELECT DISTINCT {a} AS item FROM {rows} AS source) AS firsts ON firsts.item = seconds.item
