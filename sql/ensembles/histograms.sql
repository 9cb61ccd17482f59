-- The sums of the gradients and hessians in each bin of each feature, for each of some nodes.
-- A cell is a feature's position times 256, plus the row's code for it.
SELECT node, cell, {sums}
FROM (
    SELECT node, {channels}, unnest([{cells}]) AS cell
    FROM (SELECT {node} AS node, sampled.* FROM {sample} AS sampled) AS placed
    WHERE node >= 0
) AS cells
GROUP BY node, cell
