-- The rows in the order of their draws. The few that draw alike are told apart by their content.
SELECT {columns} FROM (SELECT {cells}, draw FROM {rows} AS encoded) AS drawn ORDER BY {first}, hash({columns})
