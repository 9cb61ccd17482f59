-- A tree's sample, with each output's gradient and hessian as whole numbers.
SELECT {codes}, {rounded}
FROM (
    SELECT derived.*, {weight} AS weight
    FROM (
        SELECT scored.*, {derivatives}, bag * {salt} % 4294967296 AS uniform FROM {rows} AS scored
    ) AS derived
) AS weighted
WHERE weight > 0
