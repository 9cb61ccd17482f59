SELECT {columns} FROM (SELECT source.*, explode(generate_series(1, CAST({times} AS BIGINT))) AS copy FROM {rows} AS source) AS copies
