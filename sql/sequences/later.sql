-- SPADE's temporal join: P x -> y ends wherever its sibling P -> y does, after the first end of P x.
SELECT
    a.pattern AS parent,
    b.step,
    b.sequence,
    b.moment,
    CASE WHEN b.previous_end > a.moment THEN b.previous_end END AS previous_end,
    b.next_end
FROM {occurrences} AS a
JOIN {occurrences} AS b ON b.sequence = a.sequence AND b.parent = a.parent AND b.moment > a.moment
WHERE a.live AND a.previous_end IS NULL AND b.step < {n_codes}
