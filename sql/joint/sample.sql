-- Threshold sampling: a row lighter than the threshold is kept in proportion to its weight, and then
-- stands for the threshold. So the sample's expected counts are the table's, in units.
SELECT {blocks}, greatest(w, {threshold}) / {unit} AS w
FROM {drawn} AS drawn
WHERE draw * {threshold} < w * {draws}
