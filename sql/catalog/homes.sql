-- The databases that can hold models: the current one, and then the rest as they were attached.
-- DuckLake keeps its own records in a database of this name.
SELECT database_name, path FROM duckdb_databases()
WHERE type = 'duckdb' AND NOT internal AND NOT starts_with(database_name, '__ducklake_metadata_')
ORDER BY database_name = current_database() DESC, database_oid ASC
