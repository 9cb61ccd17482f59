-- The rows in those bins of a feature that could hold a node's best cut.
-- The ranges are cheap, reject most rows, and keep the look-up within its flags.
SELECT {first_bin} + {cell} AS place, {whole} AS whole_value, {real} AS real_value, {measured}
FROM {placed} AS placed
WHERE CASE WHEN {code} BETWEEN {lowest} AND {highest} AND node <= {last_node} THEN {is_open} END
