-- Each row, some number of times, with each `copy` numbered from 1.
SELECT {columns} FROM (SELECT source.*, unnest(generate_series(1, CAST({times} AS BIGINT))) AS copy FROM {rows} AS source) AS copies
