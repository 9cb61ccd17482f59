-- PostgreSQL cannot hash IS NOT DISTINCT FROM, but arrays compare NULLs as equal.
[lines.{key}] = [baskets.{key}]
