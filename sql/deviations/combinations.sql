-- The rows of each different combination of some columns, by group.
SELECT g, {keys}, n FROM (SELECT g, {values}, count(*) AS n FROM {rows} AS cells GROUP BY g, {values}) AS counted
