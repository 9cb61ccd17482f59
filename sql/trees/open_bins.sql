-- The rows in those bins of a feature that could hold a node's best cut, each in a part of its bin.
-- The places are few and far apart: as whole numbers, DuckDB would set up an array for all that lie between.
SELECT
    CAST(({first_bin} + {cell}) * {n_parts} AS DOUBLE) + {part} AS place,
    {whole} AS whole_value,
    {real} AS real_value,
    {measured}
FROM {placed} AS placed
WHERE {is_open}
