-- Of a column with too many values to list, some of those that are missing markers or have stray spaces.
SELECT {position} AS position, {cell} AS cell, count(*) AS n
FROM {rows}
WHERE CASE
    WHEN ascii({cell}) <= 32 OR suffix({cell}, ' ') OR suffix({cell}, chr(9)) OR strlen({cell}) <> length({cell})
        THEN regexp_matches({cell}, '^[\s\pZ]|[\s\pZ]$')
    WHEN strlen({cell}) <= {longest} THEN {cell} IN ({markers})
END
GROUP BY {cell}
ORDER BY n DESC, cell
LIMIT 100
