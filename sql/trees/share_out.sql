-- A row that lacked the value of a split goes down every branch, with that branch's share of its weight.
SELECT {columns}, {weight} * coalesce(fractions.fraction, 1) AS w
FROM {placed} AS placed
LEFT JOIN {fractions} AS fractions ON placed.node = fractions.pool
WHERE placed.node < {n_nodes} OR fractions.child IS NOT NULL
