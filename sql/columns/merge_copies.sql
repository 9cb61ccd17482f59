-- Each different row, with the number of its copies.
SELECT {columns}, count(*) AS copies FROM {rows} AS source GROUP BY {columns}
