-- Scramble a positive key by squaring its residue. Its high bits tell apart the two keys of each square.
SELECT {cells}, w, n, (residue * residue + (row_key >> 31)) % {draws} AS draw
FROM (
    SELECT keyed.*, row_key % {draws} AS residue
    FROM (SELECT source.*, {key} AS row_key FROM {rows} AS source) AS keyed
) AS residues
