-- Each table's numerator and denominator. An enormous value is reported, and kept from overflowing the sums.
SELECT
    period,
    sum(CASE WHEN abs(y) < 1e100 THEN y ELSE 0e0 END) AS numerator,
    sum(CASE WHEN abs(d) < 1e100 THEN d ELSE 0e0 END) AS denominator,
    min(d) AS lightest,
    max(greatest(abs(y), abs(d))) AS largest
FROM {rows} AS pooled
GROUP BY period
ORDER BY period
