-- With a gap, P -> y may be rare where P x -> y is not. So each end of P x is joined to the events themselves.
-- An event joins only the latest end before it. Buckets of time keep a long sequence from joining itself whole.
SELECT a.pattern AS parent, b.step, b.sequence, b.moment
FROM (
    SELECT pattern, sequence, moment, next_end, {bucket} + ahead AS bucket
    FROM {occurrences} AS occurrences
    CROSS JOIN (SELECT 0 AS ahead UNION ALL SELECT 1) AS buckets
    WHERE live
) AS a
JOIN (SELECT sequence, moment, step, {bucket} AS bucket FROM {events} AS events) AS b
    ON b.sequence = a.sequence AND b.bucket = a.bucket
WHERE b.moment > a.moment AND b.moment - a.moment <= {max_gap} AND b.moment <= coalesce(a.next_end, b.moment)
