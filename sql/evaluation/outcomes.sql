-- Score once, and merge the rows that fared alike: a tree leaves only a few.
SELECT {names}, count(*) AS n FROM {rows} AS outcomes GROUP BY {names}
