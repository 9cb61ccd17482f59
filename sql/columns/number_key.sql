-- A whole number from a key that may be fractional. A whole key gives what it would as an integer.
CASE WHEN abs({value}) < 9e18 THEN
    CAST(floor({value}) AS BIGINT) % 2147483647
    + CAST(floor(({value} - floor({value})) * 1000000007) AS BIGINT) * 48271
END
