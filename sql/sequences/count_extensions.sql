-- Support of each pattern one step longer.
SELECT counted.parent, counted.step, counted.sequences, counted.ends
FROM (
    SELECT parent, step, {sequences} AS sequences, count(*) AS ends FROM {ends} AS ends GROUP BY parent, step
) AS counted
JOIN {patterns} AS patterns ON patterns.pattern = counted.parent
WHERE counted.sequences >= patterns.needed
