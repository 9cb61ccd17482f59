-- The contingency tables of some columns' joint cell against every block, in one scan.
SELECT place % 65536 AS block, cell, place // 65536 AS code, {weight} AS weight
FROM (SELECT {cell} AS cell, unnest([{codes}]) AS place, {w} AS w FROM {rows} AS coded) AS cells
GROUP BY cell, place
