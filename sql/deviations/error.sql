-- A baseline of few points is itself noisy, which the error is scaled for. Rounding is no error.
1 / sqrt(1 + 1.57e0 / greatest(support{at}, 1)) AS trust{at},
CASE
    WHEN abs({x} - baseline{at}) <= {rounding} * abs(baseline{at}) THEN 0e0
    ELSE nullif(({x} - baseline{at}) * trust{at}, 'NaN'::DOUBLE)
END AS error{at}
