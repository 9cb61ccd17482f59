-- Send each row down a level, and let go of those that have reached a leaf.
SELECT {columns}, node, {node_class} AS node_class
FROM (SELECT {columns}, {next_node} AS node FROM {rows} AS placed) AS moved
WHERE node < {n_ids}
