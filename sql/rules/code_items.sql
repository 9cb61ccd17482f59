-- Number the items that can be frequent, by group. For itemsets the rarest come first, which keeps candidates few.
SELECT
    counts.grp,
    counts.item,
    CAST(counts.lines AS BIGINT) AS lines,
    CAST(row_number() OVER (ORDER BY counts.grp, {order}) - 1 AS INTEGER) AS code,
    dense_rank() OVER (ORDER BY counts.item) - 1 AS label
FROM {counts} AS counts
JOIN {floors} AS floors ON floors.grp = counts.grp
WHERE counts.lines >= floors.min_count
