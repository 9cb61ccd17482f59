-- The rows in each bin of many columns, in one scan. Each column's bins have codes of their own.
SELECT code, count(*) AS n
FROM (SELECT unnest([{codes}]) AS code FROM {rows} AS binned) AS cells
GROUP BY code
