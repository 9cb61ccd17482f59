-- How many pieces the cells of a column split into, and how many of those differ.
SELECT count(*) AS pieces, count(DISTINCT trim(piece)) AS different, min(size) AS fewest, max(size) AS most
FROM (
    SELECT unnest(pieces) AS piece, len(pieces) AS size
    FROM (SELECT {pieces} AS pieces FROM {rows} AS source) AS cells
) AS split
