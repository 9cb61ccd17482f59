-- Cut each open bin into parts of equal width. The outer bounds also tell the engine how few the places are.
SELECT first_place + least(greatest(part, 0), {last_part}) AS place, whole_value, real_value, {measured}
FROM (
    SELECT *, CAST(floor((greatest(least(whole_value + real_value, high), low) - low) * scale) AS BIGINT) AS part
    FROM {opened} AS opened
    JOIN {bins} AS bins ON opened.place = bins.bin
) AS parted
