-- The lines of a tally, up to a limit.
SELECT position, value, label, n, w FROM {tally} AS tally WHERE value IS NOT NULL LIMIT {limit}
