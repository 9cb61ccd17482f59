penguins:
  target: local
  outputs:
    local:
      type: duckdb
      path: penguins.duckdb
      threads: 4
      plugins:
        - module: dbmine.dbt
