-- The classes at each of the exact values among which the best cuts lie.
SELECT place, whole_value, real_value, {figures}
FROM {opened} AS opened
WHERE {wanted}
GROUP BY whole_value, real_value, {keys}
