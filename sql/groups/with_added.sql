-- On DuckDB: put only the new columns back in order, and lay them beside the source.
SELECT source.*, added.*
FROM {table} AS source
POSITIONAL JOIN (SELECT {added} FROM {rows} AS worked {order}) AS added
