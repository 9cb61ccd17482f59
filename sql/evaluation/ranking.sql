-- Sums for one class against the rest: the pairs of a positive and a negative row that are ranked rightly, a tie as
-- half; the precision at each positive; the positives' log loss; and the squared errors.
SELECT {position} AS position, g,
    sum((n - positives) * (positives_reached - positives / 2)) AS pairs,
    sum(positives * positives_reached / reached) AS precisions,
    sum(-positives * ln(greatest(p, {epsilon}))) AS loss,
    sum(positives * (1 - p) * (1 - p) + (n - positives) * p * p) AS squares
FROM ({thresholds}) AS thresholds
GROUP BY g
