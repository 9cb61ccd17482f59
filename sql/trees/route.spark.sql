-- Spark copies an expression into each filter that reads it, but never out of a generator. The expression is
-- a step before that, because a generator in a stage too long to compile would interpret it.
SELECT {columns}, node, {node_class} AS node_class
FROM (
    SELECT {columns}, unnest([next_node]) AS node
    FROM (SELECT {columns}, {next_node} AS next_node FROM {rows} AS placed) AS routed
) AS moved
WHERE node < {n_ids}
