-- Whether a cell is a word such as "Total". Most cells are ruled out by their first letter.
CASE WHEN ascii({x}) | 32 IN (103, 115, 116) AND strlen({x}) < 16 THEN regexp_full_match({x}, {word}) ELSE FALSE END
