-- Support of each union of two itemsets that differ only in their last item (Apriori's join step).
SELECT left_set, right_set, baskets
FROM (
    SELECT a.itemset AS left_set, b.itemset AS right_set, CAST({baskets} AS BIGINT) AS baskets
    FROM {occurrences} AS a
    JOIN {occurrences} AS b ON a.word = b.word AND a.parent = b.parent AND a.itemset < b.itemset
    GROUP BY a.itemset, b.itemset
) AS counted
JOIN {itemsets} AS itemsets ON itemsets.itemset = counted.left_set
WHERE baskets >= itemsets.needed
LIMIT {most}
