-- Whether the database is read-only, its type, and whether it has a catalog yet.
SELECT
    readonly,
    type,
    EXISTS (FROM duckdb_tables() WHERE database_name = {database} AND schema_name = 'dbmine' AND table_name = 'models')
FROM duckdb_databases() WHERE database_name = {database}
