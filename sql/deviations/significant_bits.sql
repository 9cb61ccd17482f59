-- A double rounded to its leading bits by Veltkamp's splitting: a factor of 2^s + 1 drops the last s.
CASE
    WHEN abs({x}) <= {zero} THEN 0e0
    WHEN abs({x}) < 1e150 THEN {x} * {factor} - ({x} * {factor} - {x})
    ELSE {x}
END
