-- The mean distance is the error of the mean that they were measured from, which shows in numbers such as 1e15 + 1.
SELECT cell, sum(distances) / max(present) AS error, sum(squares) AS squares FROM {buckets} AS buckets GROUP BY cell
