SELECT g, count(*) AS n, count(y) AS known, avg((y - prediction) * (y - prediction)) AS squared,
    avg(abs(y - prediction)) AS absolute, var_pop(y) AS variance
FROM {pairs} AS pairs
GROUP BY g
