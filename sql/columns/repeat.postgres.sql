SELECT {columns} FROM {rows} AS source, generate_series(1, CAST({times} AS BIGINT)) AS copies(copy)
