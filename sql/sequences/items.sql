-- Each item's id-list, without repeats, and with the ends before and after.
SELECT
    sequence,
    moment,
    code AS step,
    lag(moment) OVER (PARTITION BY sequence, code ORDER BY moment) AS previous_end,
    lead(moment) OVER (PARTITION BY sequence, code ORDER BY moment) AS next_end
FROM (SELECT DISTINCT sequence, moment, code FROM {events} AS events) AS events
