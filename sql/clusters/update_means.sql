-- What the next means are made from: each cluster's weight and sums.
SELECT segment, sum(n) AS n, sum(w) AS weight, sum(w * distance) AS cost, max(last_segment - segment) AS tied {sums}
FROM {assigned} AS assigned
GROUP BY segment
