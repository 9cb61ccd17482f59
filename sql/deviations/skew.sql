-- Tukey's g from the outer deciles, less what rounding of the values and two standard errors could explain.
-- Many outliers on one side would pass for skew there, so it is no more than the quartiles allow.
-- In a small group one or two of them would make the decile itself.
CASE WHEN n > 20 AND {far} > {near} + step AND {inner_far} > 0 THEN greatest(0e0, least(
    2e0,
    ln(({far} - step) / greatest({near}, step)) / 1.2816e0 - 4e0 / sqrt(n),
    ln(({inner_far} + step) / greatest({inner_near}, step)) / 0.6745e0 + 4e0 / sqrt(n)
)) ELSE 0e0 END
