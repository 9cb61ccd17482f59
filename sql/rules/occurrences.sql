-- Where each frequent item occurs. The items of a group are all siblings.
SELECT words.word, itemsets.parent, itemsets.itemset, words.bits
FROM {words} AS words
JOIN {itemsets} AS itemsets ON itemsets.partner = words.code
