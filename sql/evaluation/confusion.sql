SELECT g, actual, predicted, CAST(sum(n) AS BIGINT) AS n
FROM {outcomes} AS outcomes
GROUP BY g, actual, predicted
LIMIT {limit}
