-- Equality in which NULL is a value, as it is in GROUP BY.
lines.{key} IS NOT DISTINCT FROM baskets.{key}
