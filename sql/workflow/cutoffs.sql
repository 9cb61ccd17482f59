-- The draw below which each stratum has its share of test rows. Shares are rounded along a running
-- total, so that small strata add up too. Only the draws within some deviations of the expected cutoff
-- are sorted. A stratum whose cutoff lies outside that band has `missed` it, or is not listed.
WITH sizes AS (
    SELECT g, count(*) AS n, sum(count(*)) OVER (ORDER BY g) AS reached, count(*) OVER () AS strata
    FROM {units} AS units GROUP BY g
), quotas AS (
    SELECT
        g, strata,
        floor(reached * {share} + 0.5e0) - floor((reached - n) * {share} + 0.5e0) AS quota,
        ({share} - {deviations} / sqrt(n)) * {draws} AS low,
        ({share} + {deviations} / sqrt(n)) * {draws} AS high
    FROM sizes
), banded AS (
    SELECT
        units.g, quota, count(*) AS n,
        CASE WHEN draw < low THEN CAST(floor(low) AS BIGINT) ELSE draw END AS edge,
        max(low) AS lowest, max(strata) AS n_strata
    FROM {units} AS units JOIN quotas ON units.g = quotas.g
    WHERE draw <= high
    GROUP BY 1, 2, 4
)
SELECT
    g, max(n_strata) AS strata, max(CASE WHEN reached <= quota THEN edge + 1 ELSE 0 END) AS cutoff,
    max(reached) < max(quota) OR max(CASE WHEN edge <= lowest THEN reached ELSE 0 END) > max(quota) AS missed
FROM (SELECT banded.*, sum(n) OVER (PARTITION BY g ORDER BY edge) AS reached FROM banded) AS ranked
GROUP BY g
