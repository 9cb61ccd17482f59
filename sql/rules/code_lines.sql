-- The lines of items that can be frequent, each with its code.
SELECT {columns}, codes.code
FROM {lines} AS lines
JOIN {codes} AS codes ON codes.item = lines.item AND {same_group}
