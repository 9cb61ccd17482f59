-- Equal rows become one, with their weight, and each column is unpacked beside its block.
SELECT {blocks}, {columns}, w
FROM (SELECT {blocks}, {weight} AS w FROM ({packed}) AS packed GROUP BY {blocks}) AS different
