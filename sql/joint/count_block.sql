-- The contingency table of some columns' joint cell against one block of columns.
SELECT {block} AS block, cell, code, {weight} AS weight
FROM (SELECT {cell} AS cell, {code} AS code, {w} AS w FROM {rows} AS coded) AS cells
GROUP BY cell, code
