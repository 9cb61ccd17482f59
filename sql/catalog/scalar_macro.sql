-- With this and the table macro, any DuckDB client can score a stored model.
CREATE MACRO {schema}.{macro}({row}{options}) AS {body}
