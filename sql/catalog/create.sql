-- The catalog. `document` is the whole model; the other columns let plain SQL list what is stored.
CREATE SCHEMA IF NOT EXISTS {schema};
CREATE TABLE IF NOT EXISTS {schema}.models (
    key VARCHAR PRIMARY KEY,
    name VARCHAR NOT NULL,
    algorithm VARCHAR NOT NULL,
    target VARCHAR,
    rows_used BIGINT NOT NULL,
    rows_skipped BIGINT NOT NULL,
    notes VARCHAR[] NOT NULL,
    created TIMESTAMP NOT NULL,
    document VARCHAR NOT NULL,
    version VARCHAR
);
ALTER TABLE {schema}.models ADD COLUMN IF NOT EXISTS version VARCHAR
