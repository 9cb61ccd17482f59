-- Sums for one class against the rest: the pairs of a positive and a negative row that are ranked rightly, less those
-- ranked wrongly; the precision at each positive; the positives' log loss; and the squared errors. Ties may repeat.
SELECT {position} AS position, g,
    sum(n * positives_reached - positives * reached) AS concordance,
    sum(positives * positives_reached / reached) AS precisions,
    sum(-positives * ln(greatest(p, {epsilon}))) AS loss,
    sum(positives * (1 - p) * (1 - p) + (n - positives) * p * p) AS squares
FROM ({thresholds}) AS thresholds
GROUP BY g
