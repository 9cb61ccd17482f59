-- Rows that share a draw are one group. Deal the groups round the folds, class by class.
SELECT draw, (row_number() OVER (ORDER BY {stratum} draw) - 1) % {folds} AS fold
FROM {drawn} AS drawn
GROUP BY draw
