-- Send each row down a level. One that has reached a leaf keeps its place in the table.
SELECT {columns}, node, {node_class} AS node_class
FROM (SELECT {columns}, {next_node} AS node FROM {rows} AS placed) AS moved
