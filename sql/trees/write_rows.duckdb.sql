-- Codes take a dictionary, and so a few bits each. Exact values soon outgrow it, and are written as they are.
COPY ({rows}) TO {file} (FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 4096, WRITE_BLOOM_FILTER false)
