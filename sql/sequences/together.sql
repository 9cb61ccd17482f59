-- SPADE's equality join: two siblings of one kind that end at the same time put their last items together.
SELECT a.pattern AS parent, b.step % {n_codes} + {n_codes} AS step, b.sequence, b.moment
FROM {occurrences} AS a
JOIN {occurrences} AS b ON b.sequence = a.sequence AND b.parent = a.parent AND b.moment = a.moment
WHERE a.live AND a.may_tie AND b.may_tie AND b.step > a.step AND (a.step >= {n_codes} OR b.step < {n_codes})
