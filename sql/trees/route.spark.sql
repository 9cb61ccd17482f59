-- Spark copies an expression into each filter that reads it, but never out of a generator.
SELECT {columns}, node, {node_class} AS node_class
FROM (SELECT {columns}, unnest([{next_node}]) AS node FROM {rows} AS placed) AS moved
WHERE node < {n_ids}
