-- Cut each open bin into parts of equal width.
SELECT
    first_place + CAST(floor((greatest(least(whole_value + real_value, high), low) - low) * scale) AS BIGINT) AS place,
    whole_value, real_value, {measured}
FROM {opened} AS opened
JOIN {bins} AS bins ON opened.place = bins.bin
