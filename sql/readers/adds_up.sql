-- Whether some rows hold the sum of several others, as far as a rounded figure can.
count({x}) > 3
AND abs(sum({x}) FILTER ({total}) - sum({x}) FILTER (NOT {total})) < 1e-3 * abs(sum({x}) FILTER ({total}))
