-- The copies of a row keep one key, unless they are so many that they would fill a fold on their own.
SELECT {columns},
    CASE WHEN count(*) OVER (PARTITION BY row_key) <= {most} THEN row_key
    ELSE (row_key + 1103515245 * (row_number() OVER (PARTITION BY row_key ORDER BY {order}) % 2147483647))
        % 2147483647 END AS row_key
FROM ({keyed}) AS keyed
