-- The id-lists of the frequent patterns: the events at which each can end, with the ends before and after.
SELECT
    ends.sequence,
    ends.moment,
    patterns.pattern,
    patterns.parent,
    patterns.step,
    patterns.live,
    patterns.may_tie,
    {previous_end} AS previous_end,
    {next_end} AS next_end
FROM {ends} AS ends
JOIN {patterns} AS patterns ON {same_pattern}
