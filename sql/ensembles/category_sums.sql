-- What target statistics are made of: each category's weight and sums of the target, part by part.
SELECT part, {category} AS category, sum({w}) AS weight, {sums}
FROM {rows} AS source
GROUP BY part, {category}
