-- Each row, some number of times.
SELECT {columns} FROM (SELECT source.*, unnest(range(CAST({times} AS BIGINT))) AS copy FROM {rows} AS source) AS copies
