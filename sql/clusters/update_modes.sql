-- What the next modes are chosen from: each cluster's weight at each category of each column.
SELECT segment, level, sum(w) AS weight
FROM (SELECT segment, unnest([{levels}]) AS level, w FROM {assigned} AS assigned) AS categories
GROUP BY segment, level
