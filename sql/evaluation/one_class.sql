-- One class against the rest: each outcome's score and probability, its rows, and how many are of the class.
SELECT g, {score} AS score, {probability} AS p, CASE WHEN {is_class} THEN n ELSE 0 END AS positives, n
FROM {outcomes} AS outcomes
WHERE actual IS NOT NULL
