-- Each pattern's id-list: the events at which it can end, each with its neighbours in the sequence.
SELECT
    ends.sequence,
    ends.moment,
    patterns.pattern,
    patterns.parent,
    patterns.step,
    patterns.live,
    lag(ends.moment) OVER (PARTITION BY ends.sequence, patterns.pattern ORDER BY ends.moment) AS previous_end,
    lead(ends.moment) OVER (PARTITION BY ends.sequence, patterns.pattern ORDER BY ends.moment) AS next_end
FROM {ends} AS ends
JOIN {patterns} AS patterns ON patterns.parent = ends.parent AND patterns.step = ends.step
