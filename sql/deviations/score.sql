-- Deviations from the centre. Along the longer tail of a skewed column they are counted on a log scale.
-- A difference in the last digits, as between 0.1 + 0.2 and 0.3, is none.
CASE
    WHEN abs({x} - {centre}) <= {rounding} * abs({centre}) THEN 0e0
    WHEN {spread} = 0 THEN abs({x} - {centre}) * CAST('Infinity' AS DOUBLE)
    WHEN ({x} - {centre}) * {skew} > 0 AND {skew} <> 0
        THEN ln(1 + ({x} - {centre}) * {skew} / {spread}) / abs({skew})
    ELSE abs({x} - {centre}) / {spread}
END
