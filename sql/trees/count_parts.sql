-- The classes in each part of the open bins, with one of its values.
SELECT place, min(whole_value) AS whole_value, min(real_value) AS real_value, {figures}
FROM {opened} AS opened
GROUP BY {keys}
