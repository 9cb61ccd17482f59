-- Each row's nearest centroid. Of several that are equally near, the first.
WITH scaled AS (SELECT {scaled}, w, n FROM {table} AS encoded {fence}),
points AS (SELECT {shared}, w, n FROM scaled {fence}),
measured AS (SELECT {columns}, w, n, {distances} FROM points {fence}),
nearest AS (SELECT measured.*, least({names}) AS distance, least({names}) * {tie} AS reach FROM measured {fence})
SELECT {columns}, w, n, distance, CASE {first} END AS segment, CASE {last} END AS last_segment
FROM nearest
