-- A row for each of the source's rows and features.
SELECT y, unnest([{positions}]) AS feature, unnest([{values}]) AS x FROM {rows} AS source
