-- The converted rows. A row in which any cell did not convert keeps the text of those cells.
SELECT {stored}, blank, CASE WHEN {any_misfit} THEN CAST([{misfits}] AS VARCHAR[]) END AS odd
FROM (SELECT *, {values} FROM (SELECT {texts}, {blank} AS blank FROM {source}))
