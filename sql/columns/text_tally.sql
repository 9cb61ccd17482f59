SELECT {position} AS position, value, {label} AS label, count(*) AS n, {weight} AS w
FROM {rows} AS source
GROUP BY {keys}
