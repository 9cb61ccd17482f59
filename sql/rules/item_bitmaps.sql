-- The frequent items in order, each with the words of its bitmap.
SELECT CAST(item AS VARCHAR) AS text, list(word) AS words, list(bits) AS bits
FROM ({words}) AS words
WHERE item IS NOT NULL
GROUP BY item
HAVING sum(bit_count(bits)) >= {min_count}
ORDER BY words.item
LIMIT {most}
