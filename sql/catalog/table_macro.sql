CREATE MACRO {schema}.{macro}(_dm_source{options}) AS TABLE {body}
